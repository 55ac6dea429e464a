/*
 * Reads the labels that are about accesses. Accesses that agree in all of them form a class, which is named
 * once.
 */
#pragma once

#include "analysis/memory/accesses.h"

/* What was last worked out for an accessor, whose next access is usually much the same. */
struct class_memo {
	uint64_t address, physical_page;
	uint32_t area;
	uint32_t class_plus_one;
	bool is_whole; /* all of the area is of that class */
};

struct access_labeller {
	struct accesses *accesses;
	const struct profile *profile; /* has the labels, and the dictionary for their values */
	bool by_name; /* leaves out all that differs from run to run, so that several recordings add up */

	struct label_list labels; /* those of the profile that are about accesses */
	bool is_by_address; /* one of them is */
	struct class_memo *memos; /* by accessor */
	struct variable_memo *variables; /* likewise */
	MAP(const struct data_access *) classes; /* the first access of each, in the dictionary */
	MAP(struct label_value) values; /* by label and key */
	MAP(uint32_t) sets; /* by set and class; plus 1 */
	struct buffer scratch;
};

/* Set the first three members, and zero the rest. It is to be freed also after an error. */
MUST_USE struct error *access_labeller_start(struct access_labeller *labeller);

MUST_USE struct error *access_labeller_find_(struct access_labeller *labeller, const struct access *access);

/* Classes are numbered in the order of their first accesses. */
MUST_USE static inline struct error *access_labeller_classify(struct access_labeller *labeller,
							      const struct access *access, uint32_t *class)
{
	const struct class_memo *memo = &labeller->memos[access->accessor];

	if (!memo->class_plus_one || memo->area != access->area ||
	    (!memo->is_whole &&
	     (memo->address != access->address || memo->physical_page != access->physical_page)))
		TRY(access_labeller_find_(labeller, access));
	*class = memo->class_plus_one - 1;
	return NULL;
}

/*
 * Replaces `*set`, one of the dictionary's label sets, by the same with the class's values. NO_ID stands for
 * a set in which nothing is known.
 */
MUST_USE struct error *access_labeller_apply(struct access_labeller *labeller, uint32_t class, uint32_t *set);

/* Suits CLEANUP. */
void access_labeller_free(struct access_labeller *labeller);
