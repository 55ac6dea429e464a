/*
 * The functions of two builds, matched by name, each with its cost in every run. analysis/diff/noise.h judges
 * them. With other sort keys the rows of those keys take the place of functions, here and in the noise model.
 */
#pragma once

#include "analysis/diff/course.h"
#include "analysis/diff/wall_runs.h"

/* How much slower a machine can run one build in one run than in another, as a part of the faster. */
#define MACHINE_SWING 0.25

enum verdict {
	VERDICT_NOISE, /* chance explains the change */
	VERDICT_SMALL, /* it does not, but the change is below the thresholds */
	VERDICT_SLOWER,
	VERDICT_FASTER,
	VERDICT_UNKNOWN /* for the total of single runs, where MACHINE_SWING could explain the change */
};

/* Costs are sums of periods. */
struct run_cost {
	double self, total;
	double parts[PART_COUNT]; /* of wall-time, in the cost that is compared */
};

struct compared {
	uint32_t entry_key, code_key; /* see comparison_cell() */
	const char *name; /* its cells, for messages */
	const char *symbol; /* NULL unless a key is the function */
	/* The last by name of those that have the cost that is compared, after the change if there is one. */
	const char *object;
	bool is_object_after;
	enum code_kind kind; /* CODE_KERNEL if all its code is, and CODE_JIT if any is */
	struct run_cost *runs;
	struct weight self[2], total[2]; /* by side, over all its runs */
	struct weight waits[2]; /* the wall-time that is not running, in the cost that is compared */
	struct course self_course[2], total_course[2];

	/* Of the mean run, in the cost that is compared. */
	double before, after;
	double change; /* from `before` to `after` without the drift */
	double drift; /* as the other rows show it; 0 for a row that is only measured */
	double noise; /* the largest change that chance explains */
	enum verdict verdict;
};

struct comparison_options {
	struct column_list sort; /* what tells rows apart */
	uint32_t runs[2]; /* the recordings are the runs of one side, then of the other */
	uint32_t events[2];
	const char *event_name; /* of the first side */
	bool children; /* compare inclusive costs */
	bool absolute; /* the runs did the same work at the same speed, so there is no drift */
	double threshold; /* the least change that matters, as a part of the function's cost */
	double min_share; /* likewise, as a part of the total */
	bool counts_work; /* the event is instructions, which the machine's speed leaves alone */
	bool counts_bytes;
	const u64_vector *block_sizes; /* by sample; see analysis/diff/bytes.h */
	bool waits; /* the event is off-CPU time, which does not follow the machine's speed */
	const struct wall_run *wall_runs; /* by run; NULL unless the event is wall-time */
	bool is_narrowed; /* to some threads or code */
};

struct comparison {
	struct comparison_options options;
	VECTOR(struct compared) functions; /* the largest change first */
	struct compared all;
	/* Only for wall-time: how long a run lasted, and by side the idle time of the mean run. */
	struct compared elapsed;
	double idle[2];
	double drift; /* the factor by which the typical function's cost changed */
	bool has_drift; /* else too few functions show it, or none is asked for, and it is 1 */
	bool has_fixed_length; /* all runs lasted equally long, so a slower build did less work */
	bool knows_speed; /* by the drift, by --absolute, or by an event that does not follow it */
	bool lacks_reference; /* a function is flagged, though nothing else shows the machine's speed */
	const struct keys *entry_keys;
	struct keys code_keys; /* see analysis/diff/stable_keys.h */
	u32_vector step_keys; /* among those, by the grouping's step */
	struct arena arena;
};

/*
 * The profile must list its samples, and keep threads and recordings apart. `admitted` is grouped by the
 * options' `sort`, and must outlive the comparison. That starts zeroed but for its options, and is to be
 * freed also after an error.
 */
MUST_USE struct error *comparison_build(struct comparison *comparison, const struct admitted *admitted);

/* The column is one of the options' `sort`, or else dso. */
struct cell comparison_cell(const struct comparison *comparison, const struct compared *row,
			    const struct column *column);

/* Whether the one sort key is the function. */
bool comparison_is_by_function(const struct comparison_options *options);

void comparison_free(struct comparison *comparison);

/* 0 for a recording from before the change, and 1 for one from after it. */
static inline bool comparison_side(const struct comparison_options *options, uint32_t recording)
{
	return recording >= options->runs[0];
}

static inline bool comparison_has_drift(const struct comparison_options *options)
{
	return !options->absolute && !options->waits && !options->counts_bytes;
}

static inline bool verdict_is_flagged(enum verdict verdict)
{
	return verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER;
}

/* Short and stable, for machines too. */
const char *verdict_name(enum verdict verdict);
