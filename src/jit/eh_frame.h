/*
 * Rewrites a caller's .eh_frame for the one place where both a jitdump and an image want it:
 *
 *	code | padding to 8 bytes | .eh_frame | .eh_frame_hdr
 *
 * Every pointer becomes relative to its own place, so the result holds wherever the code is moved.
 * Personality routines and their data, which serve only exceptions, are dropped.
 */
#pragma once

#include <sonde/jit.h>

#include "jit/bytes.h"

/* The distance from the start of the code to its .eh_frame. */
static inline uint64_t eh_frame_distance(const struct sonde_jit_code *code)
{
	return align_up(code->code_size, 8);
}

/* Appends both sections. `word` is the size of the machine's pointers. */
MUST_USE int sonde_put_eh_frame(struct bytes *out, const struct sonde_jit_code *code, unsigned word,
				size_t *header_size);
