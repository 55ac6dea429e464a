/* What a pointer points at: nothing, a function or variable, or else a mapping. */
#pragma once

#include "analysis/values/callers.h"
#include "analysis/values/histogram.h"

/* Zeroed, it is ready. */
struct value_pointers {
	struct interner names;
	MAP(uint64_t) programs; /* where each process has its program, by pid; 0 just after an exec */
};

/* Takes a record of any kind, in order of time. */
MUST_USE struct error *value_pointers_note(struct value_pointers *pointers, const struct record *record);

void value_pointers_free(struct value_pointers *pointers);

/* `frame` is the sampled one. */
MUST_USE struct error *value_find_target(const struct value_frame *frame, uint64_t pointer,
					 struct value_pointers *pointers, struct value_target *target);
