#include "engine/internal.h"

#include "base/parallel.h"
#include "base/prefetch.h"
#include "base/text.h"
#include "engine/hybrid.h"
#include "runtime/library.h"

enum {
	FETCH_AHEAD = 8
};

static void note_mapped_runtimes(struct engine *engine)
{
	for (; engine->seen_objects < timeline_object_count(engine->timeline); engine->seen_objects++) {
		const char *name = timeline_object(engine->timeline, engine->seen_objects)->name;

		for (size_t i = 0; runtime_table[i]; i++) {
			const struct runtime_library *library = runtime_table[i]->library;

			if (library && library->jit_binary && text_starts_with(name, library->jit_binary))
				engine->symbolize.mapped_runtimes |= 1U << i;
		}
	}
}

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
	note_mapped_runtimes(engine);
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

/* The lost samples that are shown under an event: its own, and those of the events merged into it. */
static uint64_t lost_under(const struct engine *engine, const struct event *event)
{
	uint64_t lost = 0;

	for (const struct event *part = event->merged_into ? NULL : event; part; part = part->next_merged)
		lost += scan_counts_lost(&engine->scanner.counts, part);
	return lost;
}

/* A recording that does not relate its clock to the wall is taken to end when its file was last written. */
static struct recording_info describe(const struct engine *engine)
{
	const struct metadata *metadata = engine->metadata;
	uint64_t last = engine->scanner.counts.last_sample_time;

	return (struct recording_info){
		.path = metadata->path,
		.os_release = metadata->os_release,
		.cpu_description = metadata->cpu_description,
		.arch_name = metadata->arch_name,
		.command_line = metadata->command_line.items,
		.command_line_count = metadata->command_line.count,
		.samples = engine->scanner.counts.by_type[PERF_RECORD_SAMPLE],
		.wall_offset = metadata->reference_wall_time ? metadata_wall_time(metadata, 0)
							     : max_u64(metadata->modified, last) - last,
		.has_wall_clock = metadata->reference_wall_time,
	};
}

struct error *engine_update_dictionary(struct engine *engine)
{
	const struct metadata *metadata = engine->metadata;
	struct dictionary *dictionary = &engine->dictionary;
	const char *host = metadata->hostname && *metadata->hostname ? metadata->hostname : metadata->path;

	dictionary->info = describe(engine);
	dictionary->events.count = dictionary->lost.count = dictionary->recordings.count = 0;
	vector_for_each(event, &metadata->events)
		TRY_ALLOC(vector_push(&dictionary->events, *event) &&
			  vector_push(&dictionary->lost, lost_under(engine, *event)));
	/* Added in the same order, the names get the timeline's numbers. */
	for (uint32_t id = interner_count(&dictionary->comms); id < timeline_comm_count(engine->timeline);
	     id++) {
		const char *comm = timeline_comm(engine->timeline, id);

		TRY_ALLOC(interner_add(&dictionary->comms, comm, strlen(comm)) == id);
	}
	interner_free(&dictionary->hosts);
	TRY_ALLOC(interner_add(&dictionary->hosts, host, strlen(host)) != NO_ID &&
		  vector_push(&dictionary->recordings, metadata->path));
	return NULL;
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

/* Clearing a worker's tables takes half a millisecond, most of it in page faults. */
static struct error *create_worker(void *context, unsigned thread, size_t index)
{
	struct engine *engine = context;

