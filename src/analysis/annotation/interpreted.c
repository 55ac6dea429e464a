#include "analysis/annotation/interpreted.h"

#include "base/text.h"
#include "profile/namesakes.h"
#include "timeline/managed.h"

enum {
	CONTEXT_LINES = 5
};

/* Where a frame's samples of one event go. */
struct slot {
	uint32_t function, line; /* the first is NO_ID if the filters leave it out */
	bool is_known;
};

struct gatherer {
	const struct recordings *recordings;
	const struct profile *profile;
	const struct where *where;
	sampled_functions *functions;
	bool with_compiled;
	VECTOR(struct slot) slots; /* by frame and event */
	MAP(uint32_t) numbers; /* of functions and of lines, by their keys; plus 1 */
	struct buffer key;
};

static void gatherer_free(struct gatherer *gatherer)
{
	vector_free(&gatherer->slots);
	map_free(&gatherer->numbers);
	buffer_free(&gatherer->key);
}

/* Adds a text to the key, and finds the number that goes with the result. */
static uint32_t *extend_key(struct gatherer *gatherer, uint32_t number, const char *text)
{
	buffer_append(&gatherer->key, &number, sizeof(number));
	buffer_append(&gatherer->key, text, strlen(text) + 1);
	return gatherer->key.failed
		       ? NULL
		       : map_put_bytes(&gatherer->numbers, gatherer->key.bytes, gatherer->key.size);
}

/* By name, since each process and each recording has numbered its functions anew. */
static struct error *find_slot(struct gatherer *gatherer, uint32_t event, const struct frame *frame,
			       struct slot *slot)
{
	sampled_functions *functions = gatherer->functions;

	*slot = (struct slot){ NO_ID, .is_known = true };
	if (where_match_function(gatherer->where, gatherer->profile, frame_charged_function(frame)) !=
	    FUNCTION_MATCHED)
		return NULL;
	gatherer->key.size = 0;
	buffer_append(&gatherer->key, &(uint64_t){ namesake_start(frame) }, sizeof(uint64_t));
	buffer_string(&gatherer->key, frame_object_name(frame));

	uint32_t *number = extend_key(gatherer, event, frame->function);

	TRY_ALLOC(number);
	if (!*number) {
		const struct frame *original = frame;
		struct code_source source = recordings_locate(gatherer->recordings, &original);

		TRY_ALLOC(vector_push(functions,
				      (struct sampled_function){ profile_event(gatherer->profile, event),
								 event, original, -1, -1, source }));
		*number = functions->count;
	}
	slot->function = *number - 1;

	struct sampled_function *function = &functions->items[slot->function];

	function->was_compiled |= frame->kind != CODE_INTERPRETED;
	function->was_interpreted |= frame->kind == CODE_INTERPRETED;
	/* Only such a frame knows the function's first line. */
	if (gatherer->with_compiled && frame->kind == CODE_INTERPRETED)
		function->frame = frame;
	TRY_ALLOC(number = extend_key(gatherer, frame->location.line, frame->location.file ?: ""));
	if (!*number) {
		TRY_ALLOC(vector_push(&function->lines,
				      (struct sampled_line){ frame->location.file, frame->location.line }));
		*number = function->lines.count;
	}
	slot->line = *number - 1;
	return NULL;
}

/* Recursion puts a function into a stack many times, and the sample counts for it once. */
static struct error *add_entry(struct gatherer *gatherer, const struct profile_entry *entry)
{
	const struct profile *profile = gatherer->profile;
	uint32_t event = entry->context->event;
	bool is_innermost = true;

	for (uint32_t level = 0; level < entry->depth; level++) {
		const struct frame *frame = profile_frame(profile, entry->frames[level]);
		struct slot *slot =
			&gatherer->slots.items[(size_t)frame->id * profile_event_count(profile) + event];
		struct weight own = is_innermost ? entry->weight : (struct weight){ 0 };
		bool is_listed = frame->kind == CODE_INTERPRETED ||
				 (gatherer->with_compiled && frame_has_address(frame) && frame->function);

		is_innermost &= !is_listed && !frame->language && !frame_is_activity(frame);
		if (!is_listed)
			continue;
		if (!slot->is_known)
			TRY(find_slot(gatherer, event, frame, slot));
		if (slot->function == NO_ID)
			continue;

		struct sampled_function *function = &gatherer->functions->items[slot->function];
		struct sampled_line *line = &function->lines.items[slot->line];

		weight_add(&function->weight, own);
		weight_add(&line->weight, own);
		if (function->last_entry != entry)
			weight_add(&function->total, entry->weight);
		if (line->last_entry != entry)
			weight_add(&line->total, entry->weight);
		function->last_entry = line->last_entry = entry;
	}
	return NULL;
}

