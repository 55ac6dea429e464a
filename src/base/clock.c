#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>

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

struct time_text time_text(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double time = (double)nanoseconds;
	struct time_text made;
	size_t unit = 0;

	for (; time >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		time /= 1000;
	snprintf(made.text, sizeof(made.text), "%.*f %s",
		 !unit || time >= 99.95 ? 0
		 : time >= 9.995	? 1
					: 2,
		 time, units[unit]);
	return made;
}

struct time_text seconds_text(uint64_t nanoseconds, bool is_exact)
{
	struct time_text made;

	snprintf(made.text, sizeof(made.text), "%" PRIu64 ".%0*u", nanoseconds / SECOND, is_exact ? 9 : 6,
		 (unsigned)(nanoseconds % SECOND / (is_exact ? 1 : 1000)));
	return made;
}
