#include "engine/engine.h"

#include "base/parallel.h"
#include "engine/combined.h"
#include "engine/hybrid.h"

static struct error *reach_horizon(struct engine *engine, bool first)
{
	struct scanner *scanner = &engine->scanner;
	bool changed;

	/* Without times the order of the file is the order of events, so nothing needs to wait. */
	TRY(timeline_advance(engine->timeline,
			     metadata_is_timed(engine->metadata) ? scanner->horizon : UINT64_MAX,
			     reader_is_live(scanner->reader) && !scanner->ended, &changed));
	if (changed && !first)
		vector_for_each(worker, &engine->workers)
			worker_forget_places(*worker);
	return binaries_reserve(&engine->binaries, timeline_object_count(engine->timeline));
}

struct error *engine_next_batch(struct engine *engine)
{
	bool first = !engine->scanner.position;

	if (engine->scanner.ended)
		return NULL;
	TRY(scanner_scan(&engine->scanner));
	/* A stream names its events before its first sample. */
	if (engine->will_merge_hybrid &&
	    (engine->scanner.ended || engine->scanner.counts.by_type[PERF_RECORD_SAMPLE])) {
		engine->will_merge_hybrid = false;
		TRY(hybrid_merge_events(engine->metadata, &engine->arena));
	}
	return reach_horizon(engine, first);
}

uint64_t engine_event_lost(const struct engine *engine, const struct event *event)
{
	uint64_t lost = 0;

	for (const struct event *part = event->merged_into ? NULL : event; part; part = part->next_merged)
		lost += scan_counts_lost(&engine->scanner.counts, part);
	return lost;
}

struct error *engine_skip_samples(struct engine *engine)
{
	for (;;) {
		vector_for_each(block, &engine->scanner.blocks)
			block_destroy(*block);
		engine->scanner.blocks.count = 0;
		if (engine->scanner.ended)
			return NULL;
		TRY(engine_next_batch(engine));
	}
}

struct error *engine_settle(struct engine *engine)
{
	scanner_settle(&engine->scanner);
	return reach_horizon(engine, false);
}

/* The kernel takes as long to print its symbols as the scan takes for 200 MB, and a CPU is idle. */
static void prefetch_kernel(void *owner)
{
	const struct engine *engine = owner;

	image_prefetch_running_kernel(&engine->binaries.search);
}

static struct error *read_first_batch(struct engine *engine, const struct engine_options *options)
{
	struct scanner *scanner = &engine->scanner;
	/* Behind a pipe, a command may be writing to the same terminal. */
	CLEANUP(progress_end)
	struct progress *progress = reader_is_live(scanner->reader) ? NULL : options->work;

	if (engine->jobs > 1 && !reader_is_live(scanner->reader)) {
		scanner->prefetch_kernel = prefetch_kernel;
		scanner->owner = engine;
	}
	scanner->eager = options->live;
	scanner->progress = progress;
	scanner_announce(scanner);
	return engine_next_batch(engine);
}

static struct error *create_workers(struct engine *engine, const struct engine_options *options)
{
	TRY_ALLOC(vector_reserve(&engine->workers, engine->jobs));
	while (engine->workers.count < engine->jobs) {
		struct worker *worker = worker_create();

		TRY_ALLOC(worker);
		worker->metadata = engine->metadata;
		worker->timeline = engine->timeline;
		worker->deferred = &engine->scanner.deferred;
		worker->binaries = &engine->binaries;
		worker->mends = !options->leaves_stacks;
		engine->workers.items[engine->workers.count++] = worker;
	}
	return NULL;
}

/* A filter on something that was not recorded would silently admit nothing. */
static struct error *fit_filter(struct engine *engine)
{
	const struct metadata *metadata = engine->metadata;
	const struct scan_counts *counts = &engine->scanner.counts;
	struct filter *filter = engine->filter;
	struct span samples = { counts->first_sample_time, counts->last_sample_time };

	if (filter->numbers[FILTER_CPUS].count && !metadata_samples(metadata, PERF_SAMPLE_CPU))
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "%s does not say which CPU a sample is from",
						 metadata->path),
				       "leave out --cpu, or record with --sample-cpu");
	if ((filter->times.count || filter->time_shares.count) &&
	    !metadata_samples(metadata, PERF_SAMPLE_TIME))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the samples in %s have no times", metadata->path),
			"leave out --time, or record with -T");
	if (!engine->scanner.ended)
		samples = (struct span){ metadata->first_sample_time, metadata->last_sample_time };
	if (filter->time_shares.count && !engine->scanner.ended && samples.last <= samples.first)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "the length of %s is not known before its end",
						 metadata->path),
				       "give --time in seconds");
	return filter_set_duration(filter, samples);
}

