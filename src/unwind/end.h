/* Why a stack ends where it does. Recordings hold these numbers, so a new one goes at the end. */
#pragma once

enum unwind_end {
	UNWIND_COMPLETE,
	UNWIND_COPY_TOO_SMALL,
	UNWIND_STACK_UNREADABLE,
	UNWIND_SIGNAL_STACK,
	UNWIND_NO_INFORMATION,
	UNWIND_MISSING_BINARY,
	UNWIND_UNMAPPED,
	UNWIND_BAD_RULE,
	UNWIND_TOO_DEEP,
	UNWIND_NO_REGISTERS,
	UNWIND_UNSUPPORTED,
	UNWIND_OVERLOADED,
	UNWIND_STACK_SWITCH,
	UNWIND_NO_FRAME_POINTER,
	UNWIND_SKID,
	UNWIND_MANAGED_UNVERIFIED,
	UNWIND_NOT_SAMPLED,
	UNWIND_END_COUNT
};

struct unwind_end_text {
	const char *name; /* short and stable, for machines: "copy-too-small" */
	const char *explanation; /* completes "the stack ends early because ..."; cures are in
				    engine/short_stacks.c */
};

const struct unwind_end_text *unwind_end_text(enum unwind_end end);
