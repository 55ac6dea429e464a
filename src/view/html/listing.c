#include "view/html/listing.h"

#include "analysis/annotation/annotation.h"
#include "format/jit_name.h"

enum {
	MAX_INSTRUCTIONS = 8000, /* of an event, beyond which no listing is whole */
	NEAR_INSTRUCTIONS = 4,
	CONTEXT_LINES = 3,
	MAX_LINE_LENGTH = 400 /* in bytes; a minified program is one line */
};

/* A listing with less has only the instructions near its samples. */
#define MIN_WHOLE_PERCENT 1.0

struct listing {
	struct listing_writer *writer;
	struct annotation annotation;
	MAP(uint32_t) numbers; /* of the positions that are written, plus 1 */
	VECTOR(const struct annotation_position *) chain;
	VECTOR(const struct annotation_line *) shown; /* those with samples that the page can show */
	VECTOR(bool) is_written; /* by instruction */
	struct arena names;
	const char *last_file;
};

static void listing_free(struct listing *listing)
{
	annotation_free(&listing->annotation);
	map_free(&listing->numbers);
	vector_free(&listing->chain);
	vector_free(&listing->shown);
	vector_free(&listing->is_written);
	arena_free(&listing->names);
}

void listing_writer_free(struct listing_writer *writer)
{
	interner_free(&writer->files);
	interner_free(&writer->lines);
}

static void start_rows(struct listing *listing, const char *key)
{
	json_array(&listing->writer->json, key);
	listing->last_file = NULL;
}

static void put_file(struct listing *listing, const char *file)
{
	if (file == listing->last_file)
		json_unsigned(&listing->writer->json, NULL, 0);
	else
		json_text(&listing->writer->json, NULL, file ?: "");
	listing->last_file = file;
}

static void put_weight(struct json *json, struct weight weight)
{
	json_unsigned(json, NULL, weight.samples);
	json_unsigned(json, NULL, weight.period);
}

static struct error *put_text(struct listing *listing, const char *file, uint64_t number)
{
	struct listing_writer *writer = listing->writer;
	const uint64_t key[] = { interner_add(&writer->files, file, strlen(file)), number };
	uint32_t known = interner_count(&writer->lines), id = interner_add(&writer->lines, key, sizeof(key));
	struct source_text text = { 0 };

	TRY_ALLOC(key[0] != NO_ID && id != NO_ID);
	TRY(id < known ? NULL : source_files_line(writer->input->sources, file, number, 0, &text));
	if (!text.bytes)
		return NULL;
	json_array(&writer->json, NULL);
	json_unsigned(&writer->json, NULL, number);
	json_text_sized(&writer->json, NULL, text.bytes, min_u64(text.size, MAX_LINE_LENGTH));
	put_file(listing, file);
	json_end(&writer->json);
	return NULL;
}

/* A line has no text if its file is missing, or is not what ran. */
static struct error *put_source(struct listing *listing, uint64_t context)
{
	start_rows(listing, "source");
	vector_for_each(line, &listing->shown)
		for (uint64_t number = max_u64((*line)->number, context + 1) - context;
		     (*line)->text.bytes && number <= (*line)->number + context; number++)
			TRY(put_text(listing, (*line)->file, number));
	json_end(&listing->writer->json);
	return NULL;
}

static struct error *put_lines(struct listing *listing)
{
	struct json *json = &listing->writer->json;

	json_array(json, "whole");
	put_weight(json, listing->annotation.function->total);
	json_end(json);
	start_rows(listing, "lines");
	vector_for_each(line, &listing->annotation.listed) {
		TRY_ALLOC(vector_push(&listing->shown, *line));
		json_array(json, NULL);
		put_weight(json, (*line)->total);
		put_weight(json, (*line)->weight);
		json_unsigned(json, NULL, (*line)->number);
		put_file(listing, (*line)->file);
		json_end(json);
	}
	json_end(json);
	return put_source(listing, 0);
}

static int number_of_frame(const struct page_functions *functions, const struct frame *frame)
{
	return page_functions_find(functions,
				   &(struct page_function){ frame->function, frame_object_name(frame),
							    .start = frame->symbol_start },
				   NULL);
}

/* In a tree of kept frames, an inlined function is one like any other, and has lost the mark of its tier. */
static struct error *number_of(struct listing *listing, const struct annotation_position *position,
			       int *number)
{
	const struct page_functions *functions = listing->writer->functions;
	const struct frame *frame = listing->annotation.function->frame;
	struct page_function wanted = { position->inlined, frame_object_name(frame), .is_inlined = true };
	const char *tier;

	*number = position->inlined ? page_functions_find(functions, &wanted, position->line->file)
				    : number_of_frame(functions, frame);
	if (*number >= 0 || !position->inlined || !frame->key.jit)
		return NULL;
	TRY_ALLOC(jit_name_split(position->inlined, &listing->names, &wanted.symbol, &tier));
	*number = page_functions_find(functions, &wanted, position->line->file);
	return NULL;
}

