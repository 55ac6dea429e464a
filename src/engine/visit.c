#include "engine/visit.h"

#include "base/prefetch.h"
#include "engine/internal.h"

enum {
	BLOCKS_PER_TURN = 16, /* for each thread */
	FETCHED_FROM = 1024,
	FETCHED_UNTIL = 1280
};

struct batch {
	const struct engine *engine;
	const struct visitor *visitors, *end;
	struct block *const *blocks;
	bool has_shortcut;
};

static struct error *show_heap_sample(const struct batch *batch, unsigned number,
				      const struct block_walk *walk)
{
	struct sample sample;

	for (const struct visitor *visitor = batch->visitors; visitor < batch->end; visitor++)
		if (visitor->heap_sample && sample_decode(&walk->record, walk->event, &sample))
			TRY(visitor->heap_sample(visitor->context, number, &sample));
	return NULL;
}

/* The copy of a block does not stay in the nearest caches, and each record leads only to the next. */
static inline void prefetch_records(const struct block_walk *walk)
{
	for (uint32_t at = walk->next + FETCHED_FROM; at < min_u64(walk->next + FETCHED_UNTIL, walk->end);
	     at += 64)
		prefetch(walk->bytes + at);
}

static struct error *visit_block(void *context, unsigned number, size_t index)
{
	const struct batch *batch = context;
	const struct engine *engine = batch->engine;
	const struct block *block = batch->blocks[index];
	struct worker *worker = engine->workers.items[number];
	struct sample sample;

	progress_step(engine->scanner.progress);
	if (!block->samples)
		return NULL;
	if (!block->bytes) {
		TRY_ALLOC(worker->block_bytes || (worker->block_bytes = malloc(BLOCK_SIZE)));
		TRY(block_read(block, worker->block_bytes));
	}

	struct block_walk walk = block_walk(block, block->bytes ? block->bytes : worker->block_bytes);

	for (walk.sample_number = block->first_sample; block_next(&walk, engine->metadata);) {
		prefetch_records(&walk);
		if (walk.record.type != PERF_RECORD_SAMPLE || !walk.event)
			continue;
		if (UNLIKELY(event_is_heap(walk.event)))
			TRY(show_heap_sample(batch, number, &walk));
		if (!engine_take_sample(engine, &worker->damage, &walk.record, walk.event, block,
					block_walk_offset(&walk), &sample))
			continue;
		if (UNLIKELY(engine->weighs_calls) && walk.event->meaning == SAMPLE_IS_CALL &&
		    !call_weights_apply(&engine->call_weights, block->position + block_walk_offset(&walk),
					&sample))
			continue;
		for (const struct visitor *visitor = batch->visitors; visitor < batch->end; visitor++)
			TRY(visitor->sample(visitor->context, number, &walk, &sample));
		walk.sample_number++;
		if (batch->has_shortcut)
			TRY(batch->visitors->next_samples(batch->visitors->context, number, &walk));
	}
	for (const struct visitor *visitor = batch->visitors; visitor < batch->end; visitor++)
		if (visitor->end_block)
			TRY(visitor->end_block(visitor->context, number));
	return NULL;
}

/*
 * The first blocks bring most of the frames, and the binaries that are slow to load. Other threads name
 * those, while the workers go on.
 */
struct early_naming {
	struct engine *engine;
	uint32_t first_frame;
	pthread_t thread;
	bool is_due, is_started;
	atomic_bool is_done;
	struct error *error;
};

static void *name_early(void *argument)
{
	struct early_naming *naming = argument;

	naming->error = engine_name_frames(naming->engine, naming->first_frame, naming->engine->jobs);
	naming->is_done = true;
	return NULL;
}

static struct error *start_naming(struct early_naming *naming)
{
	naming->is_due = false;
	naming->first_frame = naming->engine->dictionary.frames.count;
	TRY(engine_merge_unnamed(naming->engine));
	naming->is_started = !pthread_create(&naming->thread, NULL, name_early, naming);
	return naming->is_started
		       ? NULL
		       : engine_name_frames(naming->engine, naming->first_frame, naming->engine->jobs);
}

