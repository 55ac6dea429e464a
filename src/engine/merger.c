#include "engine/merger.h"

struct loaded_block {
	struct block *block; /* with its bytes in memory */
	size_t open_runs;
};

struct run {
	struct block_walk walk; /* stands at the run's next record */
	struct loaded_block *owner;
};

static bool comes_before(const struct run *a, const struct run *b)
{
	if (a->walk.time != b->walk.time)
		return a->walk.time < b->walk.time;
	return a->walk.block->position + a->walk.next < b->walk.block->position + b->walk.next;
}

static void swap_runs(struct run *a, struct run *b)
{
	struct run held = *a;

	*a = *b;
	*b = held;
}

static struct error *push_run(struct merger *merger, struct run run)
{
	TRY_ALLOC(vector_push(&merger->heap, run));
	run.owner->open_runs++;

	struct run *heap = merger->heap.items;

	for (size_t at = merger->heap.count - 1; at && comes_before(&heap[at], &heap[(at - 1) / 2]);
	     at = (at - 1) / 2)
		swap_runs(&heap[at], &heap[(at - 1) / 2]);
	return NULL;
}

static void sink_top(struct merger *merger)
{
	struct run *heap = merger->heap.items;

	for (size_t at = 0, child; (child = 2 * at + 1) < merger->heap.count; at = child) {
		child += child + 1 < merger->heap.count && comes_before(&heap[child + 1], &heap[child]);
		if (!comes_before(&heap[child], &heap[at]))
			break;
		swap_runs(&heap[child], &heap[at]);
	}
}

static struct error *cut_into_runs(struct merger *merger, struct loaded_block *loaded)
{
	struct block_walk walk = block_walk(loaded->block, loaded->block->bytes);

	if (!block_next(&walk, merger->metadata))
		return NULL;
	for (struct run run = { walk, loaded };;) {
		uint64_t time = walk.time;
		uint32_t end = walk.next;
		bool more = block_next(&walk, merger->metadata);

		if (more && walk.time >= time)
			continue;
		run.walk.end = end;
		TRY(push_run(merger, run));
		if (!more)
			return NULL;
		run.walk = walk;
	}
}

static struct error *load_earliest(struct merger *merger)
{
	struct block *block = *vector_last(&merger->waiting);

	if (!block->bytes) {
		CLEANUP(free_pointer) uint8_t *bytes = malloc(block->size);

		TRY_ALLOC(bytes);
		TRY(block_read(block, bytes));
		block->bytes = bytes;
		bytes = NULL;
	}
	TRY_ALLOC(vector_reserve(&merger->loaded, merger->loaded.count + 1));

	struct loaded_block *loaded = calloc(1, sizeof(*loaded));

	TRY_ALLOC(loaded);
	loaded->block = block;
	merger->loaded.items[merger->loaded.count++] = loaded;
	merger->waiting.count--;
	return cut_into_runs(merger, loaded);
}

static int latest_first(const void *left, const void *right)
{
	return COMPARE((*(struct block *const *)right)->first_time,
		       (*(struct block *const *)left)->first_time);
}

struct error *merger_take_blocks(struct merger *merger, block_list *blocks)
{
	TRY_ALLOC(vector_reserve(&merger->waiting, merger->waiting.count + blocks->count));
	vector_for_each(block, blocks)
		merger->waiting.items[merger->waiting.count++] = *block;
	blocks->count = 0;
	vector_sort(&merger->waiting, latest_first);
	return NULL;
}

struct error *merger_next(struct merger *merger, uint64_t horizon, struct block_walk *walk)
{
	while (merger->waiting.count &&
	       (*vector_last(&merger->waiting))->first_time <=
		       min_u64(horizon, merger->heap.count ? merger->heap.items[0].walk.time : horizon))
		TRY(load_earliest(merger));
	if (!merger->heap.count || merger->heap.items[0].walk.time > horizon) {
		walk->block = NULL;
		return NULL;
	}

	struct run *top = &merger->heap.items[0];

	*walk = top->walk;
	if (!block_next(&top->walk, merger->metadata)) {
		top->owner->open_runs--;
		*top = merger->heap.items[--merger->heap.count];
	}
	sink_top(merger);
	return NULL;
}

void merger_release(struct merger *merger)
{
	size_t kept = 0;

	vector_for_each(loaded, &merger->loaded) {
		if ((*loaded)->open_runs) {
			merger->loaded.items[kept++] = *loaded;
		} else {
			block_destroy((*loaded)->block);
			free(*loaded);
		}
	}
	merger->loaded.count = kept;
}

void merger_free(struct merger *merger)
{
	vector_for_each(loaded, &merger->loaded)
		(*loaded)->open_runs = 0;
	merger_release(merger);
	vector_for_each(block, &merger->waiting)
		block_destroy(*block);
	vector_free(&merger->waiting);
	vector_free(&merger->heap);
	vector_free(&merger->loaded);
}
