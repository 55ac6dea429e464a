#include "unwind/end.h"

static const struct unwind_end_text texts[UNWIND_END_COUNT] = {
	[UNWIND_COMPLETE] = { "complete", "it reached the outermost frame" },
	[UNWIND_COPY_TOO_SMALL] = { "copy-too-small", "the stack is deeper than the copy in the sample",
				    "record with a larger copy, up to --call-graph auto,65528 or "
				    "dwarf,65528" },
	[UNWIND_STACK_UNREADABLE] = { "stack-unreadable",
				      "the kernel met a stack page that was untouched or swapped out",
				      "build with -fno-omit-frame-pointer and record with --call-graph fp" },
	[UNWIND_SIGNAL_STACK] = { "signal-stack",
				  "a handler ran on an alternate signal stack, and only that one was copied",
				  "install the handler without SA_ONSTACK" },
	[UNWIND_NO_INFORMATION] = { "no-unwind-info", "code has neither unwind tables nor a frame pointer",
				    "build it with -fasynchronous-unwind-tables, or have its JIT keep frame "
				    "pointers" },
	[UNWIND_MISSING_BINARY] = { "missing-binary", "a binary is missing or has changed",
				    "put the recorded build in a folder and name that with --symfs" },
	[UNWIND_UNMAPPED] = { "unmapped", "an address is outside every executable mapping" },
	[UNWIND_BAD_RULE] = { "bad-rule", "an unwind rule is damaged or does not fit the stack",
			      "check the .cfi directives of the last function, if it is assembly; a wait "
			      "that began before the recording can end so too" },
	[UNWIND_TOO_DEEP] = { "too-deep", "it has more than 4096 frames" },
	[UNWIND_NO_REGISTERS] = { "no-registers", "the sample has no user registers, as in a kernel thread "
						  "or an exiting task" },
	[UNWIND_UNSUPPORTED] = { "unsupported-arch", "only 64-bit x86-64 and aarch64 tasks can be unwound",
				 "build with -fno-omit-frame-pointer and record with --call-graph fp" },
	[UNWIND_OVERLOADED] = { "overloaded", "the recorder fell behind, and followed only frame pointers",
				"sample less often with -F, or write to a faster disk or reader" },
};

const struct unwind_end_text *unwind_end_text(enum unwind_end end)
{
	return &texts[end];
}
