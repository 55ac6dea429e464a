#include "engine/sequence.h"

#include "base/prefetch.h"
#include "engine/internal.h"
#include "engine/managed_frames.h"
#include "engine/merger.h"
#include "engine/short_stacks.h"
#include "engine/stack.h"

enum {
	SLICE_ITEMS = 128,
	WINDOW_SLICES = 32,
	WINDOW_BYTES = 8 << 20
};

#define FETCH_AHEAD ((size_t)4) /* items */

/*
 * The items that one worker resolves in one go. For each sample `places` holds the sampled address, the data
 * address, the branches and the stack, in that order and as far as they are wanted.
 */
struct slice {
	struct worker *worker;
	VECTOR(struct located) places;
	uint32_t ends[SLICE_ITEMS]; /* of each item's places */
};

struct scratch {
	uint64_t addresses[STACK_MAX_DEPTH];
	uint32_t frames[STACK_MAX_DEPTH];
};

struct sequence {
	struct engine *engine;
	struct sequence_options options;
	struct {
		bool stacks;
		uint32_t max_depth;
		located_vector places; /* of the window's items in turn */
	} kept; /* what is wanted of the frame filter, for which `options` then ask for whole stacks */
	struct merger merger;
	uint64_t horizon; /* up to which the merger has every record */
	struct scratch *scratch; /* by worker */
	struct slice slices[WINDOW_SLICES];
	size_t count;
	struct item items[WINDOW_SLICES * SLICE_ITEMS]; /* one that is left out has no `block` */
};

/* Whoever wants records in order wants them as they come, too. */
#define JIT_TIMEOUT 10000000000ULL

static struct error *take_copies(struct sequence *sequence)
{
	struct engine *engine = sequence->engine;
	CLEANUP(vector_cleanup) block_list copies = { 0 };
	struct error *error = NULL;

	engine->scanner.reads_all = true;
	while (!engine->scanner.ended)
		TRY(engine_next_batch(engine));
	sequence->horizon = engine->scanner.horizon;
	TRY_ALLOC(vector_resize(&copies, engine->scanner.blocks.count));
	for (size_t i = 0; i < copies.count && !error; i++)
		error = block_copy(engine->scanner.blocks.items[i], &copies.items[i]);
	error = error ? error : merger_take_blocks(&sequence->merger, &copies);
	vector_for_each(block, &copies)
		block_destroy(*block);
	return error;
}

/* With visitors, the merger gets only the blocks that they have seen, and waits for the others. */
static struct error *take_blocks(struct sequence *sequence)
{
	const struct sequence_options *options = &sequence->options;
	struct engine *engine = sequence->engine;
	CLEANUP(vector_cleanup) block_list visited = { 0 };

	sequence->horizon = engine->scanner.horizon;
	if (!options->visitor_count)
		return merger_take_blocks(&sequence->merger, &engine->scanner.blocks);

	struct error *error =
		engine_visit_blocks(engine, options->visitors, options->visitor_count, &visited);

	error = error ? error : merger_take_blocks(&sequence->merger, &visited);
	vector_for_each(block, &visited)
		block_destroy(*block);
	vector_for_each(block, &engine->scanner.blocks)
		sequence->horizon = min_u64(sequence->horizon, max_u64((*block)->first_time, 1) - 1);
	if (!error && engine->scanner.ended)
		error = engine_end_visit(engine, options->visitors, options->visitor_count);
	if (error || engine->scanner.ended)
		progress_end(&engine->scanner.progress);
	return error;
}

struct error *sequence_create(struct engine *engine, const struct sequence_options *options,
			      struct sequence **sequence)
{
	struct sequence *made = calloc(1, sizeof(*made));

