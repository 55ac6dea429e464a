/*
 * How a function's calls can be seen to return, from its x86-64 code.
 *
 * Its exits are the return instructions in it, and in all that it jumps to: its cold parts, and the functions
 * that it tail-calls. Where those cannot all be found, or outnumber the breakpoints, the recorder watches
 * where calls return to instead; see record/breakpoints/return_sites.h.
 */
#pragma once

#include "image/image.h"
#include "record/breakpoints/breakpoints.h"
#include "unwind/cfi_table.h"

/* Set `image`, and zero the rest. The owner destroys `frames`, which give stripped functions their bounds. */
struct code_bounds {
	struct image *image;
	struct cfi_table *frames;
	bool has_tried_frames;
};

/* The addresses are ELF addresses. */
struct function_exits {
	uint64_t addresses[BREAKPOINT_SLOTS];
	size_t count;
	bool is_complete;
};

MUST_USE struct error *function_exits_find(struct code_bounds *code, uint64_t entry, bool is_go,
					   struct function_exits *exits);

struct return_site {
	uint64_t callee; /* the target of the direct call before it; else 0 */
	bool calls_stub; /* that target is in the PLT */
	bool may_catch; /* its function has handlers for exceptions, or calls setjmp() */
	bool is_join; /* a jump may lead there too, as after a catch */
};

MUST_USE struct error *return_site_analyse(struct code_bounds *code, uint64_t address,
					   struct return_site *site);

/*
 * Lists the first few return sites of direct calls of the function in its own section, apart from those that
 * a handler may jump to. They can have breakpoints before the first call.
 */
MUST_USE struct error *function_exits_find_callers(struct code_bounds *code, uint64_t entry,
						   struct function_exits *sites);
