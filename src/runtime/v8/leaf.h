/*
 * Whether the sampled code has a frame. V8 leaves the frame out wherever it can, also in parts of a builtin,
 * and has no unwind tables. So the code is followed forwards, up to the first instruction that makes a frame,
 * drops one or leaves the code.
 */
#pragma once

#include "runtime/v8/code.h"

enum leaf_state {
	LEAF_UNKNOWN,
	LEAF_FRAMED,
	LEAF_FRAMELESS /* the frame pointer is its caller's */
};

/* Sets `*return_address` if the code is frameless. */
enum leaf_state v8_leaf_x86_64(struct v8_walk *v8, const struct v8_code *code, uint64_t *return_address);
enum leaf_state v8_leaf_aarch64(struct v8_walk *v8, const struct v8_code *code, uint64_t *return_address);

enum {
	LEAF_MAX_STEPS = 600,
	LEAF_MAX_BRANCHES = 64
};

/* Only a builtin makes calls without a frame, or looks into its caller's. */
static inline bool v8_is_generated(const struct v8_code *code)
{
	return code->kind > CODE_INTERPRETER;
}

/* Copies the code at an address, which may be in other code. Returns how many bytes there are. */
static inline size_t v8_leaf_fetch(struct v8_walk *v8, const struct v8_code *code, uint64_t address,
				   uint8_t bytes[16])
{
	uint64_t offset = address - code->start;

	if (code->described && offset < code->size) {
		size_t size = min_u64(16, code->size - offset);

		memcpy(bytes, (const uint8_t *)code->described->code.bytes + offset, size);
		return size;
	}
	memcpy(bytes, (uint64_t[]){ v8_peek(v8, address), v8_peek(v8, address + 8) }, 16);
	return 16;
}
