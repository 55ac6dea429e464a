/*
 * How many of the recorded threads were on a CPU at a given time.
 *
 * Switch records alone do not say it: a thread can run from before the recording, has none at its exit, and
 * some can be lost. So all that shows a thread to run counts as evidence, and it runs between two such marks
 * unless the first takes it off the CPU or the second puts it on.
 *
 * Zeroed, the table is empty and ready. It is filled from either marks or states, and then only read.
 */
#pragma once

#include "timeline/states.h"

/* The kinds are in the order in which they happen at one instant. */
enum run_mark_kind {
	RUN_MARK_BIRTH, /* by a fork, or by an exec that starts the recording */
	RUN_MARK_IN,
	RUN_MARK_SEEN, /* running */
	RUN_MARK_OUT, /* a switch or the exit */
	RUN_MARK_LOSS /* of no thread: records were lost just before */
};

struct run_mark {
	uint64_t time;
	int32_t tid;
	uint32_t kind;
};

typedef VECTOR(struct run_mark) run_marks;

/* What holds from `time` until the next step. */
struct parallelism_step {
	uint64_t time;
	int32_t threads;
	int32_t doubts; /* the threads whose records were lost; with any, `threads` is an estimate */
};

struct parallelism {
	VECTOR(struct parallelism_step) steps;
};

/* Sorts the marks. */
MUST_USE struct error *parallelism_from_marks(struct parallelism *parallelism, run_marks *marks);

MUST_USE struct error *parallelism_from_states(struct parallelism *parallelism,
					       const struct thread_states *states);

/* What held just before `time`, for a thread that ran until then. So there is at least one thread. */
struct parallelism_step parallelism_before(const struct parallelism *parallelism, uint64_t time);

/* The nanoseconds with doubts. */
uint64_t parallelism_unknown_time(const struct parallelism *parallelism);

static inline void parallelism_free(struct parallelism *parallelism)
{
	vector_free(&parallelism->steps);
}
