/* For two threads that must run at the same time, however busy the machine is. */
#include <sched.h>

enum {
	TURNS = 20000,
	MEETINGS = 100
};

static struct {
	long value __attribute__((aligned(128)));
} progress[2];
static __thread long own, seen, meetings;

static void pin(long index)
{
	cpu_set_t allowed, one;
	int cpu = -1;

	own = index;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long i = 0; i <= index; i += CPU_ISSET(cpu, &allowed) != 0)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

/* Until the other thread has been seen to move often enough, or has ended. */
static int goes_on(void)
{
	long other = __atomic_load_n(&progress[!own].value, __ATOMIC_RELAXED);

	meetings += other != seen;
	seen = other;
	__atomic_store_n(&progress[own].value, meetings < MEETINGS ? progress[own].value + 1 : -1,
			 __ATOMIC_RELAXED);
	return meetings < MEETINGS && other >= 0;
}
