/*
 * Where breakpoints must go so that each call of a function counts once. Its first instruction can run
 * several times in one call:
 *
 * - It may be the head of a loop. Breakpoints on the jumps back then tell rounds from calls.
 * - Go starts a function anew after growing its stack. The breakpoint goes on the branch of the stack check
 *   instead, which every call falls through exactly once, with its arguments still in place.
 * - Go may preempt a goroutine between a breakpoint and its instruction, and resumes it without the flag that
 *   would skip the breakpoint. It never does so at a stack check. For functions without one, breakpoints in
 *   runtime.asyncPreempt tell when that happens; see format/chunk.h.
 */
#pragma once

#include "format/chunk.h"
#include "image/image.h"
#include "record/breakpoints/breakpoints.h"

/* The addresses are ELF addresses. */
struct breakpoint_entry {
	struct watched_function_chunk stack_check; /* its address is 0 if there is none */
	bool is_preemptible;

	/* A count of BREAKPOINT_SLOTS means that the jumps cannot all have breakpoints. */
	struct watched_function_chunk jumps[BREAKPOINT_SLOTS];
	size_t jump_count;
};

/* Sets `*address` to that of runtime.asyncPreempt, or to 0 if the binary has none. */
MUST_USE struct error *breakpoint_entry_find_preemption(struct image *image, uint64_t *address,
							bool *has_goroutine_register);

/* `preempts` says that the binary has runtime.asyncPreempt. */
MUST_USE struct error *breakpoint_entry_analyse(struct image *image, uint64_t address, bool preempts,
						struct breakpoint_entry *entry);