static struct error *start_reading(struct engine *engine, const struct engine_options *options)
{
	TRY(reader_open_source((struct reader_source){ options->path, options->fd }, &engine->notes,
			       &engine->scanner.reader));
	engine->metadata = engine->binaries.search.recording = reader_metadata(engine->scanner.reader);
	TRY(image_shared_create(true, options->progress, &engine->binaries.search.shared));
	TRY(timeline_create(engine->metadata, options->search.symfs, &engine->notes, &engine->timeline));
	engine->scanner.timeline = engine->timeline;
	if (options->trusts_any_owner)
		timeline_trust_any_owner(engine->timeline);
	TRY(create_workers(engine, options));
	TRY(read_first_batch(engine, options));
	if (!engine->metadata->events.count)
		return error_with_cure(error_new(ERROR_FORMAT, "%s ends before it describes any event",
						 engine->metadata->path),
				       "the recorder failed or the data was cut short; record it again");
	return fit_filter(engine);
}

struct error *engine_create(const struct engine_options *options, engine_starter *start,
			    struct engine **engine)
{
	struct engine *made = calloc(1, sizeof(*made));

	*engine = NULL;
	TRY_ALLOC(made);
	made->scanner.spill_fd = -1;
	made->binaries.search = options->search;
	made->records_itself = options->records_itself;
	made->filter = options->filter ? options->filter : &made->no_filter;
	made->jobs = options->jobs ? min_u64(options->jobs, PARALLEL_MAX_JOBS) : parallel_default_jobs();
	made->symbolize.detail = DETAIL_SYMBOLS;
	made->will_merge_hybrid = options->merges_hybrid;

	struct error *error = start(made, options);

	if (error)
		engine_close(made);
	else
		*engine = made;
	return error;
}

struct error *engine_open(const struct engine_options *options, struct engine **engine)
{
	return engine_create(options, start_reading, engine);
}

void engine_close(struct engine *engine)
{
	if (!engine)
		return;
	vector_for_each(worker, &engine->workers)
		worker_destroy(*worker);
	vector_free(&engine->workers);
	map_free(&engine->frames);
	map_free(&engine->short_stack_places);
	binaries_free(&engine->binaries);
	image_shared_destroy(engine->binaries.search.shared);
	scanner_free(&engine->scanner);
	timeline_destroy(engine->timeline);
	reader_close(engine->scanner.reader);
	combined_destroy(engine->combined);
	notes_free(&engine->notes);
	arena_free(&engine->arena);
	free(engine);
}

uint64_t engine_lost_samples(const struct engine *engine)
{
	uint64_t lost = 0;

	vector_for_each(event, &engine->metadata->events)
		lost += scan_counts_lost(&engine->scanner.counts, *event);
	return lost;
}

static struct error *merge_worker(struct engine *engine, struct worker *worker)
{
	TRY_ALLOC(!worker->failed && vector_reserve(&worker->frames, interner_count(&worker->keys)) &&
		  vector_reserve(&worker->frame_ids, interner_count(&worker->keys)));
	while (worker->frames.count < interner_count(&worker->keys)) {
		const struct frame_key *key = worker_frame_key(worker, worker->frames.count);
		struct frame **frame = map_put(&engine->frames, key);

		TRY_ALLOC(frame);
		if (!*frame) {
			*frame = arena_alloc(&engine->arena, sizeof(**frame));
			TRY_ALLOC(*frame);
			**frame = (struct frame){ *key, engine_frame_count(engine) - 1 };
		}
		worker->frames.items[worker->frames.count++] = *frame;
		worker->frame_ids.items[worker->frame_ids.count++] = frame - engine->frames.values.items;
	}
	return NULL;
}

struct error *engine_merge_frames(struct engine *engine)
{
	uint32_t known = engine_frame_count(engine);

	vector_for_each(worker, &engine->workers)
		TRY(merge_worker(engine, *worker));
	if (engine_frame_count(engine) == known)
		return NULL;
	return symbolize(engine->frames.values.items + known, engine_frame_count(engine) - known,
			 &engine->binaries, &engine->symbolize, engine->jobs);
}

struct error *engine_add_lines(struct engine *engine)
{
	if (engine->symbolize.detail >= DETAIL_LINES || engine->combined)
		return NULL;
	engine->symbolize.detail = DETAIL_LINES;
	return symbolize(engine->frames.values.items, engine_frame_count(engine), &engine->binaries,
			 &engine->symbolize, engine->jobs);
}
