/*
 * What the locations of a function's variables say, in the two forms that tell the type of memory: that a
 * value points to some type, and that a variable lies in the stack frame.
 */
#pragma once

#include "analysis/types/flow_graph.h"
#include "analysis/types/type_path.h"

struct claim {
	struct code_range range;
	struct sum sum; /* the value, unless it is the word at `slot` */
	int32_t slot; /* or NO_FRAME */
	struct pointee pointee;
	const char *name; /* of the variable, or NULL */
	bool is_variable; /* the value is the variable's own address */
	bool is_inlined;
};

/* A variable, or a piece of one. */
struct frame_variable {
	struct code_range range;
	int32_t start; /* from the CFA */
	uint64_t size, piece; /* `piece` is the offset in the variable */
	const struct data_type *type;
	const char *name; /* or NULL */
	bool is_fixed; /* the place is its own in all of its scope, whether or not it has a value yet */
};

struct claims {
	VECTOR(struct claim) items; /* by their starts */
	VECTOR(struct frame_variable) variables;
	struct arena arena;
};

/* `claims` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *claims_read(struct claims *claims, struct type_reader *reader,
				   const struct flow_graph *graph, const struct locals *locals,
				   const struct location *frame_base);

static inline bool frame_variable_holds(const struct frame_variable *variable, int64_t offset,
					uint64_t address)
{
	return (uint64_t)offset - variable->start < variable->size && address >= variable->range.start &&
	       address < variable->range.end;
}

void claims_free(struct claims *claims);
