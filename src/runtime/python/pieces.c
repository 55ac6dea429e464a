#include "runtime/python/pieces.h"

void python_fetch_pieces(struct runtime_walk *walk, struct python_piece *pieces, size_t count)
{
	struct buffer *bytes = &walk->scratch[PYTHON_SCRATCH_PIECES];
	struct remote_range ranges[PYTHON_MAX_PIECES];
	size_t start = bytes->size;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct remote_range){ pieces[i].address, pieces[i].size };
	memory_append_ranges(&walk->memory, ranges, count, bytes);
	for (size_t i = 0; i < count; i++) {
		pieces[i].start = start;
		pieces[i].size = min_u64(pieces[i].size, bytes->size - start);
		start += pieces[i].size;
	}
}

const uint8_t *python_piece_bytes(struct runtime_walk *walk, const struct python_piece *piece,
				  uint64_t offset, size_t size)
{
	struct buffer *extra = &walk->scratch[PYTHON_SCRATCH_EXTRA];

	if (!size)
		return (const uint8_t *)"";
	if (offset <= piece->size && size <= piece->size - offset)
		return (const uint8_t *)walk->scratch[PYTHON_SCRATCH_PIECES].bytes + piece->start + offset;
	extra->size = 0;
	return memory_append(&walk->memory, piece->address + offset, size, extra)
		       ? (const uint8_t *)extra->bytes
		       : NULL;
}
