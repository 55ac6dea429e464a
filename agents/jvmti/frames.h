/*
 * Unwind tables for HotSpot's x86-64 code, which by default has neither those nor frame pointers. A compiled
 * method has one frame of fixed size, which a few fixed sequences of instructions build and take down.
 *
 * Each function appends an .eh_frame for `code`, whose bytes must be set.
 */
#pragma once

#include <sonde/jit.h>

#include "jit/bytes.h"

/*
 * For a compiled method or runtime stub. Appends nothing if it is not understood. Returns whether the tables
 * find its frame by rsp, for lack of a frame pointer.
 */
bool frames_of_compiled(const struct sonde_jit_code *code, bool is_stub, struct bytes *out);

/* For a stub that never touches the stack. */
void frames_of_leaf(const struct sonde_jit_code *code, struct bytes *out);

/* A call into the interpreter stretches the caller's frame, whose true end the callee's frame then holds. */
void frames_of_interpreter(const struct sonde_jit_code *code, struct bytes *out);
