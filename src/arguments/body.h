/* A function's code, and where its arguments are on entry. */
#pragma once

#include "arguments/code.h"
#include "arguments/passing.h"

/* One copy of a function in a binary. */
struct value_body {
	struct binary *binary;
	const struct routine *routine;
	struct passing *passings; /* by parameter */
	struct code_map code;
	bool has_code;
	bool is_traced; /* by prologue_find_passings() */
	bool is_clone; /* the compiler has made it for some callers, with a convention of its own */
	bool is_optimised; /* as passing_is_optimised() says */
	enum {
		LOOP_UNASKED,
		LOOP_NONE,
		LOOP_POSSIBLE
	} tail_loop; /* whether tail calls can lead from it back into it */
};

/* The passings are in `arena`. The body's `code` is to be freed, also after an error. */
MUST_USE struct error *value_body_init(struct value_body *body, struct binary *binary,
				       const struct routine *function, struct arena *arena);

/* Decodes its instructions, the first time. */
MUST_USE struct error *value_body_need_code(struct value_body *body);

/* LLVM's callers leave unwritten a struct that the callee never reads, yet the callee describes its slot. */
MUST_USE struct error *value_body_never_reads(struct value_body *body, struct location location,
					      const struct location *frame_base, const struct data_type *type,
					      bool *is_unread);
