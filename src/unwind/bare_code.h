/*
 * What the instructions tell about code that has no CFI: the few sequences that compilers, linkers, libc and
 * the kernel are known to emit, and what happens to the stack on the way to a return. The walk checks each
 * conclusion against the mappings before it believes it.
 */
#pragma once

#include "unwind/unwind.h"

enum bare_kind {
	BARE_FRAME_POINTER, /* the frame pointer leads to the caller's frame pointer and the return address */
	BARE_FRAMELESS, /* the frame pointer is still, or again, the caller's */
	BARE_EITHER, /* frameless if that leads to a return address, which cannot be stale */
	BARE_AFTER_CLONE, /* frameless in the parent; the child's stack is empty */
	BARE_SIGNAL_RETURN, /* on i386, `cfa_offset` leads to the interrupted registers */
	BARE_CONTEXT_ROOT, /* where a fiber's function is made to return to */
	BARE_FIBER_ENTRY, /* a stub that calls a fiber's function */
	BARE_UNKNOWN, /* it keeps no frame pointer, so following one would leave out frames */
};

struct bare_frame {
	enum bare_kind kind;

	/* From the stack pointer if frameless. Else from the frame pointer, and 0 if unknown. */
	uint32_t cfa_offset;

	uint32_t cfa_slot; /* in a realigned frame: how far below the frame pointer the CFA is kept */

	/* If frameless, by register: how far below the CFA the caller's value is, or 0. */
	uint32_t saved_at[16];
	uint8_t return_register; /* on x86-64 with a `cfa_offset` of 0: where the return address is */
	uint16_t lost; /* a bit for each of the other registers that may not be the caller's */
};

/* With `is_return`, the view is at the byte before a return address. It may hold no bytes. */
struct bare_frame bare_frame_x86_64(const struct code_view *view, bool is_return);
struct bare_frame bare_frame_i386(const struct code_view *view, bool is_return);
struct bare_frame bare_frame_aarch64(const struct code_view *view, bool is_return);

/*
 * Follows x86 code from `start`, along every branch within the view, until one path returns. A path counts
 * only if it makes no call and moves the stack pointer by constants alone, so the result is a proof.
 */
bool x86_trace_to_return(enum arch arch, const struct code_view *view, size_t start,
			 struct bare_frame *frame);

/*
 * Likewise for x86-64 from the view's place, but a path may make calls. The result is no proof, since a
 * callee may pop its arguments. It gives up on code that restores the stack pointer from a register.
 */
bool x86_trace_past_calls(const struct code_view *view, bool is_return, struct bare_frame *frame);

/*
 * For x86-64 code that switches fibers: a function without branch or call that saves registers, loads another
 * stack pointer, and restores them from the same places there.
 */
bool x86_trace_fiber_switch(const struct code_view *view, struct bare_frame *frame);

/* Whether the place is the last byte of a call. */
bool bare_ends_call_x86(const struct code_view *view);
bool bare_ends_call_aarch64(const struct code_view *view);

static inline bool code_view_is_whole_function(const struct code_view *view)
{
	return view->starts_function && view->ends_function;
}
