/*
 * Judges a comparison of wall-time. The running time is sampled, so noise.h judges it as it does CPU time.
 * The rest is measured, and varies only with the machine: repeated runs show by how much. Between single runs
 * a timer is trusted, another wait may swing like the machine's speed, and any wait for a CPU may be its
 * load.
 */
#pragma once

#include "analysis/diff/comparison.h"

/* In place of noise_judge(). So far only the running time is in the rows' weights. */
MUST_USE struct error *elapsed_judge(struct comparison *comparison);

/* The row's time in that state, in the mean run of that side. */
double elapsed_time_in(const struct comparison *comparison, const struct compared *row,
		       enum thread_state state, int side);

/* The state that has the most of the row's change. */
enum thread_state elapsed_main_state(const struct comparison *comparison, const struct compared *row);

/* Whether its rise is more in waits for others than in its own work and timers. */
bool elapsed_may_follow_load(const struct comparison *comparison, const struct compared *row);

/*
 * How much of the change in the elapsed time could come from the machine's load. That is the path's whole
 * wait for a CPU, and not only its growth, since it also changes how the threads' work overlaps.
 */
double elapsed_load(const struct comparison *comparison);
