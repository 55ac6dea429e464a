/*
 * Small objects that are read in one system call, past the cache of blocks: copying a block for each of them
 * would cost several times as much. A piece's size may be a guess, and what it lacks is read when it is
 * needed.
 */
#pragma once

#include "runtime/walk.h"

enum {
	PYTHON_MAX_PIECES = 192
};

/* How the walker uses the walk's scratch buffers. */
enum {
	PYTHON_SCRATCH_FRAMES,
	PYTHON_SCRATCH_PIECES,
	PYTHON_SCRATCH_EXTRA, /* it lasts until the next python_piece_bytes() */
	PYTHON_SCRATCH_KEY
};

struct python_piece {
	uint64_t address, size;
	size_t start; /* in PYTHON_SCRATCH_PIECES */
};

/* Appends to PYTHON_SCRATCH_PIECES. Sets each piece's `start`, and cuts its `size` to what could be read. */
void python_fetch_pieces(struct runtime_walk *walk, struct python_piece *pieces, size_t count);

/* Returns bytes of the object, which last until the next call; or NULL, and the memory has then failed. */
const uint8_t *python_piece_bytes(struct runtime_walk *walk, const struct python_piece *piece,
				  uint64_t offset, size_t size);

static inline uint32_t python_piece_u32(struct runtime_walk *walk, const struct python_piece *piece,
					uint64_t offset)
{
	const uint8_t *bytes = python_piece_bytes(walk, piece, offset, sizeof(uint32_t));

	return bytes ? load_u32(bytes, false) : 0;
}

static inline uint64_t python_piece_u64(struct runtime_walk *walk, const struct python_piece *piece,
					uint64_t offset)
{
	const uint8_t *bytes = python_piece_bytes(walk, piece, offset, sizeof(uint64_t));

	return bytes ? load_u64(bytes, false) : 0;
}
