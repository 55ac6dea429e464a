/*
 * The type of the memory that each instruction of one function touches, from its code and its DWARF alone. No
 * sample's registers are needed.
 *
 *	code - flow_graph.h - value_graph.h - meanings (views.h) - candidates.h - verdict.h
 *	DWARF - claims.h ------^
 *
 * An address is a linear form. Its views are the facts about its roots that hold where it is used, and what
 * the roots mean by themselves: a load has the type of the member that it read, a call that of its result,
 * and a phi what all its inputs agree on. Those are solved together, and only for the roots that a question
 * depends on. The start is optimistic, so that `p = p->next` and `p++` keep their type around a loop. What is
 * added to a pointer is known modulo a stride, which tells an index from a step into something else.
 */
#pragma once

#include "analysis/types/value_graph.h"
#include "analysis/types/verdict.h"
#include "engine/binaries.h"

struct inference {
	struct type_reader *reader;
	struct binary *binary;
	const struct routine *function;
	unsigned call_depth; /* of a caller that is studied for its callee's sake */
	bool lacks_variables; /* as with -g1, or in assembly */
	struct flow_graph flow;
	struct claims claims;
	struct value_graph values;
	u32_vector root_numbers; /* by value, plus 1 */
	VECTOR(struct root) roots;
};

/* `function` has no host. `inference` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *inference_start(struct inference *inference, struct type_reader *reader,
				       struct binary *binary, const struct routine *function);

MUST_USE struct error *inference_ask(struct inference *inference, uint64_t address, struct access_type *type);

/* What the instruction's operand in memory points to, or the first argument of a direct call. */
MUST_USE struct error *inference_operand(struct inference *inference, uint64_t address,
					 struct meaning *meaning);

/* Suits CLEANUP. It leaves the inference zeroed. */
void inference_free(struct inference *inference);
