/*
 * Finds the calls of execute_ex() on the native stack. They say where PHP's frames belong, and whether they
 * run in the JIT's code, which uses the loop's native frame and has no unwind information.
 *
 * The stack is searched, and may have the remains of earlier calls. So a loop counts only if it returns into
 * the function that starts such a frame, which holds that very frame in a register or a local variable.
 */
#pragma once

#include "runtime/php/frames.h"

struct php_search {
	struct php_range jit;
	uint64_t from, end; /* what is left of the stack */
	uint64_t record; /* on aarch64, the next frame record */
};

enum php_loop_state {
	LOOP_MISSING,
	LOOP_UNCERTAIN, /* it may be another callee of the same function */
	LOOP_INTERPRETS,
	LOOP_IN_JIT
};

struct php_loop {
	enum php_loop_state state;
	bool is_sampled; /* no native frame lies inside it */
	uint64_t slot; /* of its return address */
	uint64_t place; /* the native frames that it called lie below this */
	struct native_caller caller;
};

struct php_search php_search_begin(struct runtime_walk *walk, struct php_range jit);

/* The loop of `frame`. The search stops at that of `outer`, which may be NULL. It never fails the walk. */
struct php_loop php_search_next(struct runtime_walk *walk, struct php_search *search,
				const struct php_frame *frame, const struct php_frame *outer);
