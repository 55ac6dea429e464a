/*
 * How long a cycle took, so that cycles can stand beside waits on one scale.
 *
 * A recording does not give the clock rate, but its samples show it: a sample's period was counted in the
 * time since the thread's last sample, less its waits. A thread may also have been kept from running, which
 * can only make a cycle look longer. So the answer is the lower quartile, with each sample weighed by its
 * period.
 */
#pragma once

#include "profile/profile.h"

/*
 * Sets `*nanoseconds`, or makes it 0 if the event does not count cycles or its samples do not tell. The
 * profile must list its samples, and keep threads apart.
 */
MUST_USE struct error *cycle_time_estimate(const struct profile *profile, const struct event *event,
					   double *nanoseconds);
