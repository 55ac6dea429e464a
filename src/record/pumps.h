/*
 * Threads that empty the ring buffers ahead of the drain, where it alone would be too slow or too late.
 *
 *	ring buffers ─ pump ═ batch ═╗
 *	ring buffers ─ pump ═ batch ═╩═ drain ─ stages
 *
 * A sample of --call-graph auto takes 32 KB, so an ordinary user's ring buffer holds 4 ms of them, which is
 * less than a stage may take to read a file. And copying them is most of the drain's work. A pump owns a few
 * ring buffers, and does nothing but copy their records into blocks, without the room that a stack copy
 * leaves empty. The unwinder takes over such a block as it is, so no single thread touches every stack.
 *
 * A pump has two batches of blocks, and fills one while the drain reads the other. For a pass, the drain asks
 * each pump to empty its ring buffers once more and to swap the batches. So a pass has all that was written
 * before it began, in the order of each ring buffer, as it does without pumps. There is no lock, since a pump
 * must never wait for a drain that was preempted.
 *
 * A pump whose batch is at its bound leaves the ring buffers alone until the next pass. The kernel then drops
 * records and counts them, so there is no second kind of loss.
 */
#pragma once

#include <stdatomic.h>

#include "record/drainer.h"

enum {
	PUMP_BLOCK_SIZE = 256 << 10
};

struct pump_block {
	uint8_t *bytes; /* from malloc(); a taker may exchange them for others of PUMP_BLOCK_SIZE */
	size_t size; /* of the whole records there */
};

/* What --threads asks for. Zeroed, it leaves the choice to pumps_plan(). */
struct pump_limits {
	bool is_given;
	size_t min_count, max_count;
};

struct pump_plan {
	size_t count; /* at most one for each ring buffer is started */
	uint64_t bound; /* in bytes, of all the batches that are being filled */
};

/* Zeroed, there are none. */
struct pumps {
	VECTOR(struct pump *) threads;
	int alarm_fd; /* while there are threads: an eventfd that is readable when a pass is due */
	atomic_bool leave_polling;
	atomic_bool have_started; /* all of them; only then may other threads look at `threads` */
	const struct counters *counters;
	const struct metadata *metadata;
};

/* Chooses as few pumps as these events need, which is none if the drain can keep up alone. */
struct pump_plan pumps_plan(const struct counters *counters, struct pump_limits limits);

/* Starts none if it cannot start all. `metadata` describes the events of `counters`. */
void pumps_start(struct pumps *pumps, struct pump_plan plan, struct counters *counters,
		 const struct metadata *metadata);

typedef struct error *pump_taker(void *context, struct pump_block *block);

/* Makes a pass. Adds to `fill`, and to `totals` before `take` gets the records that they count. */
MUST_USE struct error *pumps_collect(struct pumps *pumps, struct drain_totals *totals, struct ring_fill *fill,
				     pump_taker *take, void *context);

/*
 * Only one thread can poll a ring buffer. From now on others do, and call pumps_wake() as one of them fills.
 * It also holds for pumps that start later.
 */
void pumps_stop_polling(struct pumps *pumps);

/*
 * Any thread may call this with the index of a ring buffer, also while the pumps start. Returns false if
 * there are none yet.
 */
bool pumps_wake(const struct pumps *pumps, size_t ring);

/* Ends the threads, and drops what they still have. */
void pumps_stop(struct pumps *pumps);
