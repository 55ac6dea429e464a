/* The state of the stage in record/managed/stage.c, and the parts that it is split into. */
#pragma once

#include "record/managed/evidence.h"
#include "record/managed/sample_writer.h"
#include "record/managed/tracker.h"

struct held_samples {
	struct buffer records;
	uint64_t first_time; /* if there are any */
};

struct managed_stage {
	struct stage base;
	struct tracker tracker;
	struct evidence evidence;
	struct sample_writer writer;
	struct walker walker; /* for the threads that were found blocked; made when it is needed */
	struct held_samples earlier, latest;
	struct buffer inbox;
	bool attaches_ahead;
	uint64_t armed, last_pass_started;
	unsigned passes_in_round;
	bool has_held_in_round, owes_round;
};

/* intake.c */

/* The stage's `take`: holds samples in `latest`, keeps what the sets report, and passes on the rest. */
struct error *intake_take(void *state, const void *records, size_t size);

/* Likewise for the records that do not pass the drain. Sets `*was_full` if some may have been lost. */
MUST_USE struct error *intake_empty_inboxes(struct managed_stage *stage, bool *was_full);

/* failures.c */

/* A sample of the process has no frames. For one in several of those, this looks for the cause. */
MUST_USE struct error *failures_count(struct tracker *tracker, struct managed_process *process,
				      const struct sample *sample);

/* verdict.c */

/* Walks the threads of the samples in `latest` that were found blocked. */
MUST_USE struct error *verdict_read_blocked_threads(struct managed_stage *stage);

/*
 * Passes on those of the held samples that count, each with its frames or as unverified, and empties `held`.
 */
MUST_USE struct error *verdict_release(struct managed_stage *stage, struct held_samples *held);
