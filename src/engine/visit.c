#include "engine/visit.h"

#include "engine/internal.h"

enum {
	BLOCKS_PER_TURN = 16 /* for each thread */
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

/* The kernel prints its symbols on one CPU, and all else waits for them. So that CPU is left to it. */
static struct error *visit_all(struct batch batch, size_t count)
{
	unsigned jobs = batch.engine->jobs;

	while (count && image_shared_is_reading(batch.engine->binaries.search.shared)) {
		size_t turn = min_u64(count, (size_t)BLOCKS_PER_TURN * (jobs - 1));

		TRY(parallel_for(jobs - 1, turn, visit_block, &batch));
		batch.blocks += turn;
		count -= turn;
	}
	return parallel_for(jobs, count, visit_block, &batch);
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
	return visit_all((struct batch){ engine, visitors, visitors + count, visited->items, has_shortcut },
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
