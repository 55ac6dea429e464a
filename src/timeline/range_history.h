/*
 * Which range of addresses was laid over an address last, as of a given time.
 *
 * Ranges are filed in grids whose cells grow fourfold from level to level, each range at the lowest level
 * where it touches at most two cells. A cell lists its ranges in order of time. So a range costs constant
 * memory however it is later cut up, and can be added at any time; a search reads one cell on each level
 * that is in use.
 *
 * A zeroed history is empty and ready. Any number of threads may search while none adds.
 */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "base/interner.h"

/* The times from `from` up to, and not including, `until`. */
struct lifetime {
	uint64_t from, until;
};

#define FOREVER ((struct lifetime){ 0, UINT64_MAX })

static inline bool lifetime_holds(struct lifetime lifetime, uint64_t time)
{
	return time - lifetime.from < lifetime.until - lifetime.from;
}

/* Shortens `lifetime` so that it stays on the same side of `change` as `time`. */
static inline void lifetime_cut(struct lifetime *lifetime, uint64_t change, uint64_t time)
{
	if (change <= time)
		lifetime->from = max_u64(lifetime->from, change);
	else
		lifetime->until = min_u64(lifetime->until, change);
}

/* The first member of whatever a history holds. It must not move. */
struct range {
	uint64_t start, end;
	uint64_t born;
	uint32_t order; /* set by the history: of two born together, the one added later lies on top */
	bool displaced; /* set by the history */
};

struct range_cell {
	uint64_t key; /* its level and number */
	VECTOR(struct range_link) links;
	VECTOR(struct range *) standing; /* may still hold displaced ones */
};

struct range_history {
	VECTOR(struct range_cell) cells;
	struct id_table index;
	uint32_t levels; /* a bit for each one in use */
	uint32_t count;
};

/* An empty range is ignored. */
MUST_USE struct error *range_history_add(struct range_history *history, struct range *range);

typedef void range_displaced(struct range *displaced, struct range *by);

/* Adds a range, and calls `displaced` for each range so added that it overlaps, unless another did before. */
MUST_USE struct error *range_history_displace(struct range_history *history, struct range *range,
					      range_displaced *displaced);

/* Returns NULL if nothing lay there yet. Shortens `*valid` to times around `time` with the same answer. */
struct range *range_history_find(const struct range_history *history, struct runtime_address at,
				 uint64_t time, struct lifetime *valid);

void range_history_free(struct range_history *history);
