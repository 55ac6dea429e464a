/* Adds weights to a profile, with one entry for each distinct key. */
#pragma once

#include "profile/profile.h"

/* Set `profile`, which has a dictionary and no entries, and zero the rest. */
struct profile_builder {
	struct profile *profile;
	struct interner keys;
	struct buffer key;
};

/* Copies the context and the frames. Sets `*number`, unless that is NULL, to the place of the sum. */
MUST_USE struct error *profile_builder_add(struct profile_builder *builder, const struct profile_entry *entry,
					   uint32_t *number);

/* Hands the keys to the profile, and frees the rest. Suits CLEANUP. */
void profile_builder_finish(struct profile_builder *builder);
