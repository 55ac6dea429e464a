#include "record/breakpoints/hit_cost.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/counters/open.h"

enum {
	TRIALS = 101,
	RING_PAGES = 16
};

__attribute__((noinline)) static void probed(void)
{
	__asm__ volatile("");
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t time_call(void)
{
	uint64_t times[TRIALS];

	for (size_t i = 0; i < TRIALS; i++) {
		uint64_t start = clock_now(CLOCK_MONOTONIC);

		probed();
		times[i] = clock_now(CLOCK_MONOTONIC) - start;
	}
	qsort(times, TRIALS, sizeof(*times), by_value);
	return times[TRIALS / 2];
}

uint64_t hit_cost_measure(const struct perf_event_attr *attr)
{
	struct perf_event_attr own = *attr;
	size_t size = (RING_PAGES + 1) * (size_t)sysconf(_SC_PAGESIZE);
	uint64_t bare = time_call();

	own.bp_addr = (uintptr_t)probed;
	own.disabled = own.inherit = own.inherit_thread = own.sigtrap = false;

	CLEANUP(file_close) int fd = counter_open_attr(&own, (struct open_args){ 0, -1, -1, -1 });

	if (fd < 0) {
		fd = -1;
		return 0;
	}

	/* The kernel overwrites a read-only ring buffer. Without one, only the copying is left out. */
	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	uint64_t probed_time = time_call();

	if (ring != MAP_FAILED)
		munmap(ring, size);
	return probed_time - min_u64(probed_time, bare);
}
