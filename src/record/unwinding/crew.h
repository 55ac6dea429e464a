/*
 * Turns parcels of queued records into those of the file, with the timeline, workers and unwinder that read a
 * recording. One thread calls it; it starts others while there is enough to share.
 */
#pragma once

#include "record/unwinding/sample.h"

struct metadata;
struct unwind_crew;

/* `metadata` describes the events as the kernel has them. It learns the binaries' identities here. */
MUST_USE struct error *unwind_crew_create(struct metadata *metadata, const unwind_plans *plans,
					  struct unwind_crew **crew);

/* Accepts NULL. */
void unwind_crew_destroy(struct unwind_crew *crew);

/* Takes note of tasks, mappings and identities. Each parcel comes here first, in order. */
MUST_USE struct error *unwind_crew_survey(struct unwind_crew *crew, const struct parcel *first);

/*
 * Fills in `unwound` for `first` and the parcels after it, which must be ripe. `horizon` is from
 * unwind_crew_latest_time(), as of their survey.
 */
MUST_USE struct error *unwind_crew_run(struct unwind_crew *crew, struct parcel *first, uint64_t horizon);

/* Of the records surveyed so far. */
uint64_t unwind_crew_latest_time(const struct unwind_crew *crew);
