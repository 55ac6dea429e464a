/*
 * Whether tasks use a cache line in overlapping time, as far as samples can tell.
 *
 *	task A   | | || |  | ||                  | |  || |      two bursts
 *	task B        | || | |  | ||                            one, which overlaps A's first
 *
 * A user (a task as a reader or as a writer) is at the line in bursts, which end at a pause much longer than
 * its average. So the test needs no clock of its own, and suits a watchpoint as well as a rare hardware
 * sample. Two bursts conflict if they are of different tasks, one writes, and both have samples in their
 * common time, unless the two tasks ran only on one and the same CPU.
 *
 * Where a line has few samples, one burst spans many turns of tasks that never meet. Timers tick whatever a
 * task does, so tasks that do meet have samples at nearly the same time as often as chance predicts, and
 * tasks that take turns have hardly any. `struct nearness` counts that.
 */
#pragma once

#include "analysis/memory/accesses.h"

/* A bit for each byte of a line. */
typedef __uint128_t line_bytes;

static inline line_bytes line_bytes_of(unsigned offset, unsigned size)
{
	return (size >= 128 ? ~(line_bytes)0 : ((line_bytes)1 << (size ? size : 1)) - 1) << offset;
}

struct timed_access {
	uint64_t time;
	const struct access *access;
};

struct line_user {
	struct timed_access *accesses;
	uint32_t count;
	uint32_t task;
	bool writes;
};

struct burst {
	const struct timed_access *accesses; /* in order of time */
	uint32_t count;
	uint32_t user;
	uint32_t evidence; /* the most samples that it has in common with any one other burst */
	bool has_hitm;
	line_bytes bytes;
	line_bytes rival_bytes; /* of the bursts that it conflicts with */
	uint64_t first_conflict, last_conflict;
};

/* Samples that have one of a rival within `reach`. Those of several lines can be added up. */
struct nearness {
	double seen, expected;
	uint32_t enclosed; /* on both sides, which no handover explains */
};

/* Whether the line's own samples leave no doubt. The counting stops there. */
static inline bool nearness_is_proof(const struct nearness *nearness)
{
	return nearness->enclosed >= 3;
}

/* Set the first three members, and zero the rest. It serves for one line after another. */
struct overlap {
	const struct accesses *accesses;
	unsigned line_size;
	uint64_t reach; /* in nanoseconds; 0 leaves `nearness` empty */
	VECTOR(struct burst) bursts; /* of the last line */
	struct nearness nearness; /* likewise */
	bool met_on_one_cpu; /* likewise: bursts would conflict, had their tasks run on different CPUs */
	u32_vector open, evidence;
	VECTOR(struct timed_access) spare;
};

/* Sorts each user's accesses. If `*contended`, the bursts with evidence are those that took part. */
MUST_USE struct error *overlap_find(struct overlap *overlap, const struct line_user *users, size_t count,
				    bool *contended);

void overlap_free(struct overlap *overlap);
