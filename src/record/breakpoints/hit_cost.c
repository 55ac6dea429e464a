#include "record/breakpoints/hit_cost.h"

#include <linux/hw_breakpoint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "record/counters/open.h"

enum {
	TRIALS = 31,
	PAUSE = 100000, /* nanoseconds. A hit costs less right after another, which is not how most come */
	RING_PAGES = 16,
	TYPICAL_STACK = 4096, /* a hit copies only what the stack has, and sonde's own is deep */
	PADDING_WORDS = 256
};

/* Returns where its return address is, on x86-64. */
__attribute__((noinline)) static uintptr_t probed(void)
{
	__asm__ volatile("");
	return (uintptr_t)__builtin_frame_address(0) + sizeof(void *);
}

/* The padding keeps that place out of reach of the clock's frames. */
__attribute__((noinline, no_sanitize_address)) static uintptr_t call_probed(void)
{
	volatile uintptr_t padding[PADDING_WORDS];

	padding[0] = probed();
	return padding[0];
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns the median time of a call. It has no breakpoint if `type` is 0, or if none can be set. */
__attribute__((noinline)) static uint64_t time_call(struct perf_event_attr attr, uint32_t type)
{
	size_t size = (RING_PAGES + 1) * (size_t)sysconf(_SC_PAGESIZE);
	uint64_t times[TRIALS];

	attr.bp_type = type;
	attr.sample_stack_user = min_u64(attr.sample_stack_user, TYPICAL_STACK);
	attr.bp_addr = type == HW_BREAKPOINT_X ? (uintptr_t)probed : call_probed();
	attr.disabled = attr.inherit = attr.inherit_thread = false;

	int fd = type ? counter_open_attr(&attr, (struct open_args){ 0, -1, -1, -1 }) : -1;
	/* The kernel overwrites a read-only ring buffer. Without one, only the copying is left out. */
	void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	for (size_t i = 0; i < TRIALS; i++) {
		uint64_t start = clock_now(CLOCK_MONOTONIC);

		for (uint64_t end = start + (type ? PAUSE : 0); start < end;)
			start = clock_now(CLOCK_MONOTONIC);
		call_probed();
		times[i] = clock_now(CLOCK_MONOTONIC) - start;
	}
	if (ring != MAP_FAILED)
		munmap(ring, size);
	if (fd >= 0)
		close(fd);
	qsort(times, TRIALS, sizeof(*times), by_value);
	return times[TRIALS / 2];
}

/* A watchpoint is hit twice: by the call, and by the return. */
struct hit_costs hit_costs_measure(const struct perf_event_attr *attr)
{
	uint64_t bare = time_call(*attr, 0), executed = time_call(*attr, HW_BREAKPOINT_X);
	uint64_t watched = arch_native() == ARCH_X86_64 ? time_call(*attr, HW_BREAKPOINT_RW) : 0;
	uint64_t cost = executed - min_u64(executed, bare);

	return (struct hit_costs){ cost, watched - min_u64(watched, bare + 2 * cost) };
}
