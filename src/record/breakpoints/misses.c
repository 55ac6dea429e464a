#include "record/breakpoints/misses.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/arch.h"

void breakpoint_misses_add(struct breakpoint_misses *misses, uint32_t kinds)
{
	/* A process that got its breakpoints late is not counted again for its libraries. */
	if (kinds & 1U << MISS_START)
		kinds &= ~(1U << MISS_LIBRARY);
	misses->processes++;
	for (enum breakpoint_miss kind = 0; kind < MISS_COUNT; kind++)
		misses->counts[kind] += kinds >> kind & 1;
}

bool breakpoint_misses_any(const struct breakpoint_misses *misses)
{
	for (enum breakpoint_miss kind = 0; kind < MISS_COUNT; kind++)
		if (misses->counts[kind])
			return true;
	return false;
}

/* Returns NULL for a miss that matters only to exact counts. */
static const char *describe(enum breakpoint_miss kind, bool every_call)
{
	switch (kind) {
	case MISS_START:
		return "ran before its breakpoints were set, so early calls may be missing";
	case MISS_LIBRARY:
		return "loaded a watched function while it ran, so the first calls may be missing";
	case MISS_BINDING:
		return "binds a watched IFUNC at its first call, so early calls may be missing; start it "
		       "with LD_BIND_NOW=1";
	case MISS_JIT:
		return "compiled a watched function while it ran; only calls of the compiled code are seen, "
		       "from some milliseconds after the runtime names it or sonde sees it run";
	case MISS_DENIED:
		return "belongs to another user or is not dumpable, so its calls are missing; run sonde as "
		       "root";
	case MISS_PRIVILEGES:
		return "is set-user-id or set-group-id, so the kernel removed its breakpoints; run sonde as "
		       "that user and group";
	case MISS_THREADS:
		return "started threads while its breakpoints were being set, so some threads may lack them";
	case MISS_TURNS:
		return every_call ? "has more than four entries to watch, so they took turns and calls are "
				    "missing; name fewer functions, or single instances of a template"
				  : NULL;
	case MISS_LOOP:
		if (arch_native() != ARCH_X86_64)
			return "has a function that jumps back to its start, so its samples include more "
			       "than its calls";
		return every_call ? "has a function that starts with a loop, and too few breakpoints are "
				    "left to tell its rounds from calls; each jump back to its start needs "
				    "one of the four"
				  : "has a function that starts with a loop, so its samples include rounds "
				    "of that loop; --every-call tells them from calls";
	case MISS_PREEMPTION:
		return every_call ? "has a Go function without a stack check, whose call counts twice if it "
				    "is preempted at the entry; telling that takes two of the four "
				    "breakpoints, so name fewer functions"
				  : NULL;
	default:
		return NULL;
	}
}

void breakpoint_misses_note(const struct breakpoint_misses *misses, bool every_call, bool can_hold,
			    struct notes *notes)
{
	const char *cure = can_hold ? "; --every-call makes it wait for its breakpoints"
				    : "; for all calls, let sonde start the program, with --every-call and "
				      "ptrace allowed";

	for (enum breakpoint_miss kind = 0; kind < MISS_COUNT; kind++) {
		const char *text = misses->counts[kind] ? describe(kind, every_call) : NULL;
		bool needs_hold = kind == MISS_START || kind == MISS_LIBRARY || kind == MISS_THREADS;
		char who[80] = "the process";

		if (misses->processes > 1)
			snprintf(who, sizeof(who), "in %" PRIu64 " of %" PRIu64 " processes, the program",
				 misses->counts[kind], misses->processes);
		if (text)
			notes_add(notes, "%s %s%s", who, text,
				  needs_hold && !(every_call && can_hold) ? cure : "");
	}
}
