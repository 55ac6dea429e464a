/* The chain of zend_execute_data, with the functions' names. */
#pragma once

#include "runtime/php/layout.h"
#include "runtime/walk.h"

struct php_frame {
	bool is_internal;
	uint64_t address, opline;
	const struct runtime_function
		*function; /* NULL for the bottom of a fiber, and the stand-in of __call() */
	struct php_range code; /* its opcodes */
	uint32_t only_line; /* of a function that is written on one line; else 0 */

	bool has_loop; /* it is the outermost frame of one call of execute_ex() */
	bool is_delegating; /* it is a generator that waits in `yield from` */
	enum php_entry entry; /* what calls that loop */
	uint64_t token; /* what that function needs once the loop returns: the frame, or the generator */
};

/* Reads one frame. Returns false if there is none at that address, which need not fail the walk. */
bool php_read_frame(struct runtime_walk *walk, uint64_t address, struct php_frame *frame);

/* Appends the frames from `address` outwards, and a few more than a walk takes at most. */
bool php_read_frames(struct runtime_walk *walk, uint64_t address, struct buffer *frames);

/*
 * Names a zend_function; NULL if it is none. A server frees all code after each request, and the next one
 * gets the same addresses, so no address is a key: the texts are read in each walk.
 */
const struct runtime_function *php_name_function(struct runtime_walk *walk, uint64_t function);
