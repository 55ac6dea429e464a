/* Applies a rule: turns the state of one frame into that of its caller. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/rule.h"

enum {
	MAX_STACK_SIZE = 8 << 20 /* the usual limit */
};

/*
 * Each leaves the caller's address in the program counter, with any signature still on it, and changes
 * nothing if it fails. A stack pointer that becomes unknown keeps a value that is a lower bound.
 */

/* `is_exact` tells that the frame made no call, so it need not have used any stack. */
enum frame_fault step_by_cfi(const struct frame_convention *convention, const struct frame_rule *rule,
			     bool is_exact, struct frame_state *state);

/* `record_depth` is as in a rule. */
enum frame_fault step_by_frame_pointer(const struct frame_convention *convention, uint32_t record_depth,
				       struct frame_state *state);

enum frame_fault step_out_of_signal(const struct frame_convention *convention, struct frame_state *state);

/*
 * At a sigreturn trampoline: whether the handler ran on an alternate stack, and what it interrupted did not.
 */
bool step_leaves_signal_stack(const struct frame_convention *convention, const struct frame_state *state);

/* The aarch64 kernel gives a handler a frame record that repeats the interrupted x29 and x30. */
bool step_sees_signal_frame(const struct frame_convention *convention, const struct frame_state *state);
