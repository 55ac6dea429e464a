/*
 * What --off-cpu and --wall learn about a thread at one instant. A thread can leave one CPU and come back on
 * another, so marks are put in order of time before they are applied.
 */
#pragma once

#include "record/processes/sideband.h"

/* The kinds are in the order in which they happen at one instant. */
enum mark_kind {
	MARK_BIRTH, /* `other` made it */
	MARK_EXEC,
	MARK_RENAME,
	MARK_PRESENT, /* it exists as the recording begins, in some state */
	MARK_FOUND_BLOCKED,
	MARK_FOUND_RUNNING, /* or runnable */
	MARK_SAMPLE,
	MARK_WAKE, /* it wakes the thread `other`; `value` is its own id outside any namespace */
	MARK_NEW_TASK, /* the thread that it has just made has the id `other` outside any namespace */
	MARK_BLOCKS,
	MARK_PREEMPTED,
	MARK_RUNS,
	MARK_RUN_DELAY, /* `value` is all the time that it has waited for a CPU */
	MARK_EXIT,

	/* These are about no thread. */
	MARK_LOSS,
	MARK_LOSS_END,
	MARK_PASS /* a pass begins; all marks up to the time `value` have come */
};

/* What a CPU was doing at a MARK_WAKE. */
enum mark_context {
	MARK_IN_TASK,
	MARK_IN_SOFTIRQ,
	MARK_IN_INTERRUPT
};

struct mark {
	uint64_t time;
	int32_t pid, tid, other;
	uint16_t cpu;
	uint8_t kind, context;
	union {
		uint64_t value;
		void *sample; /* owned; only in the last stage, for MARK_SAMPLE and its MARK_FOUND_BLOCKED */
	};
};

typedef VECTOR(struct mark) mark_list;

/* Returns whether the record is a switch, a loss, or about the life of a thread. */
bool mark_of_record(const struct metadata *metadata, const struct record *record, struct mark *mark);
