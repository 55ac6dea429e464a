/*
 * Which JIT function stood at an address at a given time, in one address space. A later load ends the life
 * of whatever it overlaps.
 *
 * Functions from a source without usable times, such as a perf map, are kept apart. The last one listed
 * for an address wins, and those that share addresses with another name are marked ambiguous.
 *
 * A zeroed index is empty and ready. Any number of threads may search while none adds.
 */
#pragma once

#include "timeline/object.h"
#include "timeline/range_history.h"

/* Bytes in a jitdump. */
struct dump_bytes {
	uint64_t offset;
	uint32_t size; /* 0 if there are none */
};

struct jit_function {
	struct range range;
	uint64_t died; /* or UINT64_MAX */
	const char *name; /* NULL marks the place that a function moved away from */
	const struct object *object; /* its path is the dump's or the map's */
	bool ambiguous;
	bool swapped; /* the dump's byte order is not this machine's */
	struct dump_bytes code, unwind_info, lines;
	bool has_inlined_calls; /* at the end of `lines` */
	uint64_t lines_origin; /* the address by which `lines` mean the function's first byte */
	uint32_t eh_frame_header_size; /* of `unwind_info` */
	uint32_t unwind_mapped_size;
	uint64_t code_index; /* the runtime's number for it, or 0 */
};

struct jit_index {
	struct range_history timed, untimed;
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

const struct jit_function *jit_index_find_untimed(const struct jit_index *index, struct runtime_address at);

void jit_index_free(struct jit_index *index);

/* Reads part of a function's code or unwind tables from its dump. False if they cannot be had any more. */
MUST_USE bool jit_function_read(const struct jit_function *function, struct dump_bytes which, uint64_t from,
				void *bytes, size_t size);
