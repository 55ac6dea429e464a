/*
 * Collects a profile whose labels may be about accesses. What memory lay at an address is known only at the
 * end, so the accesses are gathered beside the collector, and each listed sample then gets its labels:
 *
 *	sample -+- collector: entry ---+- (entry, class) - entry with all labels
 *	        +- access: class ------+
 */
#pragma once

#include "analysis/memory/accesses.h"
#include "engine/collector.h"

struct labelled_pass {
	const struct collect_options *options;
	struct collector *collector;
	struct accesses accesses; /* untouched unless a label needs them */
	struct visitor visitors[3]; /* the caller may add one */
	size_t visitor_count;
};

/* `pass` starts zeroed, and is to be freed also after an error. The caller then runs its visitors. */
MUST_USE struct error *labelled_pass_start(struct engine *engine, const struct collect_options *options,
					   struct labelled_pass *pass);

/* `profile` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *labelled_pass_finish(struct labelled_pass *pass, struct profile *profile);

/* Suits CLEANUP. */
void labelled_pass_free(struct labelled_pass *pass);

/* All the steps, with no other visitor. */
MUST_USE struct error *labelled_pass_run(struct engine *engine, const struct collect_options *options,
					 struct profile *profile);
