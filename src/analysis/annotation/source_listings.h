/*
 * A function as its author sees it: one listing of source lines, with the samples of the interpreter, of
 * every compilation and of every inlined copy. It goes before the instructions of a managed function, and
 * with --frames own before those of a native one.
 */
#pragma once

#include "analysis/annotation/search.h"

/* Set the first three, and zero the rest. */
struct source_listings {
	enum kept_frames frames; /* that the profile has */
	bool with_inlined; /* also for what is inlined into a chosen function, and has 1% */
	double min_share; /* of a chosen function, in percent */
	struct profile view;
	sampled_functions all;
	VECTOR(const struct sampled_function *) chosen; /* for annotation_build(), as interpreted ones */
};

/* For the functions of `choice`, the heaviest first. It finds none among several recordings. */
MUST_USE struct error *source_listings_find(struct source_listings *sources, struct recordings *recordings,
					    const struct profile *profile, const struct where *where,
					    const struct function_choice *choice);

/* Whether one of them has all that the listing of `function` would show. */
bool source_listings_replace(const struct source_listings *sources, const struct sampled_function *function);

/* Suits CLEANUP. */
void source_listings_free(struct source_listings *sources);
