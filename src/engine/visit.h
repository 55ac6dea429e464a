/* The parallel driver: workers take blocks in any order, and show each sample to every visitor. */
#pragma once

#include "engine/block.h"
#include "engine/engine.h"

/* `worker` is the number of the calling thread, for engine_worker(). All but `sample` may be NULL. */
struct visitor {
	void *context;
	struct error *(*sample)(void *context, unsigned worker, const struct block_walk *walk,
				const struct sample *sample);
	/* Until this is called, what the block's samples point to stays valid. */
	struct error *(*end_block)(void *context, unsigned worker);
	/* After the last sample. The workers may still place frames, which are then named. */
	struct error *(*end_samples)(void *context);
	/* Before the workers take more blocks. A stream may have described more of itself since the last
	 * time. */
	struct error *(*begin_batch)(void *context);
	/* Gets each sample of --heap whatever the filter says, since a block outlives its allocation. */
	struct error *(*heap_sample)(void *context, unsigned worker, const struct sample *sample);
	/*
	 * A shortcut for a lone visitor, where nothing is filtered. It takes as many of the next samples as
	 * it likes, without a call for each, and moves on the walk's `next`, `time` and `sample_number`.
	 */
	struct error *(*next_samples)(void *context, unsigned worker, struct block_walk *walk);
	/* Its samples need neither binaries nor named frames, so frames can be named meanwhile. */
	bool only_places;
};

/* Runs the engine to the end of the recording, and names the frames. */
MUST_USE struct error *engine_visit(struct engine *engine, const struct visitor *visitors, size_t count);

/* The two steps of engine_visit(), for a caller that reads the batches itself. Each may be repeated. */
MUST_USE struct error *engine_visit_batch(struct engine *engine, const struct visitor *visitors,
					  size_t count);
MUST_USE struct error *engine_end_visit(struct engine *engine, const struct visitor *visitors, size_t count);

/* After the last visit: frees the tables by which addresses are placed. The frames stay. */
void engine_stop_placing(struct engine *engine);
