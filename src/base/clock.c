#include "base/clock.h"

uint64_t clock_now(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return timespec_nanoseconds(time);
}

uint64_t clock_resolution(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_getres(clock, &time);
	return timespec_nanoseconds(time);
}

int clock_limit_wait(int wait, uint64_t moment)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC),
		 left = moment > now ? (moment - now + MILLISECOND - 1) / MILLISECOND : 0;

	return (int)min_u64(left, wait < 0 ? INT32_MAX : wait);
}
