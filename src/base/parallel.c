#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
	MOST_DEFAULT_JOBS = 16
};

struct team {
	parallel_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
};

struct member {
	struct team *team;
	pthread_t thread;
	unsigned number;
	struct error *error;
	size_t failed_index;
};

static void *work(void *argument)
{
	struct member *member = argument;
	struct team *team = member->team;

	for (size_t index; (index = atomic_fetch_add(&team->next, 1)) < team->count;) {
		member->error = team->task(team->context, member->number, index);
		if (member->error) {
			member->failed_index = index;
			atomic_store(&team->next, team->count);
			break;
		}
	}
	return NULL;
}

struct error *parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context)
{
	struct team team = { task, context, count, 0 };
	struct member members[PARALLEL_MAX_JOBS], *first = &members[0];
	unsigned wanted = min_u64(min_u64(jobs, count), PARALLEL_MAX_JOBS), started = 1;

	for (; started < wanted; started++) {
		members[started] = (struct member){ .team = &team, .number = started };
		if (pthread_create(&members[started].thread, NULL, work, &members[started]))
			break;
	}
	*first = (struct member){ .team = &team };
	work(first);
	for (unsigned i = 1; i < started; i++) {
		struct member *member = &members[i];

		pthread_join(member->thread, NULL);
		if (member->error && (!first->error || member->failed_index < first->failed_index)) {
			error_destroy(first->error);
			first = member;
		} else {
			error_destroy(member->error);
		}
	}
	return first->error;
}

unsigned parallel_default_jobs(void)
{
	cpu_set_t allowed;

	/* The call fails on machines with more processors than the set can hold. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return MOST_DEFAULT_JOBS;
	return min_u64(CPU_COUNT(&allowed), MOST_DEFAULT_JOBS);
}

int parallel_start_deaf(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, earlier;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);

	int errnum = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return errnum;
}
