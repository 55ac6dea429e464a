/*
 * Whether a thread was running, runnable or blocked at a given time, and who woke it. format/wall.h has the
 * stretches. Only a recording of --wall has them, and only an engine with `keeps_states` keeps them.
 *
 *	runnable (born) - running - blocked - runnable (woken) - running - runnable (preempted) - running
 *	                                    ^ the wake-up: `waker` of the blocked stretch, at its `end`
 *
 * The runnable stretch after a wait is left out if it is not known. The kernel reports no wake-up that an
 * exiting thread makes, as of a parent in wait(): such a wait has no waker unless it is a join that was read,
 * and ends about when the life with `has_exited` does. The scheduler can report a wake-up while its target is
 * still on the CPU, so a blocked stretch with a waker can be empty.
 *
 * Zeroed, the table is empty and ready. Any number of threads may search while none adds.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "format/wall.h"

/* The part of one thread's life that was recorded. A reused tid is another life. */
struct thread_life {
	int32_t pid, tid;
	int32_t parent_tid; /* the thread that made it, or 0 */
	bool was_born, has_exited; /* at its start and its end; else the recording began or ended there */
	VECTOR(struct stretch) stretches; /* at least one, in order and without gaps */
};

struct thread_states {
	VECTOR(struct thread_life) lives; /* those of one tid are in order of time */
	bool has_wakers; /* the recorder had the privilege to see wake-ups */
	MAP(u32_vector) lives_by_tid;
};

static inline uint64_t thread_life_start(const struct thread_life *life)
{
	return life->stretches.items[0].start;
}

static inline uint64_t thread_life_end(const struct thread_life *life)
{
	return vector_last(&life->stretches)->end;
}

static inline uint64_t stretch_length(const struct stretch *stretch)
{
	return stretch->end - stretch->start;
}

/* Takes the stretches that the record brings, if any. Records come in the order of the file. */
MUST_USE struct error *thread_states_take(struct thread_states *states, const struct record *record);

/*
 * Appends to the life that `head` names; its times and count are ignored. Time between two stretches becomes
 * THREAD_UNKNOWN, and a stretch that starts too early is dropped.
 */
MUST_USE struct error *thread_states_add(struct thread_states *states, const struct thread_states_chunk *head,
					 const struct stretch *stretches, size_t count);

/* The last life of that tid that started by `time`, which may have ended since; or NULL. */
const struct thread_life *thread_states_find(const struct thread_states *states, int32_t tid, uint64_t time);

/* The stretch with start <= time < end, or NULL. Its neighbours are beside it in the array. */
const struct stretch *thread_life_stretch_at(const struct thread_life *life, uint64_t time);

/* The nanoseconds in that state from `from` up to `to`. */
uint64_t thread_life_time_in(const struct thread_life *life, enum thread_state state, uint64_t from,
			     uint64_t to);

static inline uint64_t thread_life_running_time(const struct thread_life *life)
{
	return thread_life_time_in(life, THREAD_RUNNING, 0, UINT64_MAX);
}

void thread_states_free(struct thread_states *states);
