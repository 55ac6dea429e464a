/* How the recorder runs its stages. Each function acts on the stages behind `from`, in order. */
#pragma once

#include "record/stages/stage.h"

/* Names a member of `struct stage_ops` whose type is stage_op. */
#define STAGE_OP(name) offsetof(struct stage_ops, name)

/* `from` has only its context, and becomes the head of the chain. It needs chain_destroy() after an error. */
MUST_USE struct error *chain_create(struct stage *from, const struct stage_ops *const *table);

/* Stops at the first error. What the stages append to `out` waits for the next records. */
MUST_USE struct error *chain_call(struct stage *from, size_t op);

/* Calls every stage, even after an error. Takes over `error`, which may be NULL, and returns the first. */
MUST_USE struct error *chain_call_all(struct stage *from, size_t op, struct error *error);

uint64_t chain_timeout(const struct stage *from);

void chain_destroy(struct stage *from);

static inline struct error *first_error(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}
