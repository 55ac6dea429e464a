/*
 * A fingerprint tells apart two files that have the same build-id. BOLT derives its output's id from its
 * input's alone, a build system may fix the id, and GNU ld leaves the symbol table out of it.
 *
 * Each part is a checksum, or 0 for a file that lacks what it sums. So a build still agrees with itself after
 * it is stripped, and with its debug file. image/fingerprint.h makes and compares them.
 */
#pragma once

#include "base/common.h"

enum fingerprint_part {
	FINGERPRINT_LAYOUT, /* the addresses and sizes of the sections of code */
	FINGERPRINT_OFFSETS, /* where in the file those lie */
	FINGERPRINT_CODE,
	FINGERPRINT_LINES,
	FINGERPRINT_FUNCTION_COUNT, /* no checksum: how many functions the next part covers */
	FINGERPRINT_FUNCTIONS,
	FINGERPRINT_PART_COUNT
};

struct fingerprint {
	uint32_t parts[FINGERPRINT_PART_COUNT];
};

static inline bool fingerprint_is_known(const struct fingerprint *fingerprint)
{
	return fingerprint->parts[FINGERPRINT_LAYOUT];
}