	*sequence = made;
	TRY_ALLOC(made);
	made->engine = engine;
	made->options = *options;
	made->options.filters_frames &= engine_filters_frames(engine);
	if (made->options.filters_frames) {
		made->kept.stacks = options->stacks;
		made->kept.max_depth = options->max_depth;
		made->options.stacks = true;
		made->options.max_depth = 0;
	}
	if (options->visitor_count)
		engine_announce_visit(engine);
	else if (!engine->scanner.jit_timeout && !options->is_preview)
		engine->scanner.jit_timeout = JIT_TIMEOUT;
	made->merger.metadata = engine->metadata;
	made->scratch = calloc(engine->jobs, sizeof(*made->scratch));
	TRY_ALLOC(made->scratch);
	return options->is_preview ? take_copies(made) : take_blocks(made);
}

void sequence_destroy(struct sequence *sequence)
{
	if (!sequence)
		return;
	for (size_t i = 0; i < WINDOW_SLICES; i++)
		vector_free(&sequence->slices[i].places);
	vector_free(&sequence->kept.places);
	merger_free(&sequence->merger);
	free(sequence->scratch);
	free(sequence);
}

/* Takes the next records up to the horizon. Sets `*exhausted` if there were none at all. */
static struct error *gather(struct sequence *sequence, bool *exhausted)
{
	const struct engine *engine = sequence->engine;
	struct block_walk walk;
	size_t bytes = 0;

	merger_release(&sequence->merger);
	for (sequence->count = 0; sequence->count < ARRAY_SIZE(sequence->items) && bytes < WINDOW_BYTES;
	     bytes += walk.record.size) {
		TRY(merger_next(&sequence->merger, sequence->horizon, &walk));
		if (!walk.block)
			break;
		if (walk.record.type == PERF_RECORD_SAMPLE ? walk.event != NULL
							   : sequence->options.all_records)
			sequence->items[sequence->count++] =
				(struct item){ walk.record,
					       walk.event,
					       walk.block,
					       block_walk_offset(&walk),
					       walk.has_time,
					       walk.time,
					       block_walk_moment(&walk, engine->metadata) };
	}
	*exhausted = !bytes;
	return NULL;
}

static bool wants_data(const struct sequence *sequence, const struct item *item)
{
	return sequence->options.data && event_samples(item->event, PERF_SAMPLE_ADDR);
}

static struct error *place_sample(struct sequence *sequence, struct slice *slice, struct stack stack,
				  struct item *item)
{
	const struct sequence_options *options = &sequence->options;
	struct worker *worker = slice->worker;
	struct damage counted_already = { 0 };
	struct sample sample;

	if (options->is_preview
		    ? !sample_decode(&item->record, item->event, &sample)
		    : !engine_take_sample(sequence->engine,
					  options->visitor_count ? &counted_already : &worker->damage,
					  &item->record, item->event, item->block, item->offset, &sample)) {
		item->block = NULL;
		return NULL;
	}
	if (!options->is_preview && engine_clips(sequence->engine, item->event)) {
		/* Whoever takes the item decodes it again, from the merger's own copy. */
		wait_store((uint8_t *)item->record.bytes, &sample);
		item->time = sample.time;
	}

	const struct task_state *task = worker_task(worker, sample.pid, sample.tid, item->moment);
	struct viewpoint from = worker_viewpoint(worker, task, sample.mode, item->moment);
	size_t branch_ends = options->branches ? 2 * sample_branch_count(&sample) : 0;

	if (!options->is_preview &&
	    !filter_admits_task(sequence->engine->filter, sample.pid, sample.tid, task->comm)) {
		item->block = NULL;
		return NULL;
	}
	if (options->stacks)
		TRY(stack_build(worker, &sample, task, item->moment, &stack));
	item->comm = task->comm;
	item->space = task->space;
	item->depth = options->max_depth ? min_u64(stack.depth, options->max_depth) : stack.depth;
	item->stack_end = stack.end;
	TRY_ALLOC(vector_reserve(&slice->places, slice->places.count + 2 + branch_ends + item->depth));