struct error *interpreted_collect(const struct recordings *recordings, const struct profile *profile,
				  const struct where *where, bool with_compiled, sampled_functions *functions)
{
	CLEANUP(gatherer_free)
	struct gatherer gatherer = { recordings, profile, where, functions, with_compiled };
	bool has_any = with_compiled;

	vector_for_each(frame, &profile->dictionary->frames)
		has_any |= (*frame)->kind == CODE_INTERPRETED;
	if (!has_any)
		return NULL;
	TRY_ALLOC(vector_resize(&gatherer.slots,
				(size_t)profile_frame_count(profile) * profile_event_count(profile)));
	vector_for_each(entry, &profile->entries)
		if (where_admits_entry(where, profile, entry))
			TRY(add_entry(&gatherer, entry));
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct sampled_line *a = left, *b = right;

	return text_compare(a->file, b->file) ?: COMPARE(a->number, b->number);
}

/* A file that has changed since the recording began may not be what ran. */
static uint64_t recording_time(const struct code_source *source)
{
	const struct metadata *metadata = source->engine ? engine_metadata(source->engine) : NULL;

	return !metadata ? 0 : metadata->reference_wall_time ?: metadata->modified;
}

/* Leaves out a line without samples if it has no text. "<string>" and "node:fs" are no files. */
static struct error *add_line(struct annotation *annotation, struct source_files *sources,
			      const struct sampled_line *sampled)
{
	struct annotation_line line = { sampled->file, sampled->number, .weight = sampled->weight,
					.hottest = NO_ID, .total = sampled->total };

	if (sources && line.file && line.number && !text_starts_with_any(line.file, "<", "node:"))
		TRY(source_files_line(sources, line.file, line.number,
				      recording_time(&annotation->function->source), &line.text));
	if (!line.total.samples && !line.text.bytes)
		return NULL;

	struct annotation_line *kept = arena_copy(&annotation->arena, &line, sizeof(line));

	TRY_ALLOC(kept && vector_push(&annotation->lines, kept) && vector_push(&annotation->listed, kept));
	return NULL;
}

/* The line of the function's definition, or 0. */
static uint32_t first_line_of(const struct sampled_function *function)
{
	const struct frame_key *key = &function->frame->key;

	return function->source.engine && function->was_interpreted
		       ? managed_function_at(key->object->functions, key->offset)->first_line
		       : 0;
}

struct error *interpreted_list_lines(struct annotation *annotation, const struct annotation_options *options)
{
	const struct sampled_function *function = annotation->function;
	CLEANUP(vector_cleanup) VECTOR(struct sampled_line) lines = { 0 };
	struct sampled_line first = { function->frame->location.file, first_line_of(function) };
	uint64_t context = options->has_context ? min_u64(options->context, UINT16_MAX) : CONTEXT_LINES;

	vector_for_each(line, &function->lines) {
		TRY_ALLOC(vector_push(&lines, *line));
		first.number = compare_places(line, &first) ? first.number : 0;
	}
	TRY_ALLOC(!first.number || vector_push(&lines, first));
	vector_sort(&lines, compare_places);
	/* Only what lies between two of these lines is sure to be of this function. */
	vector_for_each(line, &lines) {
		bool follows =
			line > lines.items && line[-1].number && !text_compare(line[-1].file, line->file);

		for (uint64_t number = follows ? line[-1].number + 1ULL : line->number; number < line->number;
		     number++) {
			if (number > line[-1].number + context && number + context < line->number)
				number = line->number - context;
			if (number < line->number)
				TRY(add_line(annotation, options->sources,
					     &(struct sampled_line){ line->file, number }));
		}
		TRY(add_line(annotation, options->sources, line));
	}
	return NULL;
}
