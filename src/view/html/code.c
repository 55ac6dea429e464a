#include "analysis/annotation/annotation.h"
#include "view/html/parts.h"
#include "view/json.h"

enum {
	MOST_FUNCTIONS = 40, /* of one event */
	MOST_INSTRUCTIONS = 40000, /* once an event's functions have so many, no more are added */
	CONTEXT_LINES = 3,
	LONGEST_LINE = 400 /* in bytes; a minified program is one line */
};

#define LEAST_PERCENT 0.2

struct line_place {
	const char *file;
	uint64_t number;
};

/* A file or an inlined function is written in full only where it differs from the one before. */
static void put_change(struct buffer *out, const char *text, const char **last)
{
	buffer_char(out, ',');
	if (text == *last)
		buffer_char(out, '0');
	else
		json_string(out, text ? text : "");
	*last = text;
}

/* The lines that have samples, and those around them. */
static struct error *put_source(struct buffer *out, const struct annotation *annotation,
				struct source_files *sources)
{
	CLEANUP(interner_free) struct interner seen = { 0 };
	const char *separator = "[", *file = NULL;

	vector_for_each(each, &annotation->lines) {
		const struct annotation_line *line = *each;

		if (!line->text.bytes || !line->weight.samples)
			continue;
		for (uint64_t number = max_u64(line->number, CONTEXT_LINES + 1) - CONTEXT_LINES;
		     number <= (uint64_t)line->number + CONTEXT_LINES; number++) {
			uint32_t known = interner_count(&seen);
			uint32_t id = interner_add(&seen, &(struct line_place){ line->file, number },
						   sizeof(struct line_place));
			struct source_text text;

			TRY_ALLOC(id != NO_ID);
			TRY(source_files_line(sources, line->file, number, 0, &text));
			if (id < known || !text.bytes)
				continue;
			buffer_string(out, separator);
			buffer_unsigned(out, number);
			buffer_char(out, ',');
			json_string_sized(out, text.bytes, min_u64(text.size, LONGEST_LINE));
			put_change(out, line->file, &file);
			buffer_char(out, ']');
			separator = ",[";
		}
	}
	return NULL;
}

static void put_weight(struct buffer *out, const char *before, struct weight weight)
{
	buffer_string(out, before);
	buffer_unsigned(out, weight.samples);
	buffer_char(out, ',');
	buffer_unsigned(out, weight.period);
	buffer_char(out, ',');
}

static void put_instructions(struct buffer *out, const struct annotation *annotation)
{
	const char *file = NULL, *inlined = NULL;

	vector_for_each(instruction, &annotation->instructions) {
		const struct annotation_site *site = instruction->site;

		put_weight(out, instruction == annotation->instructions.items ? "[" : ",[",
			   instruction->weight);
		buffer_unsigned(out, instruction->address - annotation->start);
		buffer_char(out, ',');
		buffer_unsigned(out, instruction->label);
		buffer_char(out, ',');
		json_string(out, instruction->text);
		buffer_char(out, ',');
		buffer_unsigned(out, site ? site->line->number : 0);
		put_change(out, site ? site->line->file : NULL, &file);
		put_change(out, site ? site->inlined : NULL, &inlined);
		buffer_char(out, ']');
	}
}

/* Returns -1 for one that the tree lacks. */
static int number_in(const struct ordered_tree *tree, const struct frame *frame)
{
	vector_for_each(function, &tree->functions)
		if (!text_compare(function->label->symbol, frame->function) &&
		    !text_compare(function->label->object, frame_object_name(frame)))
			return (int)(function - tree->functions.items);
	return -1;
}

static void put_refusal(struct buffer *out, const struct error *error)
{
	buffer_string(out, ",\"cause\":");
	json_string(out, error->message);
	buffer_string(out, ",\"cure\":");
	json_string(out, error->cure ? error->cure : "");
	buffer_char(out, '}');
}

static struct error *put_function(struct buffer *out, const struct export_input *input,
				  const struct sampled_function *function, size_t *instructions)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	struct annotation_options options = { SYNTAX_ATT, input->inlines, input->sources };
	struct error *error = annotation_build(&annotation, input->engine, function, &options);

	buffer_printf(out, ",\"event\":%u,\"share\":%.4f,\"tier\":", function->event_number, function->share);
	json_string(out, function->frame->tier ? function->frame->tier : "");
	if (error && error->kind == ERROR_UNAVAILABLE) {
		put_refusal(out, error);
		error_destroy(error);
		return NULL;
	}
	TRY(error);
	*instructions += annotation.instructions.count;
	buffer_string(out, ",\"address\":");
	json_hex(out, annotation.start);
	buffer_string(out, ",\"instructions\":[");
	put_instructions(out, &annotation);
	buffer_string(out, "],\"source\":[");
	if (input->sources)
		TRY(put_source(out, &annotation, input->sources));
	buffer_string(out, "]}");
	return NULL;
}

struct error *html_code(const struct export_input *input, const struct ordered_tree *tree, struct buffer *out)
{
	CLEANUP(sampled_functions_free) sampled_functions functions = { 0 };
	size_t rank = 0, instructions = 0;

	TRY(sampled_functions_collect(input->engine, input->profile, &functions));
	buffer_char(out, '[');
	vector_for_each(function, &functions) {
		if (function == functions.items || function[-1].event != function->event)
			rank = instructions = 0;
		else if (++rank >= MOST_FUNCTIONS || instructions >= MOST_INSTRUCTIONS ||
			 function->share < LEAST_PERCENT)
			continue;
		buffer_string(out, function == functions.items ? "" : ",");
		buffer_printf(out, "{\"fn\":%d", number_in(tree, function->frame));
		TRY(put_function(out, input, function, &instructions));
	}
	buffer_char(out, ']');
	return NULL;
}