/* Writes those of a position and its callers that are new. */
static struct error *put_chain(struct listing *listing, const struct annotation_position *position,
			       bool has_samples)
{
	struct json *json = &listing->writer->json;

	for (; position && !map_get(&listing->numbers, &position); position = position->caller)
		TRY_ALLOC(vector_push(&listing->chain, position));
	while (listing->chain.count) {
		uint32_t *stored;
		int function;

		position = listing->chain.items[--listing->chain.count];
		TRY(number_of(listing, position, &function));
		TRY_ALLOC(!has_samples || (function < 0 && position->inlined) ||
			  vector_push(&listing->shown, position->line));
		TRY_ALLOC(stored = map_put(&listing->numbers, &position));
		*stored = listing->numbers.values.count;
		json_array(json, NULL);
		json_unsigned(json, NULL,
			      position->caller ? *map_get(&listing->numbers, &position->caller) : 0);
		json_signed(json, NULL, function);
		json_unsigned(json, NULL, position->line->number);
		put_file(listing, position->line->file);
		if (function < 0 && position->inlined)
			json_text_sized(json, NULL, position->inlined,
					min_u64(strlen(position->inlined), MAX_LINE_LENGTH));
		json_end(json);
	}
	return NULL;
}

static struct error *put_positions(struct listing *listing)
{
	const struct annotation_instruction *all = listing->annotation.instructions.items;
	size_t count = listing->annotation.instructions.count;
	bool is_whole = listing->annotation.function->share >= MIN_WHOLE_PERCENT &&
			listing->writer->written + count <= MAX_INSTRUCTIONS;

	TRY_ALLOC(vector_resize(&listing->is_written, count));
	start_rows(listing, "positions");
	for (size_t i = 0; i < count; i++) {
		if (!all[i].weight.samples)
			continue;
		TRY(put_chain(listing, all[i].position, true));
		for (size_t near = i - min_u64(i, NEAR_INSTRUCTIONS);
		     near <= i + NEAR_INSTRUCTIONS && near < count; near++)
			listing->is_written.items[near] = true;
	}
	for (size_t i = 0; i < count; i++) {
		listing->is_written.items[i] |= is_whole;
		TRY(listing->is_written.items[i] ? put_chain(listing, all[i].position, false) : NULL);
	}
	json_end(&listing->writer->json);
	return NULL;
}

static void put_instructions(struct listing *listing)
{
	const struct annotation *annotation = &listing->annotation;
	struct json *json = &listing->writer->json;
	size_t left_out = 0;

	json_array(json, "instructions");
	vector_for_each(instruction, &annotation->instructions) {
		bool is_written = listing->is_written.items[instruction - annotation->instructions.items];

		left_out += !is_written;
		if (left_out && (is_written || instruction == vector_last(&annotation->instructions))) {
			json_unsigned(json, NULL, left_out);
			left_out = 0;
		}
		if (!is_written)
			continue;
		listing->writer->written++;
		json_array(json, NULL);
		put_weight(json, instruction->weight);
		json_unsigned(json, NULL, instruction->address - annotation->start);
		json_unsigned(json, NULL, instruction->label);
		json_text_sized(json, NULL, instruction->text,
				min_u64(strlen(instruction->text), MAX_LINE_LENGTH));
		json_unsigned(json, NULL,
			      instruction->position ? *map_get(&listing->numbers, &instruction->position)
						    : 0);
		json_end(json);
	}
	json_end(json);
}

static struct error *put_body(struct listing *listing, const struct sampled_function *function)
{
	const struct export_input *input = listing->writer->input;
	struct json *json = &listing->writer->json;
	struct annotation_options options = { SYNTAX_ATT, input->inlines, input->sources };
	struct error *error = annotation_build(&listing->annotation, function, &options);

	if (error && error->kind == ERROR_UNAVAILABLE) {
		json_text(json, "cause", error->message);
		json_text(json, "cure", error->cure ?: "");
		error_destroy(error);
		return NULL;
	}
	TRY(error);
	if (sampled_function_is_interpreted(function))
		return put_lines(listing);
	listing->writer->decoded += listing->annotation.instructions.count;
	json_hex(json, "address", listing->annotation.start);
	TRY(put_positions(listing));
	put_instructions(listing);
	return put_source(listing, CONTEXT_LINES);
}

struct error *listing_put(struct listing_writer *writer, const struct sampled_function *function)
{
	CLEANUP(listing_free) struct listing listing = { writer };
	const struct frame *frame = function->frame;
	struct json *json = &writer->json;

	json_object(json, NULL);
	json_signed(json, "fn", number_of_frame(writer->functions, frame));
	json_display_text(json, "symbol", frame->function);
	json_unsigned(json, "event", function->event_number);
	json_text(json, "tier", frame->tier ?: frame_shown_kind(frame) != frame->kind ? "interpreted" : "");
	TRY(put_body(&listing, function));
	json_end(json);
	return NULL;
}
