#include "timeline/heap.h"

#include "base/sort.h"

enum {
	MAX_ANCESTORS = 64
};

struct pivot_key {
	uint64_t pivot;
	int64_t pid;
};

struct error *heap_blocks_take(struct heap_blocks *blocks, const struct record *record)
{
	struct heap_process process;
	struct cursor items;

	if (heap_process_chunk_read(record, &process))
		TRY_ALLOC(vector_push(&blocks->processes, process));
	if (!heap_blocks_chunk_read(record, &items))
		return NULL;
	for (struct heap_block block; heap_blocks_chunk_next(&items, &block);) {
		struct heap_index *index = block.fate == HEAP_DISOWNED ? &blocks->disowned : &blocks->own;

		if (block.fate <= HEAP_DISOWNED && block.start <= block.end && block.address &&
		    block.address + block.size > block.address)
			TRY_ALLOC(index->list.count < NO_ID && vector_push(&index->list, block));
	}
	return NULL;
}

/* The first bit in which the address before the block and its last one differ is the pivot's lowest. */
static uint64_t pivot_of(const struct heap_block *block)
{
	uint64_t last = block->address + block->size - 1;

	return last & UINT64_MAX << (63 - __builtin_clzll((block->address - 1) ^ last));
}

static struct error *fill_index(struct heap_index *index)
{
	TRY_ALLOC(vector_sort_by_key(&index->list));
	vector_for_each(block, &index->list) {
		struct pivot_key key = { pivot_of(block), block->pid };
		u32_vector *filed = map_put(&index->by_pivot, &key);

		TRY_ALLOC(filed && vector_push(filed, block - index->list.items));
		index->largest = max_u64(index->largest, block->size);
	}
	return NULL;
}

struct error *heap_blocks_index(struct heap_blocks *blocks)
{
	TRY_ALLOC(vector_sort_by_key(&blocks->processes));
	vector_for_each(process, &blocks->processes) {
		u32_vector *filed = map_put(&blocks->by_pid, &process->pid);

		TRY_ALLOC(filed && vector_push(filed, process - blocks->processes.items));
	}
	TRY(fill_index(&blocks->own));
	return fill_index(&blocks->disowned);
}

static const struct heap_block *find_at_pivot(const struct heap_index *index, struct pivot_key key,
					      uint64_t time, uint64_t address)
{
	const u32_vector *filed = map_get(&index->by_pivot, &key);
	const struct heap_block *list = index->list.items;
	size_t begun = filed ? search_boundary(i, 0, filed->count, list[filed->items[i]].start <= time) : 0;
	const struct heap_block *block = begun ? &list[filed->items[begun - 1]] : NULL;

	return block && time <= block->end && address - block->address < block->size ? block : NULL;
}

static const struct heap_block *find_in(const struct heap_index *index, int32_t pid, uint64_t time,
					uint64_t address)
{
	const struct heap_block *block = NULL;

	for (uint64_t at = address; !block && at && address - at < index->largest; at &= at - 1)
		block = find_at_pivot(index, (struct pivot_key){ at, pid }, time, address);
	for (uint64_t at = address + 1; !block && at && at - address < index->largest; at += at & -at)
		block = find_at_pivot(index, (struct pivot_key){ at, pid }, time, address);
	return block;
}

static const struct heap_process *process_at(const struct heap_blocks *blocks, int32_t pid, uint64_t time)
{
	const u32_vector *filed = map_get(&blocks->by_pid, &pid);
	const struct heap_process *list = blocks->processes.items;
	size_t begun = filed ? search_boundary(i, 0, filed->count, list[filed->items[i]].since <= time) : 0;

	return begun ? &list[filed->items[begun - 1]] : NULL;
}

const struct heap_block *heap_blocks_find(const struct heap_blocks *blocks, int32_t pid, uint64_t time,
					  uint64_t address)
{
	for (int step = 0; step < MAX_ANCESTORS; step++) {
		const struct heap_block *block = find_in(&blocks->own, pid, time, address);
		const struct heap_process *process = block ? NULL : process_at(blocks, pid, time);

		if (!process || !process->parent_pid)
			return block;

		const struct heap_block *freed = find_in(&blocks->disowned, pid, time, address);

		if (freed && freed->start >= process->since)
			return NULL;
		pid = process->parent_pid;
		time = process->since;
	}
	return NULL;
}

static void free_index(struct heap_index *index)
{
	vector_for_each(filed, &index->by_pivot.values)
		vector_free(filed);
	map_free(&index->by_pivot);
	vector_free(&index->list);
}

void heap_blocks_free(struct heap_blocks *blocks)
{
	free_index(&blocks->own);
	free_index(&blocks->disowned);
	vector_for_each(filed, &blocks->by_pid.values)
		vector_free(filed);
	map_free(&blocks->by_pid);
	vector_free(&blocks->processes);
}