	(void)thread;
	TRY_ALLOC(engine->workers.items[index] = worker_create());
	return NULL;
}

static struct error *create_workers(struct engine *engine, const struct engine_options *options)
{
	TRY_ALLOC(vector_resize(&engine->workers, engine->jobs));
	TRY(parallel_for((engine->jobs + 1) / 2, engine->jobs, create_worker, engine));
	vector_for_each(each, &engine->workers) {
		struct worker *worker = *each;

		worker->metadata = engine->metadata;
		worker->timeline = engine->timeline;
		worker->deferred = &engine->scanner.deferred;
		worker->binaries = &engine->binaries;
		worker->mends = !options->leaves_stacks;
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
	engine->scanner.reads_all = elapsed_is_wanted(&options->elapsed);
	if (options->keeps_calls || options->may_weigh_calls || options->elapsed.within)
		timeline_keep_calls(engine->timeline);
	if (options->keeps_states || options->keeps_calls || engine->scanner.reads_all ||
	    engine->filter->times.count || engine->filter->time_shares.count)
		timeline_keep_states(engine->timeline);
	if (options->keeps_heap)
		timeline_keep_heap(engine->timeline);
	TRY(read_first_batch(engine, options));
	TRY(create_workers(engine, options));
	TRY(metadata_check_events(engine->metadata));
	TRY(fit_filter(engine));
	engine->elapsed.options = options->elapsed;
	engine->clips = engine->filter->times.count || options->elapsed.critical_path ||
			options->elapsed.only_running || options->elapsed.within;
	TRY(calls_sort(timeline_calls(engine->timeline)));
	TRY(heap_blocks_index(timeline_heap(engine->timeline)));
	return elapsed_prepare(engine);
}

struct error *engine_open(const struct engine_options *options, struct engine **engine)
{
	struct engine *made = calloc(1, sizeof(*made));

	*engine = NULL;
	TRY_ALLOC(made);
	made->scanner.spill_fd = -1;
	made->binaries.search = options->search;
	made->records_itself = options->records_itself;
	made->filter = options->filter ? options->filter : &made->no_filter;
	made->jobs = engine_options_jobs(options);
	made->symbolize.keep_mangled = options->keep_mangled;
	engine_set_detail(made, DETAIL_SYMBOLS, false);
	made->will_merge_hybrid = options->merges_hybrid;

	struct error *error = start_reading(made, options);

	if (error)
		engine_close(made);
	else
		*engine = made;
	return error;
}

void engine_close(struct engine *engine)
{
	if (!engine)
		return;
	vector_for_each(worker, &engine->workers)
		worker_destroy(*worker);
	vector_free(&engine->workers);
	vector_free(&engine->call_weights);
	dictionary_free(&engine->dictionary);
	id_table_free(&engine->frame_index);
	frame_filter_free(&engine->frame_filter);
	elapsed_free(&engine->elapsed);
	map_free(&engine->short_stack_places);
	binaries_free(&engine->binaries);
	image_shared_destroy(engine->binaries.search.shared);
	scanner_free(&engine->scanner);
	timeline_destroy(engine->timeline);
	reader_close(engine->scanner.reader);
	notes_free(&engine->notes);
	arena_free(&engine->arena);
	free(engine);
}

bool engine_may_have_threads(const struct engine *engine)
{
	return !engine->scanner.ended || timeline_thread_count(engine->timeline) != 1;
}

bool engine_may_have_managed_frames(const struct engine *engine)
{
	return !engine->scanner.ended || timeline_managed_functions(engine->timeline)->all.count;
}

uint64_t engine_lost_samples(const struct engine *engine)
{
	uint64_t lost = 0;

	vector_for_each(event, &engine->metadata->events)
		lost += scan_counts_lost(&engine->scanner.counts, *event);
	return lost;
}

/* Returns NO_ID without memory. */
static uint32_t add_frame(struct engine *engine, const struct frame_key *key)
{
	uint64_t hash = hash_bytes(key, sizeof(*key));

	id_table_for_each_match(probe, &engine->frame_index, hash)
		if (!memcmp(&engine->dictionary.frames.items[probe.id]->key, key, sizeof(*key)))
			return probe.id;

	const struct frame *frame = dictionary_add_frame(&engine->dictionary, &(struct frame){ *key });

	return frame && id_table_insert(&engine->frame_index, hash, frame->id) ? frame->id : NO_ID;
}

static void prefetch_frame(const struct engine *engine, const struct frame_key *key)
{
	const struct id_table *index = &engine->frame_index;

	if (index->capacity)
		prefetch(&index->slots[hash_bytes(key, sizeof(*key)) & (index->capacity - 1)]);
}

static struct error *merge_worker(struct engine *engine, struct worker *worker)
{
	TRY_ALLOC(!worker->failed && vector_reserve(&worker->frames, interner_count(&worker->keys)) &&
		  vector_reserve(&worker->frame_ids, interner_count(&worker->keys)));
	while (worker->frames.count < interner_count(&worker->keys)) {
		if (worker->frames.count + FETCH_AHEAD < interner_count(&worker->keys))
			prefetch_frame(engine, worker_frame_key(worker, worker->frames.count + FETCH_AHEAD));

		uint32_t id = add_frame(engine, worker_frame_key(worker, worker->frames.count));

		TRY_ALLOC(id != NO_ID);
		worker->frames.items[worker->frames.count++] = engine->dictionary.frames.items[id];
		worker->frame_ids.items[worker->frame_ids.count++] = id;
	}
	return NULL;
}

struct error *engine_merge_unnamed(struct engine *engine)
{
	vector_for_each(worker, &engine->workers)
		TRY(merge_worker(engine, *worker));
	return NULL;
}

struct error *engine_name_frames(const struct engine *engine, uint32_t first, unsigned jobs)
{
	if (engine->dictionary.frames.count == first)
		return NULL;
	return symbolize(engine->dictionary.frames.items + first, engine->dictionary.frames.count - first,
			 &engine->binaries, &engine->symbolize, jobs);
}

struct error *engine_merge_frames(struct engine *engine)
{
	uint32_t known = engine->dictionary.frames.count;

