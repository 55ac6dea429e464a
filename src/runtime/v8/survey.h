/*
 * What V8 neither exports nor keeps at a fixed place. Each thing is found by its shape, once for a process,
 * so that stripped builds serve as well as others.
 */
#pragma once

#include "runtime/v8/v8.h"

enum {
	V8_OPERAND_SCALES = 3
};

struct v8_builtin {
	uint32_t offset, size, number;
};

struct v8_survey {
	uint32_t collections, blob; /* offsets in an isolate */

	/* The builtins are one blob of code in the binary. An isolate may run a copy beside its own code. */
	struct v8_range builtins;
	uint64_t builtin_names; /* the table; see builtin.c */
	uint32_t builtin_count;
	const struct v8_builtin *builtins_by_offset;

	uint8_t bytecode_sizes[V8_OPERAND_SCALES][UINT8_MAX + 1]; /* zeros if they were not found */
};

/* An entry of V8's builtin_metadata. */
struct v8_builtin_name {
	uint64_t name, kind;
	uint8_t bytecode, operand_scale, rest[6];
};

/* Returns NULL if something is not found. */
const struct v8_survey *v8_survey(struct v8_walk *v8);
