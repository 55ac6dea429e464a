#include "record/system/priority.h"

#include <sys/resource.h>

enum {
	BEST_NICE = -20,
	NICE_LIMIT_BASE = 20 /* RLIMIT_NICE counts down from this value */
};

bool priority_raise(void)
{
	struct rlimit limit;

	if (getpriority(PRIO_PROCESS, 0))
		return false;
	if (!setpriority(PRIO_PROCESS, 0, BEST_NICE))
		return true;
	return !getrlimit(RLIMIT_NICE, &limit) && limit.rlim_cur > NICE_LIMIT_BASE &&
	       !setpriority(PRIO_PROCESS, 0, NICE_LIMIT_BASE - (int)limit.rlim_cur);
}

void priority_restore(void)
{
	setpriority(PRIO_PROCESS, 0, 0);
}
