#include "view/script/output.h"

#include "base/parallel.h"
#include "base/text.h"
#include "view/script/jsonl.h"
#include "view/script/places.h"
#include "view/script/text.h"

enum {
	SLICE_ITEMS = 128
};

struct output {
	struct script_context context;
	int fd;
	struct sequence *sequence;
	struct script_writer *writers; /* by worker */
	struct interner texts; /* the labels */
	size_t traced_events; /* what the tracepoints were made from */
	const uint8_t *tracing_data;

	struct window window;
	u64_vector times_before; /* by slice: the time of the last line before it */
	uint64_t last_time;
	bool started;

	struct thread_pool *pool;
	bool stopped;
};

static struct error *make_label(struct output *output, const char *name, int width, const char **label)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct json json = { &text };

	if (output->context.options->jsonl) {
		json_text(&json, "type", "sample");
		json_text(&json, "event", name);
	} else {
		text_append_padded(&text, name, width);
	}
	*label = interner_text(&output->texts, buffer_text(&text), text.size);
	TRY_ALLOC(*label && !text.failed);
	return NULL;
}

static struct error *describe_tracepoints(struct output *output)
{
	struct script_context *context = &output->context;
	const struct metadata *metadata = engine_metadata(context->engine);
	const uint8_t *data = metadata->features[FEATURE_TRACING_DATA].bytes;
	bool wanted = false;

	vector_for_each(event, &metadata->events)
		wanted |= context->events.items[(*event)->index].fields & FIELD_TRACE;
	if (!wanted || (output->traced_events == metadata->events.count && output->tracing_data == data))
		return NULL;
	output->traced_events = metadata->events.count;
	output->tracing_data = data;
	tracepoints_destroy(context->tracepoints);
	TRY(tracepoints_create(metadata, engine_notes(context->engine), &context->tracepoints));
	vector_for_each(event, &metadata->events)
		context->events.items[(*event)->index].tracepoint =
			tracepoints_find(context->tracepoints, *event);
	return NULL;
}

/* For each window, since a pipe may add and rename events at any time. */
static struct error *describe_events(struct output *output)
{
	struct script_context *context = &output->context;
	const struct metadata *metadata = engine_metadata(context->engine);
	size_t width = 0;

	TRY_ALLOC(vector_resize(&context->events, metadata->events.count));
	vector_for_each(event, &metadata->events)
		width = max_u64(width, text_width((*event)->name));
	vector_for_each(event, &metadata->events) {
		struct script_event *described = &context->events.items[(*event)->index];

		described->with_stack = !context->options->hide_stacks && event_has_stacks(*event);
		described->fields =
			script_fields_of(&context->options->fields, *event, described->with_stack);
		TRY(make_label(output, (*event)->name, (int)min_u64(width, UINT8_MAX), &described->label));
	}
	return NULL;
}

/* Works out in order what one line hands on to later ones, so that the slices are independent. */
static struct error *look_through_window(struct output *output)
{
	bool relative = output->context.options->time_base != TIME_AS_RECORDED;
	uint64_t of_code = script_fields_named(&output->context.options->fields) & FIELDS_OF_CODE;

	output->times_before.count = 0;
	for (size_t i = 0; i < output->window.count; i++) {
		const struct item *item = &output->window.items[i];

		if (i % SLICE_ITEMS == 0)
			TRY_ALLOC(vector_push(&output->times_before, output->last_time));
		if (of_code && item->record.type == PERF_RECORD_SAMPLE)
			TRY(script_code_learn(&output->context.code, output->context.engine, item->frame,
					      of_code));
		if (!relative || !item->has_time || !item->time || !script_text_shows(&output->context, item))
			continue;
		if (!output->started)
			output->context.start_time = item->time;
		output->started = true;
		output->last_time = item->time;
	}
	return NULL;
}

static struct error *write_in_turn(struct output *output, size_t slice, struct buffer *text)
{
	struct error *error = NULL;

	thread_pool_await_turn(output->pool, slice);
	if (!output->stopped)
		error = buffer_flush(text, output->fd);
	output->stopped |= error != NULL;
	text->size = 0;
	thread_pool_end_turn(output->pool);
	return error;
}

