/* What the recorder found in a process after records may have been lost: see `struct survey_chunk`. */
#pragma once

#include "base/arena.h"
#include "format/chunk.h"
#include "format/record.h"
#include "timeline/range_history.h"

struct survey {
	struct survey_chunk head;
	struct surveyed_mapping mappings[];
};

/* In order of `from`. */
typedef VECTOR(const struct survey *) survey_list;

/* Returns whether the record is a whole survey. `*mappings` is for survey_keep(). */
MUST_USE bool survey_read(const struct record *record, struct survey_chunk *head, struct cursor *mappings);

/* NULL without memory. */
const struct survey *survey_keep(struct arena *arena, const struct survey_chunk *head,
				 struct cursor mappings);

/* The one that covers `time`, or NULL. Shortens `*valid` to times with the same answer. */
const struct survey *survey_at(const survey_list *surveys, uint64_t time, struct lifetime *valid);

/* Whether the survey found the same byte of the same file at that address as the record put there. */
bool survey_confirms(const struct survey *survey, const struct mmap_record *record,
		     struct runtime_address at);
