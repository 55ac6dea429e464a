#include "engine/block.h"

#include "base/file.h"
#include "base/search.h"

struct error *block_read(const struct block *block, uint8_t *bytes)
{
	size_t got;

	if (block->bytes) {
		memcpy(bytes, block->bytes, block->size);
		return NULL;
	}
	TRY(file_read_at(block->fd, block->file, bytes, block->size, block->offset, &got));
	if (got < block->size)
		return error_with_cure(
			error_at(block->file, block->offset + got, "the file shrank while it was being read"),
			"run the command again once nothing is writing to it");
	return NULL;
}

struct error *block_copy(const struct block *block, struct block **copy)
{
	struct block *made = *copy = malloc(sizeof(*made));

	TRY_ALLOC(made);
	*made = *block;
	memset(&made->steps, 0, sizeof(made->steps));
	if (!block->bytes)
		return NULL;
	made->bytes = malloc(block->size);
	TRY_ALLOC(made->bytes);
	return block_read(block, made->bytes);
}

void block_destroy(struct block *block)
{
	if (!block)
		return;
	free(block->bytes);
	vector_free(&block->steps);
	free(block);
}

size_t block_steps(const struct block *block, uint32_t record, const struct counter_step **steps)
{
	size_t first = search_boundary(i, 0, block->steps.count, block->steps.items[i].record < record);
	size_t end = first;

	while (end < block->steps.count && block->steps.items[end].record == record)
		end++;
	*steps = end > first ? &block->steps.items[first] : NULL;
	return end - first;
}
