/*
 * The sample of a blocked thread has no frame pointer, since /proc does not give it. Unless a callee has
 * saved it, the first x86-64 frame whose CFA is based on it would end the stack.
 *
 * The function's prologue says how far above the stack pointer its frame record is. The record there counts
 * only if it holds an address after a call. Where the frame's size varies, as with alloca(), the record must
 * hold the address after a direct call of this very function.
 */
#pragma once

#include "unwind/walk.h"

/* Takes registers that are all 0 as not known. Returns whether the walk's sample is of that kind. */
bool walk_forget_zeroed_registers(struct walk *walk);

/* The answer to ASK_FOR_FRAME_SIZE, for a function of that size which starts at `start`. */
MUST_USE struct error *frame_size_find(const struct rule_request *request, struct code_place start,
				       uint64_t size, struct frame_rule *rule);

/* Sets the frame pointer if the current frame's rule needs it, it is not known, and it can be established. */
void walk_recover_frame_pointer(struct walk *walk, const struct frame_rule *rule);