	struct located *place = slice->places.items + slice->places.count;

	*place++ = (struct located){ sample.ip, .number = worker_place_sampled(worker, &from, &sample) };
	for (size_t i = !wants_data(sequence, item); i <= branch_ends; i++) {
		uint64_t address =
			i ? words_get(sample.branches, (i - 1) / 2 * 3 + (i - 1) % 2) : sample.addr;

		*place++ = (struct located){ address,
					     .number = worker_place_in_any_mode(worker, task, item->moment,
										RUNTIME_ADDRESS(address)) };
	}
	for (size_t i = 0; i < item->depth; i++)
		*place++ = (struct located){ stack.addresses[i], .number = stack.frames[i] };
	slice->places.count = place - slice->places.items;
	return NULL;
}

static size_t slice_size(const struct sequence *sequence, size_t index)
{
	return min_u64(SLICE_ITEMS, sequence->count - index * SLICE_ITEMS);
}

/* Fetches the record of a far item, and by that of a nearer one its place. `item` is placed. */
static inline void prefetch_items(struct worker *worker, const struct item *item, size_t items_left)
{
	if (items_left > 2 * FETCH_AHEAD)
		prefetch_start(item[2 * FETCH_AHEAD].record.bytes, item[2 * FETCH_AHEAD].record.size);
	if (items_left > FETCH_AHEAD)
		stack_prefetch(worker, item->space, item->event, item[FETCH_AHEAD].record.bytes,
			       item[FETCH_AHEAD].record.size);
}

static struct error *place_slice(void *context, unsigned worker, size_t index)
{
	struct sequence *sequence = context;
	struct slice *slice = &sequence->slices[index];
	struct stack stack = { sequence->scratch[worker].addresses, sequence->scratch[worker].frames };

	slice->worker = sequence->engine->workers.items[worker];
	slice->places.count = 0;
	for (size_t i = 0; i < slice_size(sequence, index); i++) {
		struct item *item = &sequence->items[index * SLICE_ITEMS + i];

		if (item->record.type == PERF_RECORD_SAMPLE) {
			TRY(place_sample(sequence, slice, stack, item));
			prefetch_items(slice->worker, item, slice_size(sequence, index) - i);
		}
		slice->ends[i] = slice->places.count;
	}
	return NULL;
}

/*
 * Once the frames are merged and named: turns the worker's numbers into frames, and points the items at them.
 */
static struct error *link_slice(void *context, unsigned worker, size_t index)
{
	struct sequence *sequence = context;
	struct slice *slice = &sequence->slices[index];
	const struct filter *filter = sequence->engine->filter;
	bool filters_code = !sequence->options.filters_frames && !sequence->options.is_preview &&
			    (interner_count(&filter->names[FILTER_OBJECTS]) ||
			     interner_count(&filter->names[FILTER_SYMBOLS]));

	(void)worker;
	vector_for_each(place, &slice->places)
		place->frame = slice->worker->frames.items[place->number];
	for (size_t i = 0, start = 0; i < slice_size(sequence, index); start = slice->ends[i++]) {
		struct item *item = &sequence->items[index * SLICE_ITEMS + i];

		if (start == slice->ends[i] || !slice->places.items)
			continue;

		const struct located *place = &slice->places.items[start];

		item->frame = place++->frame;
		item->data_frame = wants_data(sequence, item) ? place++->frame : NULL;
		item->branches = sequence->options.branches ? place : NULL;
		item->stack = slice->places.items + slice->ends[i] - item->depth;
		if (filters_code && !filter_admits_frame(filter, item->frame, frame_symbol(item->frame)))
			item->block = NULL;
	}
	return NULL;
}

static struct error *each_slice(struct sequence *sequence, parallel_task *task)
{
	size_t slices = (sequence->count + SLICE_ITEMS - 1) / SLICE_ITEMS;

