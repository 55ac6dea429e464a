/*
 * One run of `stat`: opens the events without samples, runs or monitors the target, and reads their values.
 */
#pragma once

#include <sys/resource.h>

#include "base/interner.h"
#include "record/control.h"
#include "record/counters/counters.h"
#include "record/stat/counts.h"
#include "record/target/target.h"

struct count_plan {
	char *const *command; /* may be NULL if there is a scope */
	struct scope scope;
	event_list events;
	struct sampling sampling; /* with `only_counts` */
	uint64_t duration; /* in nanoseconds, or 0 */
	enum count_split split;
	struct control *control; /* that pauses and resumes the events; or NULL */
	/* This is called for each of its commands, with the reason if that is refused; and around a delay. */
	void (*announce_command)(const char *command, const char *refusal);
	bool no_scaling, stdout_to_stderr;
};

/* The struct starts out zeroed. */
struct counting {
	const struct count_plan *plan;
	u32_vector cpus;
	struct target target;
	struct counters counters;
	uint64_t start, end; /* on CLOCK_MONOTONIC; `end` is 0 until then */
	struct stop_request stop;
	struct cpu_places places;
	struct rusage start_usage;
	u32_vector threads; /* those of the scope, for rows by thread */
	MAP(struct count_label) thread_labels; /* by thread id, read while the threads lived */

	/* These are as of the last counting_read(). */
	VECTOR(struct reading) readings; /* of all descriptors of all events */
	uint64_t read_time;
	struct rusage usage;
};

/* `plan` and `signals` must outlive the counting. counting_free() is needed even after an error. */
MUST_USE struct error *counting_start(struct counting *counting, const struct count_plan *plan,
				      const struct signals *signals, struct notes *notes);

/* Waits until that many nanoseconds after the start, or for the end with 0. Returns false at the end. */
bool counting_wait(struct counting *counting, uint64_t time);

/* Replaces `counts` with what was counted since the last call. */
MUST_USE struct error *counting_read(struct counting *counting, struct counts *counts);

/* Makes the next counting_read() cover all the time since the start. */
void counting_rewind(struct counting *counting);

/* Ends a command that still runs. */
struct target_ending counting_end(struct counting *counting);

void counting_free(struct counting *counting);
