/*
 * A library for LD_PRELOAD that lends the kernel hardware counters: each is served by cpu-clock. It stands
 * for a CPU whose best precision is 1 and whose groups hold three events. Each event that it takes
 * is a line "TYPE CONFIG PID CPU LEADS" in the file $FAKE_PMU_LOG. With $FAKE_PMU_SHARED set, every count
 * reads as 1000, gathered in a quarter of the time.
 *
 * $FAKE_PMU_DRIVER lends it a real driver's habits:
 *	arm   as in Linux 6.1: it takes any precision, and no generic event that names a PMU
 *	ibs   precise events and type 11 exclude no guest, and the kernel only with bit 0 of config2
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_FDS = 1024
};

static int members[MAX_FDS], is_fake[MAX_FDS];

/* Returns 0 or an errno. */
static int refusal_of(const struct perf_event_attr *attr, int leader)
{
	const char *driver = getenv("FAKE_PMU_DRIVER") ?: "";
	int is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	if (!strcmp(driver, "arm"))
		return is_generic && attr->config >> 32 ? ENOENT : 0;
	if (attr->precise_ip > 1)
		return EOPNOTSUPP;
	if (!strcmp(driver, "ibs") && (attr->precise_ip || attr->type == 11) &&
	    (attr->exclude_guest || (attr->exclude_kernel && !(attr->config2 & 1))))
		return EINVAL;
	return leader >= 0 && members[leader] == 2 ? EINVAL : 0;
}

static long open_event(long (*real)(long, ...), const struct perf_event_attr *asked, int pid, int cpu,
		       int leader, long flags)
{
	struct perf_event_attr attr = *asked;
	int fake = attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT &&
		   attr.type != PERF_TYPE_BREAKPOINT;

	if (fake && refusal_of(&attr, leader)) {
		errno = refusal_of(&attr, leader);
		return -1;
	}
	if (fake) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = attr.config1 = attr.config2 = attr.branch_sample_type = 0;
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
		if (asked->branch_sample_type) /* its samples would not be as promised */
			attr.config = PERF_COUNT_SW_DUMMY;
	}

	/* Nothing but the caller's own tasks is ever watched. */
	long fd = real(SYS_perf_event_open, &attr, pid < 0 ? 0 : pid, cpu, leader, flags);
	const char *path = getenv("FAKE_PMU_LOG");
	FILE *log = fd >= 0 && fake && path ? fopen(path, "a") : NULL;

	if (log) {
		fprintf(log, "%u %llu %d %d %d\n", asked->type, asked->config, pid, cpu, leader < 0);
		fclose(log);
	}
	if (fd >= 0 && fd < MAX_FDS) {
		members[fd] = 0;
		is_fake[fd] = fake;
		if (leader >= 0)
			members[leader]++;
	}
	return fd;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	va_list list;
	long word[6];

	va_start(list, number);

	const struct perf_event_attr *first = va_arg(list, void *);

	for (int i = 1; i < 6; i++)
		word[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(real, first, (int)word[1], (int)word[2], (int)word[3], word[4]);
	return real(number, first, word[1], word[2], word[3], word[4], word[5]);
}

ssize_t read(int fd, void *bytes, size_t size)
{
	ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
	ssize_t got = real(fd, bytes, size);
	uint64_t *words = bytes;

	if (fd >= 0 && fd < MAX_FDS && is_fake[fd] && got == 3 * sizeof(*words) &&
	    getenv("FAKE_PMU_SHARED")) {
		words[0] = 1000;
		words[1] = 4000000;
		words[2] = 1000000;
	}
	return got;
}