	TRY(engine_merge_unnamed(engine));
	return engine_name_frames(engine, known, engine->jobs);
}

struct error *engine_add_lines(struct engine *engine)
{
	if (engine->symbolize.detail >= DETAIL_LINES)
		return NULL;
	engine->symbolize.detail = DETAIL_LINES;
	return engine_name_frames(engine, 0, engine->jobs);
}

const struct metadata *engine_metadata(const struct engine *engine)
{
	return engine->metadata;
}

struct reader *engine_reader(const struct engine *engine)
{
	return engine->scanner.reader;
}

struct timeline *engine_timeline(const struct engine *engine)
{
	return engine->timeline;
}

const struct binaries *engine_binaries(const struct engine *engine)
{
	return &engine->binaries;
}

const struct filter *engine_filter(const struct engine *engine)
{
	return engine->filter;
}

const struct symbolize_options *engine_naming(const struct engine *engine)
{
	return &engine->symbolize;
}

struct notes *engine_notes(struct engine *engine)
{
	return &engine->notes;
}

const struct dictionary *engine_dictionary(const struct engine *engine)
{
	return &engine->dictionary;
}

unsigned engine_jobs(const struct engine *engine)
{
	return engine->jobs;
}

bool engine_records_itself(const struct engine *engine)
{
	return engine->records_itself;
}

const struct frame *engine_frame(const struct engine *engine, uint32_t id)
{
	return engine->dictionary.frames.items[id];
}

struct worker *engine_worker(const struct engine *engine, unsigned number)
{
	return engine->workers.items[number];
}

uint64_t engine_record_count(const struct engine *engine, uint32_t type)
{
	return engine->scanner.counts.by_type[type];
}

struct span engine_sampled_span(const struct engine *engine)
{
	return (struct span){ engine->scanner.counts.first_sample_time,
			      engine->scanner.counts.last_sample_time };
}

void engine_set_detail(struct engine *engine, enum frame_detail detail, bool inlines)
{
	/* A frame filter judges by files and inlined calls, and its frames cannot be named further. */
	engine->symbolize.detail = engine_filters_frames(engine) ? DETAIL_LINES : detail;
	engine->symbolize.inlines = inlines || engine_filters_frames(engine);
	engine->symbolize.only_managed = engine->filter->frames == FRAMES_MANAGED;
}
