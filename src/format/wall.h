/*
 * What --wall stores. A thread's life is a row of stretches, each in one state, which CHUNK_THREAD_STATES
 * holds. The samples of WALL_EVENT give that time its stacks.
 *
 * A sample stands for a share of the stretches in a window of its thread's life: those with the sample's
 * state and STRETCH_CLASS flags. Its period is that share. The samples that have a window in common add up to
 * all of it, and no two windows of one class overlap, so the event adds up to the threads' lifetimes.
 */
#pragma once

#include "base/buffer.h"
#include "format/sample.h"

enum thread_state {
	THREAD_UNKNOWN, /* records were lost */
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	THREAD_STATE_COUNT
};

enum wait_kind {
	WAIT_UNKNOWN, /* also for a thread that is not blocked */
	WAIT_LOCK,
	WAIT_SLEEP,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_PIPE,
	WAIT_CHILD,
	WAIT_PAGE_FAULT,
	WAIT_POLL, /* for any of several kinds of file */
	WAIT_SIGNAL,
	WAIT_TERMINAL,
	WAIT_OTHER,
	WAIT_GIL, /* a lock too, as reports show it */
	WAIT_KIND_COUNT
};

/* In lower case, as reports show them. Both accept any number. */
const char *thread_state_name(unsigned state);
const char *wait_kind_name(unsigned kind);

enum {
	STRETCH_PREEMPTED = 1, /* it is runnable since it lost the CPU, and not since it was woken or born */
	STRETCH_CAUGHT = 2, /* a wait, or the runnable time after one, whose own stack was read */
	STRETCH_CLASS = STRETCH_PREEMPTED | STRETCH_CAUGHT,
	/*
	 * A soft interrupt woke it. `waker` caused that if it sent to a local socket, and else only ran then.
	 */
	STRETCH_WOKEN_IN_SOFTIRQ = 4,
	STRETCH_CONTINUES = 8, /* in a chunk: the thread's next stretch is more of this one */
	STRETCH_EXCLUSIVE = 0x10 /* a caught wait for a lock that has one holder, unlike a condition */
};

struct stretch {
	uint64_t start, end; /* `end` is the first instant after it */
	/* For a wait: the recorded thread that woke this one at `end`, or else that it joined; or 0. */
	int32_t waker;
	uint8_t state;
	uint8_t wait_kind; /* known only with STRETCH_CAUGHT */
	uint8_t flags;
};

enum {
	THREAD_STATES_VERSION = 1,
	MAX_CHUNK_STRETCHES = 4000
};

enum {
	STATES_FROM_BIRTH = 1, /* the first stretch starts as the thread is made */
	STATES_TO_EXIT = 2, /* the last ends as it exits */
	STATES_HAVE_WAKERS = 4 /* the recorder could see wake-ups */
};

/*
 * A CHUNK_THREAD_STATES: `count` stretches of one thread, without gaps. Each chunk stands alone, and comes
 * before the samples that stand for its time.
 */
struct thread_states_chunk {
	uint64_t start, end;
	int32_t pid, tid;
	int32_t parent_tid; /* the thread that made it, or 0 */
	uint16_t flags;
	uint16_t count;
};

/* Returns false for any other record, and for a damaged chunk. `stretches` is for the next function. */
bool thread_states_chunk_read(const struct record *record, struct thread_states_chunk *head,
			      struct cursor *stretches);

/* Reads the stretch that starts at `start`. */
struct stretch thread_states_chunk_next(struct cursor *stretches, uint64_t start);

/* Fills in the head's times and count, and appends as many chunks as it takes. */
void thread_states_chunk_encode(struct buffer *out, struct thread_states_chunk head,
				const struct stretch *stretches, size_t count);

enum stack_origin {
	STACK_OWN, /* it was read in the time that the sample stands for */
	STACK_BORROWED, /* from a similar wait, or from the time just before or after */
	STACK_NONE
};

const char *stack_origin_name(enum stack_origin origin);

/* The raw data of a sample of WALL_EVENT. The window ends at the sample's time. */
struct wall_sample {
	uint64_t start; /* of the window */
	uint64_t address; /* of the lock that is waited for, or 0 */
	uint8_t state, wait_kind, flags;
	uint8_t origin; /* an enum stack_origin */
	bool is_in_kernel; /* it ran in the kernel, which could not be sampled */
	const char *object; /* the file, socket or the like that is waited for; or "" */
};

/* Returns false for a sample of another event, or a damaged one. `object` points into the sample. */
bool wall_sample_read(const struct sample *sample, struct wall_sample *wall);

/* False for a sample of a wait, of the time in a run queue, and of the idle task. */
bool sample_is_of_running_thread(const struct sample *sample);

/* These change the bytes of a sample that was made on this machine. A sleep loses its lock. */
void wall_sample_set_kind(const struct sample *sample, enum wait_kind kind);
void wall_sample_set_start(const struct sample *sample, uint64_t start);

/* Appends the field PERF_SAMPLE_RAW. */
void wall_sample_encode(struct buffer *out, const struct wall_sample *wall);
