/* Which samples of a recording lead to data addresses, and how many of them did. */
#pragma once

#include "analysis/types/doubt.h"
#include "arch/access.h"
#include "engine/engine.h"

/* In order of preference. */
enum access_source {
	SOURCE_HARDWARE,
	SOURCE_WATCHPOINT,
	SOURCE_DECODED,
	SOURCE_FAULTS,
	SOURCE_ANY
};

/* "hardware", "watchpoint", "decoded" or "faults". */
const char *access_source_name(enum access_source source);

/* SOURCE_ANY for an event whose samples lead to no address. */
enum access_source access_source_of(const struct event *event, enum arch arch);

struct access_summary {
	/* These follow from the events. */
	enum access_source source;
	uint32_t event; /* the first of that source */
	uint64_t tick; /* nanoseconds between a thread's decoded samples, or 0 if they have no fixed pace */
	bool has_data_mappings, has_periods;

	uint64_t samples; /* of that source, which the filter admits */
	uint64_t count; /* those of them that have an address */
	uint64_t dropped[DOUBT_COUNT]; /* and the others */
	uint64_t unplaced; /* addresses in memory of which nothing is known */
	bool has_physical, has_latency, has_levels;
	bool has_origins; /* it is a recording of --heap */
	uint64_t on_heap,
		tracked; /* then: the addresses that may be in a block, and those with an allocation */

	/* Only after accesses_find_types(), and of the accesses outside the globals. */
	bool has_types;
	uint64_t types[TYPE_DOUBT_COUNT];
	uint64_t in_structs;
	uint64_t most_undescribed; /* the most of TYPE_NO_DEBUG_INFO that one object has, and its name */
	char undescribed_object[64];

	/* Only after access_profile_collect(): the accesses of each kind, and the sum of their periods. */
	uint64_t counts[OPERATION_COUNT];
	double periods[OPERATION_COUNT];
};

/*
 * Starts the summary. A recording that cannot give addresses is an ERROR_UNAVAILABLE with the command that
 * would.
 */
MUST_USE struct error *access_source_choose(const struct metadata *metadata, enum access_source wanted,
					    struct access_summary *summary);

/* Once it is complete: warns of what is missing, or is an ERROR_UNAVAILABLE if all is. */
MUST_USE struct error *access_summary_judge(const struct access_summary *summary, struct engine *engine);

/* `part` is of the recording at `path`. It is refused if its samples do not compare with those of the sum. */
MUST_USE struct error *access_summary_add(struct access_summary *sum, const struct access_summary *part,
					  const char *path);
