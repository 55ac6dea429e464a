/*
 * The results of `stat`. A multiplexed event ran for only a part of the time that it was enabled, and its
 * value is an estimate for the whole.
 */
#pragma once

#include "record/events/event.h"
#include "record/stat/places.h"

/* The mean and spread of a value over repeated runs. */
struct spread {
	double mean, squares; /* the sum of the squared deviations */
};

struct count {
	char name[EVENT_NAME_SIZE], unit[32];
	const char *cgroup; /* up to a comma; or NULL */
	uint32_t type;
	uint64_t config;
	uint8_t levels; /* equal for events that leave out the same privilege levels */
	enum tool_event tool;
	int32_t place, tid; /* an index of struct cpu_places, and a thread; -1 unless the row is for one */
	struct count_label label; /* of the place, or the thread's name */
	uint32_t cpus; /* that the event was counted on in that place */
	bool is_supported;

	uint64_t runs; /* in which it was counted */
	struct spread value; /* in `unit` */
	uint64_t raw, enabled, running; /* sums over the runs; times in nanoseconds */

	/* These are used only until counts_settle(). */
	double scale, estimate;
	uint64_t covered; /* the enabled time of the descriptors that ran at all */
	const char *cores; /* if it follows tasks, but only on this list of CPUs; else NULL */
};

typedef VECTOR(struct count) count_list;

/* The struct starts out zeroed. */
struct counts {
	count_list rows;
	uint64_t runs;
	uint64_t time; /* nanoseconds from the start to the reading */
	struct spread elapsed, user_time, system_time; /* likewise in nanoseconds */
	uint64_t context_switches; /* of this run alone */
	bool has_usage; /* the last three are known */
};

static inline bool count_is_clock(const struct count *count)
{
	return count->type == PERF_TYPE_SOFTWARE && count->config <= PERF_COUNT_SW_TASK_CLOCK && !count->tool;
}

/* Adds one descriptor's part. */
void count_add(struct count *count, uint64_t value, uint64_t enabled, uint64_t running);

/* Works out the value of each row from its parts. */
void counts_settle(struct counts *counts, bool scales);

/* `run` has the same rows as the earlier runs. */
MUST_USE struct error *counts_add_run(struct counts *all, const struct counts *run);

/* Returns the standard error of the mean. */
double spread_error(struct spread spread, uint64_t runs);

/* What a value means next to the others: 0.98 "CPUs utilized". `unit` is NULL if there is nothing to say. */
struct count_metric {
	double value;
	const char *unit;
};

struct count_metric count_metric(const struct counts *counts, const struct count *count);

void counts_free(struct counts *counts);
