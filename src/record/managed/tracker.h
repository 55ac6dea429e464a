/*
 * Follows the processes that have a runtime, from the mapping of its binary to their exec or end, and gives
 * each a set of events once it is attached.
 *
 * Samples are judged a pass later than the sideband, so a process keeps its phases by time for a while.
 */
#pragma once

#include "record/managed/binary.h"
#include "record/managed/code_log.h"
#include "record/managed/readers.h"
#include "record/managed/sightings.h"

/* From `since` on, until the next phase. */
struct phase {
	uint64_t since;
	bool has_frames; /* it has a runtime of a kind that sonde reads, whether or not this one can be */
	struct event_set *set; /* whose samples stand for the recording's own; or NULL */
};

struct tracked_runtime {
	const struct runtime *runtime;
	struct file_mapping file; /* its time is that of the mapping */
	struct sighting *sighting; /* NULL until the attachment has succeeded or was refused */
	struct runtime_instance *model; /* has the layout; NULL unless it succeeded */
	struct sighting *counted; /* has this process among its own; or NULL */
	bool is_inherited;
};

struct managed_process {
	struct tracker *tracker;
	int32_t pid;
	VECTOR(struct phase) phases;
	size_t runtime_count;
	struct tracked_runtime runtimes[MAX_RUNTIMES];
	uint64_t dump_mapped; /* when it mapped a jitdump, which then names its code; or 0 */
	uint64_t first_try, next_try; /* to attach, on CLOCK_MONOTONIC */
	uint64_t starting_until; /* its only runtime had not started by then, so no frames were missed */
	uint64_t failures;
	const struct sighting *last_attached; /* an exec into the same runtime makes no new process */
	bool needs_set, may_have_ended, is_listed;
};

/* The owner sets `context`, and the rest starts zeroed. */
struct tracker {
	struct stage_context *context;
	struct event_sets sets;
	struct readers readers;
	struct runtime_binaries binaries;
	struct sightings sightings;
	struct code_log code;
	struct sideband_queue sideband;
	u32_vector unsettled; /* the processes that have something to be done */
	size_t process_count; /* of those with phases */
	uint64_t timeout;
};

MUST_USE struct error *tracker_observe(struct tracker *tracker, const struct sideband *sideband);

/* Acts on the sideband of one pass. No sample that is still to be judged is older than `horizon`. */
MUST_USE struct error *tracker_end_pass(struct tracker *tracker, uint64_t horizon);

/* Returns NULL for a process that has had no runtime. */
struct managed_process *tracker_find(const struct tracker *tracker, int32_t pid);

/* `process` may be NULL. */
struct phase managed_process_phase(const struct managed_process *process, uint64_t time);

/* Closes all sets. The readers must have stopped. */
void tracker_let_go(struct tracker *tracker);

void tracker_free(struct tracker *tracker);
