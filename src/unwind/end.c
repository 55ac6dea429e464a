#include "unwind/end.h"

static const struct unwind_end_text texts[UNWIND_END_COUNT] = {
	[UNWIND_COMPLETE] = { "complete", "it reached the outermost frame" },
	[UNWIND_COPY_TOO_SMALL] = { "copy-too-small", "the stack is deeper than the copy in the sample" },
	[UNWIND_STACK_UNREADABLE] = { "stack-unreadable",
				      "the kernel met a stack page that was untouched or swapped out" },
	[UNWIND_SIGNAL_STACK] = { "signal-stack", "a handler ran on an alternate signal stack, and only that "
						  "one was copied" },
	[UNWIND_NO_INFORMATION] = { "no-unwind-info", "code has neither unwind tables nor a frame pointer" },
	[UNWIND_MISSING_BINARY] = { "missing-binary", "a binary is missing or has changed" },
	[UNWIND_UNMAPPED] = { "unmapped", "an address is outside every executable mapping" },
	[UNWIND_BAD_RULE] = { "bad-rule", "an unwind rule is damaged or does not fit the stack" },
	[UNWIND_TOO_DEEP] = { "too-deep",
			      "there are more than 4096 native or 3800 managed frames, or more than "
			      "kernel.perf_event_max_stack where Go had switched stacks" },
	[UNWIND_NO_REGISTERS] = { "no-registers", "the sample has no user registers, as in a kernel thread "
						  "or an exiting task" },
	[UNWIND_UNSUPPORTED] = { "unsupported-arch", "only x86-64, i386 and aarch64 tasks can be unwound" },
	[UNWIND_OVERLOADED] = { "overloaded", "the recorder fell behind, and followed only frame pointers" },
	[UNWIND_STACK_SWITCH] = { "stack-switch", "Go had switched stacks, and no frame pointers led back" },
	[UNWIND_NO_FRAME_POINTER] = { "no-frame-pointer",
				      "it follows frame pointers through code that keeps none" },
	[UNWIND_SKID] = { "skid", "a precise event sampled the registers after the program had moved on" },
	[UNWIND_MANAGED_UNVERIFIED] = { "managed-unverified",
					"the runtime's frames could not be read while "
					"the thread stood still, or sonde had not yet attached" },
	[UNWIND_NOT_SAMPLED] = { "not-sampled", "an instruction had too few page faults for one to be "
						"sampled with its callers" },
};

const struct unwind_end_text *unwind_end_text(enum unwind_end end)
{
	return &texts[end];
}
