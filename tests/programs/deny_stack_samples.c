/* Preloaded, it has perf_event_open refuse stack copies, as a kernel without
 * CONFIG_HAVE_PERF_USER_STACK_DUMP. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

long syscall(long number, const struct perf_event_attr *first, long b, long c, long d, long e, long f);

long syscall(long number, const struct perf_event_attr *first, long b, long c, long d, long e, long f)
{
	__typeof__(&syscall) real = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_perf_event_open || !(first->sample_type & PERF_SAMPLE_STACK_USER))
		return real(number, first, b, c, d, e, f);
	errno = EINVAL;
	return -1;
}
