/*
 * What the instructions tell about code that has no CFI. There is no decoder here, only the few sequences
 * that compilers, linkers, libc and the kernel are known to emit. The walk checks each conclusion against
 * the mappings before it believes it.
 */
#pragma once

#include "unwind/unwind.h"

enum bare_kind {
	BARE_FRAME_POINTER, /* the frame pointer leads to the caller's frame pointer and the return address */
	BARE_FRAMELESS, /* the frame pointer is still, or again, the caller's */
	BARE_EITHER, /* frameless if the top of the stack, which cannot be stale, is a return address */
	BARE_AFTER_CLONE, /* frameless in the parent; the child's stack is empty */
	BARE_SIGNAL_RETURN,
	BARE_CONTEXT_ROOT, /* where makecontext has its function return to */
	BARE_UNKNOWN, /* it keeps no frame pointer, so following one would leave out frames */
};

struct bare_frame {
	enum bare_kind kind;

	/* From the stack pointer if frameless. Else from the frame pointer, and 0 if unknown. */
	uint32_t cfa_offset;

	bool is_call; /* the place is the last byte of a call; looked for on x86-64 only */
};

/* With `is_return`, the view is at the byte before a return address. It may hold no bytes. */
struct bare_frame bare_frame_x86_64(const struct code_view *view, bool is_return);
struct bare_frame bare_frame_aarch64(const struct code_view *view, bool is_return);

static inline bool code_view_is_whole_function(const struct code_view *view)
{
	return view->starts_function && view->ends_function;
}