/* Those that name frames, or have the kernel print its symbols. All else waits for them in the end. */
static unsigned count_busy_threads(const struct early_naming *naming)
{
	return image_shared_is_reading(naming->engine->binaries.search.shared) +
	       (naming->is_started && !naming->is_done);
}

/* Goes in short turns for as long as a CPU is, or will be, left to another thread. */
static struct error *visit_in_turns(struct batch batch, size_t count, struct early_naming *naming)
{
	unsigned jobs = batch.engine->jobs;

	for (size_t done = 0, turn; done < count; done += turn, batch.blocks += turn) {
		if (naming->is_due && done && count_busy_threads(naming) + 1 < jobs)
			TRY(start_naming(naming));

		unsigned busy = count_busy_threads(naming);

		turn = min_u64(count - done,
			       busy || naming->is_due ? (size_t)BLOCKS_PER_TURN * (jobs - busy) : SIZE_MAX);
		TRY(parallel_for(jobs - busy, turn, visit_block, &batch));
	}
	return NULL;
}

static struct error *visit_all(struct engine *engine, struct batch batch, size_t count)
{
	/* The rest of a stream may still bring names, such as the kernel's symbols. */
	struct early_naming naming = { engine, .is_due = engine->jobs > 1 && engine->scanner.ended &&
							 batch.end == batch.visitors + 1 &&
							 batch.visitors->only_places };
	struct error *error = visit_in_turns(batch, count, &naming);

	if (naming.is_started)
		pthread_join(naming.thread, NULL);
	if (error)
		error_destroy(naming.error);
	return error ?: naming.error;
}

/* Takes the blocks that lie wholly within the horizon. The others wait for a later batch. */
struct error *engine_visit_blocks(struct engine *engine, const struct visitor *visitors, size_t count,
				  block_list *visited)
{
	struct scanner *scanner = &engine->scanner;
	size_t waiting = 0;
	bool has_shortcut = count == 1 && visitors->next_samples && !engine->clips && !engine->weighs_calls &&
			    !engine->filter->times.count && !engine->filter->numbers[FILTER_CPUS].count;

	for (size_t i = 0; i < count; i++)
		if (visitors[i].begin_batch)
			TRY(visitors[i].begin_batch(visitors[i].context));
	TRY_ALLOC(vector_reserve(visited, scanner->blocks.count));
	vector_for_each(block, &scanner->blocks) {
		if ((*block)->last_time > scanner->horizon) {
			scanner->blocks.items[waiting++] = *block;
			continue;
		}
		(*block)->first_sample = engine->visited_samples;
		engine->visited_samples += (*block)->samples;
		visited->items[visited->count++] = *block;
	}
	scanner->blocks.count = waiting;
	return visit_all(engine,
			 (struct batch){ engine, visitors, visitors + count, visited->items, has_shortcut },
			 visited->count);
}

struct error *engine_visit_batch(struct engine *engine, const struct visitor *visitors, size_t count)
{
	CLEANUP(vector_cleanup) block_list visited = { 0 };
	struct error *error = engine_visit_blocks(engine, visitors, count, &visited);

	vector_for_each(block, &visited)
		block_destroy(*block);
	return error;
}

void engine_announce_visit(struct engine *engine)
{
	if (engine->scanner.ended)
		progress_begin(engine->scanner.progress, "adding up samples", engine->scanner.blocks.count);
	else
		scanner_announce(&engine->scanner);
}

struct error *engine_end_visit(struct engine *engine, const struct visitor *visitors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (visitors[i].end_samples)
			TRY(visitors[i].end_samples(visitors[i].context));
	return engine_merge_frames(engine);
}

struct error *engine_visit(struct engine *engine, const struct visitor *visitors, size_t count)
{
	CLEANUP(progress_end) struct progress *progress = engine->scanner.progress;

	engine_announce_visit(engine);
	TRY(engine_visit_batch(engine, visitors, count));
	while (!engine->scanner.ended) {
		TRY(engine_next_batch(engine));
		TRY(engine_visit_batch(engine, visitors, count));
	}
	progress_begin(progress, "naming functions", 0);
	return engine_end_visit(engine, visitors, count);
}

void engine_stop_placing(struct engine *engine)
{
	id_table_free(&engine->frame_index);
	vector_for_each(worker, &engine->workers)
		interner_free(&(*worker)->keys);
}
