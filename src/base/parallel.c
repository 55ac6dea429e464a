#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

enum {
	MOST_DEFAULT_JOBS = 16
};

#define LONGEST_LOOKOUT (MILLISECOND / 2)
#define SLOW_YIELD MILLISECOND
#define CROWDED_SPELL (50 * MILLISECOND)

struct member {
	struct parallel_team *team;
	pthread_t thread;
	unsigned number;
	struct error *error;
	size_t failed_index;
};

struct parallel_team {
	parallel_task *task;
	void *context;
	size_t count;
	bool is_last_round;
	atomic_size_t next;

	/* Counters that threads wait for. */
	atomic_size_t rounds, finished, turns;
	pthread_mutex_t lock;
	pthread_cond_t counted;
	_Atomic uint64_t crowded_until;

	unsigned jobs, started; /* both with the calling thread */
	struct member members[PARALLEL_MAX_JOBS];
};

static void count_up(struct parallel_team *team, atomic_size_t *counter)
{
	pthread_mutex_lock(&team->lock);
	atomic_fetch_add(counter, 1);
	pthread_cond_broadcast(&team->counted);
	pthread_mutex_unlock(&team->lock);
}

/*
 * Waits a little without sleeping. Where other programs want the processor, each yield gives away a whole
 * time slice and sleeping is quicker, so a slow yield suspends this for a spell.
 */
static bool look_out(struct parallel_team *team, atomic_size_t *counter, size_t wanted)
{
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (uint64_t now = start; atomic_load(counter) < wanted;) {
		uint64_t before = now;

		if (now - start > LONGEST_LOOKOUT || now < atomic_load(&team->crowded_until))
			return false;
		sched_yield();
		now = clock_now(CLOCK_MONOTONIC);
		if (now - before > SLOW_YIELD)
			atomic_store(&team->crowded_until, now + CROWDED_SPELL);
	}
	return true;
}

static void await_count(struct parallel_team *team, atomic_size_t *counter, size_t wanted)
{
	if (look_out(team, counter, wanted))
		return;
	pthread_mutex_lock(&team->lock);
	while (atomic_load(counter) < wanted)
		pthread_cond_wait(&team->counted, &team->lock);
	pthread_mutex_unlock(&team->lock);
}

static void work(struct member *member)
{
	struct parallel_team *team = member->team;

	member->error = NULL;
	for (size_t index; (index = atomic_fetch_add(&team->next, 1)) < team->count;) {
		member->error = team->task(team->context, member->number, index);
		if (member->error) {
			member->failed_index = index;
			atomic_store(&team->next, team->count);
			break;
		}
	}
}

static void *serve(void *argument)
{
	struct member *member = argument;
	struct parallel_team *team = member->team;

	for (size_t round = 1;; round++) {
		await_count(team, &team->rounds, round);

		bool is_last = team->is_last_round;

		work(member);
		count_up(team, &team->finished);
		if (is_last)
			return NULL;
	}
}

static void prepare(struct parallel_team *team, unsigned jobs)
{
	*team = (struct parallel_team){ .lock = PTHREAD_MUTEX_INITIALIZER,
					.counted = PTHREAD_COND_INITIALIZER,
					.jobs = min_u64(jobs, PARALLEL_MAX_JOBS),
					.started = 1 };
	team->members[0].team = team;
}

static void start_threads(struct parallel_team *team)
{
	for (; team->started < team->jobs; team->started++) {
		struct member *member = &team->members[team->started];

		*member = (struct member){ .team = team, .number = team->started };
		if (pthread_create(&member->thread, NULL, serve, member))
			break;
	}
}

static struct error *take_first_error(struct parallel_team *team)
{
	struct member *first = &team->members[0];

	for (unsigned i = 1; i < team->started; i++) {
		struct member *member = &team->members[i];

		if (member->error && (!first->error || member->failed_index < first->failed_index)) {
			error_destroy(first->error);
			first = member;
		} else {
			error_destroy(member->error);
		}
	}
	return first->error;
}

struct error *parallel_team_run(struct parallel_team *team, size_t count, parallel_task *task, void *context)
{
	team->task = task;
	team->context = context;
	team->count = count;
	team->next = team->finished = team->turns = 0;
	count_up(team, &team->rounds);
	if (team->rounds == 1)
		start_threads(team);
	work(&team->members[0]);
	await_count(team, &team->finished, team->started - 1);
	for (unsigned i = 1; team->is_last_round && i < team->started; i++)
		pthread_join(team->members[i].thread, NULL);
	return take_first_error(team);
}

struct error *parallel_for(unsigned jobs, size_t count, parallel_task *task, void *context)
{
	struct parallel_team team;

	prepare(&team, min_u64(jobs, count));
	team.is_last_round = true;
	return parallel_team_run(&team, count, task, context);
}

struct error *parallel_team_create(unsigned jobs, struct parallel_team **team)
{
	*team = malloc(sizeof(**team));
	TRY_ALLOC(*team);
	prepare(*team, jobs);
	return NULL;
}

void parallel_team_await_turn(struct parallel_team *team, size_t index)
{
	await_count(team, &team->turns, index);
}

void parallel_team_end_turn(struct parallel_team *team)
{
	count_up(team, &team->turns);
}

void parallel_team_destroy(struct parallel_team *team)
{
	if (team && team->rounds) {
		team->is_last_round = true;
		error_destroy(parallel_team_run(team, 0, NULL, NULL));
	}
	free(team);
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