	return sequence->options.pool ? thread_pool_run(sequence->options.pool, slices, task, sequence)
				      : parallel_for(sequence->engine->jobs, slices, task, sequence);
}

static struct error *resolve(struct sequence *sequence)
{
	struct engine *engine = sequence->engine;
	size_t kept = 0;

	TRY(each_slice(sequence, place_slice));
	TRY(engine_merge_frames(engine));
	TRY(each_slice(sequence, link_slice));
	for (size_t i = 0; i < sequence->count; i++) {
		const struct item *item = &sequence->items[i];

		if (sequence->count - i > 4 * FETCH_AHEAD && item[4 * FETCH_AHEAD].frame)
			prefetch_start(item[4 * FETCH_AHEAD].frame, sizeof(struct frame));
		if (!item->block)
			continue;
		if (item->frame && !sequence->options.visitor_count && !sequence->options.is_preview) {
			engine->dictionary.frames.items[item->frame->id]->samples++;

			enum unwind_end end = short_stacks_reason(item->event, item->stack_end);

			engine->dictionary.stack_ends[end]++;
			if (end && item->depth && item->depth != sequence->options.max_depth)
				TRY(short_stacks_count(
					engine, item->stack_end, item->stack[item->depth - 1].frame,
					item->depth > 1 ? item->stack[item->depth - 2].frame : NULL, 1));
		}
		if (kept++ != i)
			sequence->items[kept - 1] = *item;
	}
	sequence->count = kept;
	return NULL;
}

/* Leaves the item's places at the end of `kept.places`, and their number in its depth. */
static struct error *filter_item(struct sequence *sequence, struct item *item)
{
	located_vector *places = &sequence->kept.places;
	struct frame **frames;
	struct located sampled = { .frame = item->frame };
	size_t start = places->count;

	TRY(frame_filter_stack(sequence->engine, item->depth ? item->stack : &sampled,
			       max_u64(item->depth, 1), item->comm, places));
	item->frame = places->items[start].frame;
	frames = sequence->engine->dictionary.frames.items;
	if (!frame_is_stand_in(item->frame)) {
		frames[sampled.frame->id]->samples--;
		frames[item->frame->id]->samples++;
	}
	item->depth = sequence->kept.stacks && item->depth
			      ? min_u64(places->count - start, sequence->kept.max_depth ?: UINT32_MAX)
			      : 0;
	if (!filter_admits_frame(sequence->engine->filter, item->frame, frame_symbol(item->frame))) {
		frames[(frame_is_stand_in(item->frame) ? sampled.frame : item->frame)->id]->samples--;
		item->block = NULL;
		item->depth = 0;
	}
	places->count = start + item->depth;
	return NULL;
}

static struct error *filter_frames(struct sequence *sequence)
{
	size_t kept = 0, start = 0;

	sequence->kept.places.count = 0;
	for (struct item *item = sequence->items; item < sequence->items + sequence->count; item++) {
		if (item->frame)
			TRY(filter_item(sequence, item));
		if (item->block)
			sequence->items[kept++] = *item;
	}
	sequence->count = kept;
	for (struct item *item = sequence->items; item < sequence->items + kept; start += item++->depth)
		item->stack = item->depth ? sequence->kept.places.items + start : NULL;
	return NULL;
}

struct error *sequence_next(struct sequence *sequence, struct window *window)
{
	struct engine *engine = sequence->engine;
	bool exhausted;

	*window = (struct window){ sequence->items, 0 };
	do {
		TRY(gather(sequence, &exhausted));
		if (!exhausted) {
			TRY(resolve(sequence));
			TRY(sequence->options.filters_frames ? filter_frames(sequence) : NULL);
		} else if (engine->scanner.ended) {
			return NULL;
		} else {
			TRY(engine_next_batch(engine));
			TRY(take_blocks(sequence));
		}
	} while (!sequence->count);
	window->count = sequence->count;
	return NULL;
}
