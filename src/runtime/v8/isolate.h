/*
 * Finds the isolate whose JavaScript a thread runs. V8 keeps it in thread-local storage, which a sample does
 * not show. But generated code has it in a register, and V8's C++ leaves it all over the stack. An isolate
 * is known by its pointer to itself, and it is this thread's if the stack pointer lies between its stack's
 * limit and its outermost call into JavaScript.
 */
#pragma once

#include "runtime/v8/v8.h"

/* Sets `isolate` and `top`. Returns false if the thread is in no call into JavaScript. */
bool v8_find_isolate(struct v8_walk *v8);

/* Sets the rest of `v8`. */
MUST_USE bool v8_enter_isolate(struct v8_walk *v8);

static inline uint64_t v8_outermost_entry(struct v8_walk *v8)
{
	return v8_peek(v8, v8->top + v8->version->outermost_entry);
}
