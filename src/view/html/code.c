#include "analysis/annotation/annotation.h"
#include "base/text.h"
#include "view/html/parts.h"
#include "view/json.h"

enum {
	MAX_FUNCTIONS = 40, /* of one event */
	MAX_CALLERS = 60, /* further interpreted functions, whose samples are mostly their callees' */
	MAX_INSTRUCTIONS = 40000, /* once an event's functions have so many, no more are added */
	CONTEXT_LINES = 3,
	MAX_LINE_LENGTH = 400 /* in bytes; a minified program is one line */
};

#define MIN_PERCENT 0.2
#define MIN_CALLER_PERCENT 2.0

struct line_place {
	const char *file;
	uint64_t number;
};

/* A file or an inlined function is written in full only where it differs from the one before. */
static void put_change(struct json *json, const char *text, const char **last)
{
	if (text == *last)
		json_unsigned(json, NULL, 0);
	else
		json_text(json, NULL, text ? text : "");
	*last = text;
}

/* The lines that have samples, and those around them. */
static struct error *put_source(struct json *json, const struct annotation *annotation,
				struct source_files *sources)
{
	CLEANUP(interner_free) struct interner seen = { 0 };
	const char *file = NULL;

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
			json_array(json, NULL);
			json_unsigned(json, NULL, number);
			json_text_sized(json, NULL, text.bytes, min_u64(text.size, MAX_LINE_LENGTH));
			put_change(json, line->file, &file);
			json_end(json);
		}
	}
	return NULL;
}

static void put_instructions(struct json *json, const struct annotation *annotation)
{
	const char *file = NULL, *inlined = NULL;

	vector_for_each(instruction, &annotation->instructions) {
		const struct annotation_position *position = instruction->position;

		json_array(json, NULL);
		json_unsigned(json, NULL, instruction->weight.samples);
		json_unsigned(json, NULL, instruction->weight.period);
		json_unsigned(json, NULL, instruction->address - annotation->start);
		json_unsigned(json, NULL, instruction->label);
		json_text(json, NULL, instruction->text);
		json_unsigned(json, NULL, position ? position->line->number : 0);
		put_change(json, position ? position->line->file : NULL, &file);
		put_change(json, position ? position->inlined : NULL, &inlined);
		json_end(json);
	}
}

static void put_lines(struct json *json, const struct annotation *annotation)
{
	const char *file = NULL;

	json_array(json, "whole");
	json_unsigned(json, NULL, annotation->function->total.samples);
	json_unsigned(json, NULL, annotation->function->total.period);
	json_end(json);
	json_array(json, "lines");
	vector_for_each(each, &annotation->listed) {
		const struct annotation_line *line = *each;

		json_array(json, NULL);
		json_unsigned(json, NULL, line->total.samples);
		json_unsigned(json, NULL, line->total.period);
		json_unsigned(json, NULL, line->weight.samples);
		json_unsigned(json, NULL, line->weight.period);
		json_unsigned(json, NULL, line->number);
		put_change(json, line->file, &file);
		if (line->text.bytes)
			json_text_sized(json, NULL, line->text.bytes,
					min_u64(line->text.size, MAX_LINE_LENGTH));
		json_end(json);
	}
	json_end(json);
}

/* Returns -1 for one that is not listed. */
static int number_in(const struct page_functions *listed, const struct frame *frame)
{
	vector_for_each(function, &listed->all)
		if (!function->is_inlined && (!function->start || function->start == frame->symbol_start) &&
		    !text_compare(function->symbol, frame->function) &&
		    !text_compare(function->object, frame_object_name(frame)))
			return (int)(function - listed->all.items);
	return -1;
}

static struct error *put_function(struct json *json, const struct export_input *input,
				  const struct sampled_function *function, size_t *instructions)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	struct annotation_options options = { SYNTAX_ATT, input->inlines, input->sources };
	struct error *error = annotation_build(&annotation, function, &options);

	json_unsigned(json, "event", function->event_number);
	json_real(json, "share", function->share, 4);
	json_text(json, "tier",
		  function->frame->tier
			  ?: frame_shown_kind(function->frame) != function->frame->kind ? "interpreted"
											: "");
	if (error && error->kind == ERROR_UNAVAILABLE) {
		json_text(json, "cause", error->message);
		json_text(json, "cure", error->cure ? error->cure : "");
		error_destroy(error);
		return NULL;
	}
	TRY(error);
	if (sampled_function_is_interpreted(function)) {
		put_lines(json, &annotation);
		return NULL;
	}
	*instructions += annotation.instructions.count;
	json_hex(json, "address", annotation.start);
	json_array(json, "instructions");
	put_instructions(json, &annotation);
	json_end(json);
	json_array(json, "source");
	if (input->sources)
		TRY(put_source(json, &annotation, input->sources));
	json_end(json);
	return NULL;
}

/* A condition can drop a stack for one of its callers. Shares are still of all samples. */
static struct error *collect_functions(const struct export_input *input, sampled_functions *functions)
{
	const struct profile *whole = input->profile;
	CLEANUP(profile_free) struct profile part = { 0 };

	if (!input->where->conditions.count)
		return sampled_functions_collect(input->recordings, whole, input->where, functions);
	TRY(profile_reset_like(&part, whole));
	for (size_t i = 0; i < whole->entries.count; i++)
		if (admitted_has(input->admitted, i))
			TRY(profile_borrow(&part, &whole->entries.items[i]));
	for (size_t event = 0; event < whole->totals.count; event++)
		part.totals.items[event] = whole->totals.items[event];
	return sampled_functions_collect(input->recordings, &part, input->where, functions);
}

struct error *html_code(const struct export_input *input, const struct page_functions *listed,
			struct buffer *out)
{
	CLEANUP(sampled_functions_free) sampled_functions functions = { 0 };
	size_t rank = 0, instructions = 0, callers = 0;
	struct json json = { out, JSON_COMPACT };

	TRY(collect_functions(input, &functions));
	json_array(&json, NULL);
	vector_for_each(function, &functions) {
		if (function == functions.items || function[-1].event != function->event)
			rank = instructions = callers = 0;
		else if ((++rank >= MAX_FUNCTIONS || instructions >= MAX_INSTRUCTIONS ||
			  function->share < MIN_PERCENT) &&
			 (function->total_share < MIN_CALLER_PERCENT || callers++ >= MAX_CALLERS))
			continue;
		json_object(&json, NULL);
		json_signed(&json, "fn", number_in(listed, function->frame));
		TRY(put_function(&json, input, function, &instructions));
		json_end(&json);
	}
	json_end(&json);
	return NULL;
}
