/*
 * Which JIT function stood at an address at a given time, in one address space. A later load ends the life
 * of whatever it overlaps.
 *
 * There are three layers, by what is known about time:
 *
 * - Timed: a jitdump gives the instant.
 * - Listed: a perf map that the recorder watched, or a dump on another clock, gives a span. Where that leaves
 *   doubt, the answer is a copy of the function that is marked ambiguous.
 * - Untimed: the last one for an address wins, and those that share addresses with another name are marked
 *   ambiguous.
 *
 * A zeroed index is empty and ready. Any number of threads may search while none adds.
 */
#pragma once

#include "timeline/jit/store.h"
#include "timeline/object.h"
#include "timeline/range_history.h"

/* Bytes in a jitdump or a store. */
struct dump_bytes {
	uint64_t offset;
	uint32_t size; /* 0 if there are none */
};

enum jit_layer {
	JIT_LAYER_TIMED,
	JIT_LAYER_LISTED,
	JIT_LAYER_UNTIMED
};

struct jit_function {
	struct range range;
	uint64_t died; /* or UINT64_MAX */
	const char *name; /* NULL marks the place that a function moved away from */
	const struct object *object; /* its path is the dump's or the map's */
	const struct jit_store *store; /* has its bytes; NULL if that file does */
	uint64_t listed; /* if it is listed, it was made between its birth and this; else 0 */
	uint8_t layer; /* an enum jit_layer, set by the index */
	bool ambiguous;
	/* Only samples show it: other code may have taken its place unseen. */
	bool is_observed;
	bool contested; /* it is listed, and took the place of another name */
	bool swapped; /* the dump's byte order is not this machine's */
	struct dump_bytes code, unwind_info, lines;
	bool has_walked_lines; /* sonde made `lines` itself, so they have none of the faults of a dump's */
	bool has_inlined_calls; /* at the end of `lines` */
	uint64_t lines_origin; /* the address by which `lines` mean the function's first byte */
	uint32_t eh_frame_header_size; /* of `unwind_info` */
	uint64_t code_index; /* the runtime's number for it, or 0 */
};

/* The function itself, given it or its ambiguous copy. */
static inline const struct jit_function *jit_function_original(const struct jit_function *function)
{
	return function - (function->listed && function->ambiguous);
}

struct jit_index {
	struct range_history timed, listed, untimed;
	uint64_t last_timed_birth;
	bool has_observed;
	VECTOR(const struct jit_function *) functions; /* all, in the order in which they were added */
};

/* `function` must not move afterwards. Timed functions are added in order of their birth. */
MUST_USE struct error *jit_index_add(struct jit_index *index, struct jit_function *function, bool timed);

/*
 * The last function loaded there by then, or NULL; it may have died since. Shortens `*valid` as
 * range_history_find() does.
 */
const struct jit_function *jit_index_find(const struct jit_index *index, struct runtime_address at,
					  uint64_t time, struct lifetime *valid);

/* Takes two functions, which must not move afterwards, and makes the second the ambiguous copy. */
MUST_USE struct error *jit_index_add_listed(struct jit_index *index, struct jit_function pair[2]);

/* The last function listed there by then or its ambiguous copy, or NULL. */
const struct jit_function *jit_index_find_listed(const struct jit_index *index, struct runtime_address at,
						 uint64_t time, struct lifetime *valid);

/* The ambiguous copy of the first function that was ever listed there, or NULL. */
const struct jit_function *jit_index_find_first_listed(const struct jit_index *index,
						       struct runtime_address at);

const struct jit_function *jit_index_find_untimed(const struct jit_index *index, struct runtime_address at);

void jit_index_free(struct jit_index *index);

/* Reads part of a function's code, unwind tables or lines. False if they cannot be had any more. */
MUST_USE bool jit_function_read(const struct jit_function *function, struct dump_bytes which, uint64_t from,
				void *bytes, size_t size);