static struct error *write_slice(void *context, unsigned worker, size_t slice)
{
	struct output *output = context;
	struct script_writer *writer = &output->writers[worker];
	size_t end = min_u64((slice + 1) * SLICE_ITEMS, output->window.count);

	writer->context = &output->context;
	writer->previous_time = output->times_before.items[slice];
	for (size_t i = slice * SLICE_ITEMS; i < end; i++) {
		script_prefetch(writer, &output->window.items[i], end - i);
		if (output->context.options->jsonl)
			jsonl_item(writer, &output->window.items[i]);
		else
			script_text_item(writer, &output->window.items[i]);
	}
	return write_in_turn(output, slice, &writer->out);
}

static enum frame_detail detail_for(const struct engine *engine, uint64_t fields, bool inlines)
{
	if (fields & (FIELD_SRCLINE | FIELD_SRCCODE))
		return DETAIL_LINES;
	if (fields & (FIELD_SYM | FIELD_BRSTACKSYM | FIELDS_OF_CODE) || inlines ||
	    interner_count(&engine_filter(engine)->names[FILTER_SYMBOLS]))
		return DETAIL_SYMBOLS;
	return DETAIL_NONE;
}

/* Has the engine do what the output needs, and no more. */
static struct error *start_sequence(struct output *output)
{
	const struct script_options *options = output->context.options;
	struct engine *engine = output->context.engine;
	struct sequence_options wanted = { .max_depth = options->max_depth,
					   .filters_frames = true,
					   .pool = output->pool };
	uint64_t fields = options->jsonl ? UINT64_MAX : script_fields_named(&options->fields);

	TRY(describe_events(output));
	vector_for_each(event, &engine_metadata(engine)->events) {
		const struct script_event *described = &output->context.events.items[(*event)->index];

		fields |= described->fields;
		wanted.data |= !options->jsonl && script_text_names_data(*event, described->fields);
	}
	wanted.all_records = options->jsonl || memcmp(&options->shown, &(struct shown_records){ 0 },
						      sizeof(options->shown)) != 0;
	wanted.stacks = !options->hide_stacks && fields & FIELD_IP;
	wanted.branches = fields & FIELDS_OF_BRANCHES;

	bool inlines = options->inlines && wanted.stacks && options->jsonl;

	vector_for_each(event, &output->context.events)
		inlines |= options->inlines && event->with_stack && event->fields & FIELD_IP;
	engine_set_detail(engine, detail_for(engine, fields, inlines), inlines);
	return sequence_create(engine, &wanted, &output->sequence);
}

static void output_free(struct output *output)
{
	for (unsigned i = 0; output->writers && i < engine_jobs(output->context.engine); i++) {
		struct script_writer *writer = &output->writers[i];

		for (size_t style = 0; style <= FIELDS_OF_PLACES; style++) {
			frame_texts_free(&writer->sampled[style]);
			frame_texts_free(&writer->stacked[style]);
		}
		buffer_free(&writer->out);
	}
	thread_pool_destroy(output->pool);
	free(output->writers);
	sequence_destroy(output->sequence);
	tracepoints_destroy(output->context.tracepoints);
	vector_free(&output->context.events);
	script_code_free(&output->context.code);
	vector_free(&output->times_before);
	interner_free(&output->texts);
}

struct error *script_write(struct engine *engine, const struct script_options *options, int fd)
{
	CLEANUP(output_free)
	struct output output = { .context = { options, engine, .code.sources.paths = options->sources },
				 .fd = fd,
				 .writers = calloc(engine_jobs(engine), sizeof(struct script_writer)) };

	TRY_ALLOC(output.writers);
	TRY(thread_pool_create(engine_jobs(engine), &output.pool));
	TRY(start_sequence(&output));
	for (;;) {
		TRY(sequence_next(output.sequence, &output.window));
		if (!output.window.count)
			break;
		TRY(describe_events(&output));
		TRY(describe_tracepoints(&output));
		TRY(look_through_window(&output));
		TRY(thread_pool_run(output.pool, output.times_before.count, write_slice, &output));
	}
	source_files_note(&output.context.code.sources, engine_notes(engine));
	return NULL;
}
