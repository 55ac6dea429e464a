/*
 * A thread as the last stage of --wall knows it, and the parts that the stage is split into:
 *
 *	marks - lives.c - stretches -+- life_writer.c - states, and for each stretch:
 *	samples ---------------------'     running.c or blocked.c - samples of wall-time
 */
#pragma once

#include "format/wall.h"
#include "record/waits/marks.h"
#include "record/waits/thread_table.h"

/* Further flags of a stretch, which no file gets. */
enum {
	STRETCH_IS_GUESS = 0x20, /* no switch has shown that it began, nor what its state is */
	STRETCH_LACKS_DELAY =
		0x40, /* the runnable end of a wait, which stays empty until a run delay is read */
	STRETCH_AFTER_EXEC = 0x80,
	STRETCH_PRIVATE = STRETCH_IS_GUESS | STRETCH_LACKS_DELAY | STRETCH_AFTER_EXEC
};

/* A sample of the timer or the poller, as the file would have it. It is one allocation. */
struct held_sample {
	uint64_t time;
	uint64_t period; /* of the timer; BLOCKED_THREAD_PERIOD for the poller's */
	struct wall_sample wait; /* only for the poller's; its `start` is when the reading ended */
	int32_t joined; /* the thread whose exit that wait is for, or 0 */
	uint32_t raw_at, raw_end; /* the place of that field in `bytes` */
	uint32_t users; /* it is freed with the last */
	bool is_after_system_call, has_managed_frames;
	_Alignas(8) uint8_t bytes[];
};

/* Time of one class that has no sample yet. */
struct pending_time {
	uint64_t start, sum;
};

struct running_time {
	struct pending_time running, preempted;
	uint64_t preempted_at_last; /* how much of that came before the thread has waited */
	uint64_t paused; /* of the running time, how much went to sonde's reader, with the timer stopped */
	struct held_sample *last, *last_call; /* the timer's last sample, and its last after a system call */
	uint32_t since_call; /* samples */
	int64_t early; /* by how much the timer is ahead of the running time, or behind it */
	uint64_t gaps[12]; /* the latest times in the kernel between two samples */
	bool has_reader;
	bool has_waited; /* since the last sample */
};

/* A caught wait, which lends its stack to those of about its length. */
struct donor {
	uint64_t length;
	struct held_sample *sample;
	uint64_t lent[2]; /* the blocked and the runnable time */
};

struct blocked_time {
	struct held_sample *current; /* of the last wait, if that was caught */
	bool goes_on; /* that wait has more pieces */
	uint64_t last_length; /* of the last wait that is written, until the thread runs; else 0 */
	VECTOR(struct donor) donors;
};

struct life {
	struct thread_states_chunk head; /* only its ids and flags */
	uint16_t cpu;
	int32_t outer_tid; /* outside any namespace, or 0 */
	int32_t last_child;
	/* What is not written yet. Unless the thread has exited, the last one is open, and has no end. */
	VECTOR(struct stretch) stretches;
	VECTOR(struct held_sample *) samples; /* those that are not used yet */

	struct mark early_wake; /* one that came while it was on a CPU */
	uint64_t delay,
		delay_time; /* the last run delay that was read, and when; the time is 0 without one */
	uint64_t explained; /* the runnable time since then that records have shown */

	struct running_time running;
	struct blocked_time blocked;
};

static inline bool life_has_exited(const struct life *life)
{
	return life->head.flags & STATES_TO_EXIT;
}

struct lives {
	VECTOR(struct life *) all;
	struct thread_table by_tid, by_outer_tid; /* the latest life of each id */
	bool has_own_ids; /* see wall_has_own_thread_ids() */
	bool has_wakers;
	unsigned losses; /* that are going on */
	uint64_t applied; /* all marks up to this time */
	uint64_t written; /* no sample may be older than this any more */
};

/* lives.c */

/* Marks come in order of time. It takes over the mark's sample. */
MUST_USE struct error *lives_apply(struct lives *lives, struct mark *mark);

/* Frees the lives that have ended and are written. */
MUST_USE struct error *lives_prune(struct lives *lives);

void lives_free(struct lives *lives);

/* run_delay.c */

/* Turns the ends of the latest waits into runnable time, as far as the run delay has grown. */
void life_take_run_delay(struct life *life, const struct mark *mark, uint64_t written);

/* life_writer.c */

/* The owner sets the first four, and the rest starts zeroed. */
struct life_writer {
	struct buffer *out;
	const struct event *event; /* as the file has it */
	uint64_t period; /* of the timer */
	uint64_t piece; /* time that has waited this long for its end, or for a stack, is written */
	struct buffer samples;
	VECTOR(struct stretch) done;
	uint64_t count, first_time, last_time; /* of the samples */
};

/* Writes the life up to `until`. Unless `closes`, what can wait for a stack stays. */
MUST_USE struct error *life_write(struct life_writer *writer, struct life *life, uint64_t until,
				  uint64_t applied, bool closes);

/* Writes a sample with the stack of `held`, which may be NULL, unless the period is 0. */
void life_writer_add(struct life_writer *writer, const struct life *life, const struct held_sample *held,
		     struct wall_sample wall, uint64_t time, uint64_t period);

/* Lets `*slot` hold `sample` in place of what it held. Either may be NULL. */
void held_sample_set(struct held_sample **slot, struct held_sample *sample);

/* Drops the stacks that the thread could lend. */
void life_forget_stacks(struct life *life);

/* running.c: these take the stretches of running and of preemption, in order, with the timer's samples. */

/* Turns a preemption by sonde's own reader into running time. */
void running_add(struct life *life, struct stretch *stretch);
void running_take_sample(struct life_writer *writer, struct life *life, struct held_sample *sample);

/* Writes what has waited for a sample too long; or with `closes`, all. */
void running_flush(struct life_writer *writer, struct life *life, uint64_t time, bool closes);

/* blocked.c */

/* Takes a wait or the runnable time after it, and the poller's sample if it has one. Sets its flags. */
MUST_USE struct error *blocked_add(struct life_writer *writer, struct life *life, struct stretch *stretch,
				   struct held_sample *caught);

/* Writes the time of the writer's `done` stretches that were not caught. */
MUST_USE struct error *blocked_flush(struct life_writer *writer, struct life *life, uint64_t now);
