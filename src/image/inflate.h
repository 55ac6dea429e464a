/*
 * A decoder of deflate streams (RFC 1951) that works in steps, and can be copied between them. libdeflate can
 * only fill one buffer with a whole stream, and zlib takes twice as long.
 *
 * Damage ends the stream or yields wrong bytes, and nothing worse.
 */
#pragma once

#include "base/common.h"

enum {
	INFLATE_HISTORY = 32 << 10, /* how far back a match can reach */
	INFLATE_STEP = 64 << 10,
	INFLATE_OVERSHOOT = 258 + 32, /* a match, and what copying it in wide pieces touches */
	INFLATE_INPUT_MARGIN = 1024, /* more than a block's header and one symbol take */
	HUFFMAN_TABLE_BITS = 11,
	HUFFMAN_MAX_BITS = 15,
	HUFFMAN_MAX_SYMBOLS = 288
};

struct huffman_code {
	uint32_t table[1 << HUFFMAN_TABLE_BITS]; /* by the next bits of the input; 0 for a longer code */
	uint32_t sorted[HUFFMAN_MAX_SYMBOLS]; /* the same entries for all codes, in the order of the codes */
	uint16_t counts[HUFFMAN_MAX_BITS + 1]; /* by length */
};

enum inflate_phase {
	INFLATE_AT_HEADER,
	INFLATE_IN_STORED,
	INFLATE_IN_CODED,
	INFLATE_ENDED
};

/* Zeroed, it stands at the start of a stream. */
struct inflate {
	uint64_t bit; /* how much of the input has been used */
	enum inflate_phase phase;
	bool is_last_block;
	uint32_t stored_left;
	uint32_t filled; /* how much of the step's output there is; it may exceed INFLATE_STEP */
	struct huffman_code lengths, distances;
	uint8_t bytes[INFLATE_HISTORY + INFLATE_STEP + INFLATE_OVERSHOOT];
};

/* All that a copy needs, right after inflate_begin_step(). */
#define INFLATE_STATE_SIZE (offsetof(struct inflate, bytes) + INFLATE_HISTORY + INFLATE_OVERSHOOT)

static inline uint8_t *inflate_output(struct inflate *state)
{
	return state->bytes + INFLATE_HISTORY;
}

/*
 * Goes on until the step is full, the stream ends, or `size` bytes of `input` are used. That starts with the
 * byte that holds `bit`, and INFLATE_INPUT_MARGIN bytes more may be read and used.
 */
void inflate_run(struct inflate *state, const uint8_t *input, size_t size);

/* Drops the output of a full step. */
void inflate_begin_step(struct inflate *state);
