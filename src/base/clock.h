/* Moments and spans of time, which are nanoseconds in a uint64_t everywhere. */
#pragma once

#include <time.h>

#include "base/common.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t timespec_nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_from(uint64_t nanoseconds)
{
	return (struct timespec){ (time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND) };
}

/* Three digits and a unit, as in "1.25 ms". */
struct time_text {
	char text[24];
};

struct time_text time_text(uint64_t nanoseconds);

/* Seconds as `script` shows them, to the microsecond or to the nanosecond: "12.000345". */
struct time_text seconds_text(uint64_t nanoseconds, bool is_exact);

uint64_t clock_now(clockid_t clock);
uint64_t clock_resolution(clockid_t clock);

/* Shortens a wait in milliseconds, which may be -1, so that it ends at `moment` on CLOCK_MONOTONIC. */
int clock_limit_wait(int wait, uint64_t moment);
