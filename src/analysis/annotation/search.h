/*
 * Which sampled functions a name means. The first of these ways that finds any decides:
 *
 *	1. the demangled or raw name, with the compiler's parts and clones (.cold, .isra.0);
 *	   in JIT code and interpreted functions also a word of the name
 *	2. another symbol at the function's address
 *	3. a word of the name: "push" for "Queue<int>::push"
 *	4. a function that was inlined, which means the functions that hold its samples
 */
#pragma once

#include "analysis/annotation/functions.h"
#include "image/name_match.h"

/* Zeroed, it is empty and ready. */
struct function_choice {
	VECTOR(const struct sampled_function *) functions; /* in the order of the list searched */
	const char *inlined; /* in the fourth case the inlined function's name as it is shown; else NULL */
	struct arena arena;
};

/* Finds at least one function, or gives an ERROR_UNAVAILABLE that says why not and what is near. */
MUST_USE struct error *function_choice_search(struct function_choice *choice,
					      const struct recordings *recordings,
					      const struct profile *profile,
					      const sampled_functions *functions, const char *name);

void function_choice_free(struct function_choice *choice);
