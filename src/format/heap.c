#include "format/heap.h"

#include "format/chunk.h"
#include "format/encode.h"

enum {
	MAX_CHUNK_BLOCKS = 1024
};

bool heap_process_chunk_read(const struct record *record, struct heap_process *process)
{
	struct cursor fields;

	if (!chunk_read_kind(record, CHUNK_HEAP_PROCESS, HEAP_VERSION, &fields))
		return false;
	process->since = cursor_u64(&fields);
	process->pid = (int32_t)cursor_u32(&fields);
	process->parent_pid = (int32_t)cursor_u32(&fields);
	process->flags = cursor_u32(&fields);
	process->reserved = 0;
	return !fields.overrun;
}

bool heap_blocks_chunk_read(const struct record *record, struct cursor *blocks)
{
	return chunk_read_kind(record, CHUNK_HEAP_BLOCKS, HEAP_VERSION, blocks);
}

bool heap_blocks_chunk_next(struct cursor *blocks, struct heap_block *block)
{
	block->start = cursor_u64(blocks);
	block->end = cursor_u64(blocks);
	block->address = cursor_u64(blocks);
	block->size = cursor_u64(blocks);
	block->weight = cursor_u64(blocks);
	block->pid = (int32_t)cursor_u32(blocks);
	block->tid = (int32_t)cursor_u32(blocks);
	block->fate = cursor_u32(blocks);
	block->is_mapping = cursor_u32(blocks);
	return !blocks->overrun;
}

void heap_blocks_chunk_encode(struct buffer *out, const struct heap_block *blocks, size_t count)
{
	for (size_t done = 0; done < count; done += MAX_CHUNK_BLOCKS)
		encode_chunk(out, CHUNK_HEAP_BLOCKS, HEAP_VERSION, blocks + done,
			     min_u64(count - done, MAX_CHUNK_BLOCKS) * sizeof(*blocks));
}
