#include "record/unwinding/pool.h"

#include "base/parallel.h"
#include "engine/live.h"
#include "image/cache_place.h"

enum {
	/* Less work than this is done sooner than another thread would have warmed its caches. */
	QUEUE_CHUNKS_PER_THREAD = 64
};

struct pool_worker {
	struct worker *worker;
	uint64_t addresses[STACK_MAX_DEPTH];
	uint32_t frames[STACK_MAX_DEPTH];
};

struct unwind_pool {
	struct metadata *metadata;
	const unwind_plans *plans;
	struct notes notes; /* dropped, since whoever reads the recording is told the same */
	struct timeline *timeline;
	char *cache; /* or NULL; it has the binaries that are gone */
	struct binaries binaries;
	struct deferred deferred; /* stays empty: the recorder never lets the kernel defer */
	struct live live;
	uint64_t latest_time;
	unsigned max_workers;
	VECTOR(struct pool_worker *) workers;
	VECTOR(struct queue_chunk *) chunks; /* being unwound */
};

struct error *unwind_pool_create(struct metadata *metadata, const unwind_plans *plans, bool is_for_window,
				 struct unwind_pool **pool)
{
	struct unwind_pool *made = calloc(1, sizeof(*made));

	*pool = made;
	TRY_ALLOC(made);
	made->metadata = metadata;
	made->plans = plans;
	made->max_workers = parallel_default_jobs();
	TRY(cache_place(getenv, false, &made->cache));
	made->binaries.search.cache = made->cache;
	TRY(timeline_create(metadata, NULL, &made->notes, &made->timeline));
	if (is_for_window)
		timeline_keep_code_in_memory(made->timeline);
	else
		timeline_read_dumps_ahead(made->timeline);
	return NULL;
}

void unwind_pool_destroy(struct unwind_pool *pool)
{
	if (!pool)
		return;
	vector_for_each(member, &pool->workers) {
		worker_destroy((*member)->worker);
		free(*member);
	}
	vector_free(&pool->workers);
	vector_free(&pool->chunks);
	live_free(&pool->live);
	binaries_free(&pool->binaries);
	free(pool->cache);
	timeline_destroy(pool->timeline);
	notes_free(&pool->notes);
	free(pool);
}

static struct error *scan_record(struct unwind_pool *pool, const struct record *record)
{
	uint64_t time = pool->latest_time;
	struct mmap_record mmap;

	record_time(record, metadata_event_of(pool->metadata, record), &time);
	pool->latest_time = max_u64(pool->latest_time, time);
	if (record->type == PERF_RECORD_SAMPLE)
		return NULL;
	if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap))
		TRY(live_note_mapping(&pool->live, &mmap, time));
	TRY(metadata_add_record(pool->metadata, record, &pool->notes));
	return timeline_queue(pool->timeline, record, time);
}

struct error *unwind_pool_scan(struct unwind_pool *pool, const struct queue_chunk *first)
{
	for (const struct queue_chunk *chunk = first; chunk; chunk = chunk->next)
		for (struct record record = { 0 }; records_next(chunk->bytes, chunk->size, &record);)
			TRY(scan_record(pool, &record));
	return NULL;
}

uint64_t unwind_pool_latest_time(const struct unwind_pool *pool)
{
	return pool->latest_time;
}

static struct error *add_worker(struct unwind_pool *pool)
{
	TRY_ALLOC(vector_reserve(&pool->workers, pool->workers.count + 1));

	struct pool_worker *member = malloc(sizeof(*member));

	TRY_ALLOC(member);
	pool->workers.items[pool->workers.count++] = member;
	member->worker = worker_create();
	TRY_ALLOC(member->worker);
	member->worker->metadata = pool->metadata;
	member->worker->timeline = pool->timeline;
	member->worker->deferred = &pool->deferred;
	member->worker->binaries = &pool->binaries;
	member->worker->live = &pool->live;
	return NULL;
}

static struct error *unwind_chunk(void *context, unsigned number, size_t index)
{
	const struct unwind_pool *pool = context;
	struct pool_worker *member = pool->workers.items[number];
	struct queue_chunk *chunk = pool->chunks.items[index];
	struct stack stack = { member->addresses, member->frames, .keeps_dispatch = true };
	struct sample sample;

	chunk->unwound.size = 0;
	for (struct record record = { 0 }; records_next(chunk->bytes, chunk->size, &record);) {
		const struct event *event =
			record.type == PERF_RECORD_SAMPLE ? metadata_event_of(pool->metadata, &record) : NULL;
		const struct unwind_plan *plan = event ? &pool->plans->items[event->index] : NULL;

		if (!plan || !plan->is_unwound)
			buffer_append(&chunk->unwound, record.bytes, record.size);
		else if (sample_decode(&record, event, &sample))
			TRY(unwind_sample_store(&chunk->unwound, &record, &sample, plan, member->worker,
						&stack));
	}
	TRY_ALLOC(!chunk->unwound.failed);
	return NULL;
}

struct error *unwind_pool_run(struct unwind_pool *pool, struct queue_chunk *first, uint64_t horizon)
{
	bool changed;

	TRY(timeline_advance(pool->timeline, horizon, true, &changed));
	if (changed)
		vector_for_each(member, &pool->workers)
			worker_forget_places((*member)->worker);
	TRY(binaries_reserve(&pool->binaries, timeline_object_count(pool->timeline)));
	pool->chunks.count = 0;
	for (struct queue_chunk *chunk = first; chunk; chunk = chunk->next)
		TRY_ALLOC(vector_push(&pool->chunks, chunk));

	unsigned jobs = min_u64(pool->max_workers, 1 + pool->chunks.count / QUEUE_CHUNKS_PER_THREAD);

	while (pool->workers.count < jobs)
		TRY(add_worker(pool));
	return parallel_for(jobs, pool->chunks.count, unwind_chunk, pool);
}
