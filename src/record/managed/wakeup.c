#include "record/managed/wakeup.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* In nanoseconds. */
enum {
	/* A reader that does not preempt waits for the next tick, which is seldom so near. */
	MAX_PROMPT_DELAY = 20000,
	/* From the wake-up to a switch that it has caused, even if another thread got the CPU first. */
	MAX_SWITCH_DELAY = 5000
};

struct wakeup wakeup_open(clockid_t clock, bool is_pinned, bool is_real_time)
{
	int fd = is_pinned && !is_real_time ? open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC) : -1;

	return (struct wakeup){ clock, is_real_time, fd };
}

void wakeup_before_sleep(struct wakeup *wakeup)
{
	wakeup->slept = clock_now(wakeup->clock);
}

/* The file has the time on the CPU, the run delay and the number of runs; or zeros. */
void wakeup_after_sleep(struct wakeup *wakeup)
{
	char text[80] = "", *at;

	wakeup->resumed = clock_now(wakeup->clock);
	wakeup->delay = wakeup->runs = 0;
	if (wakeup->schedstat_fd < 0 || pread(wakeup->schedstat_fd, text, sizeof(text) - 1, 0) <= 0)
		return;
	wakeup->delay = strtoull(text + strcspn(text, " "), &at, 10) - wakeup->total_delay;
	wakeup->runs = strtoull(at, NULL, 10) - wakeup->total_runs;
	wakeup->total_delay += wakeup->delay;
	wakeup->total_runs += wakeup->runs;
}

void wakeup_close(struct wakeup *wakeup)
{
	file_close(&wakeup->schedstat_fd);
}

enum wakeup_effect wakeup_effect_of(const struct wakeup *wakeup, uint64_t sampled, uint64_t switched)
{
	uint64_t woken = wakeup->resumed - min_u64(wakeup->delay, wakeup->resumed);

	/* The sample found the reader in a walk or waiting for the CPU, or the thread ran on for a while. */
	if (sampled < wakeup->slept || sampled > woken || switched > woken + MAX_SWITCH_DELAY)
		return WAKEUP_NONE;
	/* A second run can mean that a quota has held the reader up, which is no run delay. */
	return wakeup->is_real_time || (wakeup->runs == 1 && wakeup->delay <= MAX_PROMPT_DELAY)
		       ? WAKEUP_PROMPT
		       : WAKEUP_UNCERTAIN;
}
