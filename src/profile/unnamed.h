/* The samples that have no name, by object and reason. */
#pragma once

#include "profile/dictionary.h"

struct unnamed_group {
	const struct frame *frame; /* one of the group, which gives the object and the reason */
	uint64_t samples;
};

typedef VECTOR(struct unnamed_group) unnamed_groups;

/* The largest group comes first. */
MUST_USE struct error *unnamed_groups_find(const struct dictionary *dictionary, unnamed_groups *groups);

/* Short and stable, for machines: "stripped". */
const char *unnamed_name(enum unnamed reason);
