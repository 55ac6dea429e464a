/* Turns CPU time into its share of the elapsed time: each period is divided by the threads that ran then. */
#pragma once

#include "profile/profile.h"

/*
 * The profile must have `parallelism`, a label whose number is at least 1. The former periods are kept in
 * `plain_periods`.
 */
MUST_USE struct error *profile_weigh_by_latency(struct profile *profile, const struct label *parallelism);
