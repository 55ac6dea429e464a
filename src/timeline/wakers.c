#include "timeline/wakers.h"

#include "base/sort.h"

enum {
	/*
	 * An exit is recorded before the kernel frees the process's memory, closes its files and tells of it.
	 */
	MAX_PROCESS_TEARDOWN = 30000000,
	MAX_THREAD_TEARDOWN = 500000,
	/* The end of a wait is worked out from the scheduler's clock, which can be behind by so much. */
	MAX_EARLY_END = 100000,
	MAX_EXITS_TRIED = 256
};

struct exit {
	uint64_t time;
	const struct thread_life *life;
	int32_t parent_pid; /* of its process, or 0 */
	bool ends_process;
};

typedef VECTOR(struct exit) exit_list;

static int32_t parent_pid_of(const struct thread_states *states, const struct thread_life *life)
{
	const struct thread_life *main = thread_states_find(states, life->pid, thread_life_end(life));
	const struct thread_life *parent =
		main ? thread_states_find(states, main->parent_tid, thread_life_start(main)) : NULL;

	return parent ? parent->pid : 0;
}

static struct error *list_exits(const struct thread_states *states, exit_list *exits)
{
	vector_for_each(life, &states->lives) {
		const struct thread_life *main = thread_states_find(states, life->pid, thread_life_end(life));
		bool ends_process =
			main && main->has_exited && thread_life_end(main) <= thread_life_end(life);

		if (life->has_exited)
			TRY_ALLOC(vector_push(exits,
					      (struct exit){ thread_life_end(life), life,
							     parent_pid_of(states, life), ends_process }));
	}
	TRY_ALLOC(vector_sort_by_key(exits));
	return NULL;
}

/* Only a wait for a child cannot have ended otherwise, so any other must end soon after the exit. */
static bool can_end(const struct exit *exit, const struct thread_life *life, const struct stretch *wait)
{
	uint64_t delay = wait->end - min_u64(exit->time, wait->end);
	bool is_child = exit->parent_pid == life->pid;

	if (exit->life == life || (exit->time > wait->end + MAX_EARLY_END && wait->wait_kind != WAIT_CHILD))
		return false;
	if (exit->life->pid == life->pid)
		return wait->wait_kind == WAIT_CHILD ||
		       (wait->wait_kind == WAIT_UNKNOWN && delay <= MAX_THREAD_TEARDOWN);
	if (!exit->ends_process)
		return false;
	switch (wait->wait_kind) {
	case WAIT_CHILD:
		return is_child || !exit->parent_pid;
	case WAIT_PIPE:
		return delay <= MAX_PROCESS_TEARDOWN;
	case WAIT_POLL:
	case WAIT_SIGNAL:
	case WAIT_OTHER:
	case WAIT_UNKNOWN:
		return is_child && delay <= MAX_PROCESS_TEARDOWN;
	default:
		return false;
	}
}

static uint64_t time_of_resuming(const struct thread_life *life, const struct stretch *wait)
{
	while (wait < vector_last(&life->stretches) && wait[1].state == THREAD_RUNNABLE)
		wait++;
	return wait->end;
}

/*
 * Only the time at which the thread ran again is certain. The end of the wait is an estimate, and can lie
 * before the exit that caused it. So the nearest exit on either side counts.
 */
static const struct thread_life *find_exit(const exit_list *exits, const struct thread_life *life,
					   const struct stretch *wait)
{
	const struct exit *all = exits->items, *found = NULL;
	size_t middle = vector_count_up_to(exits, wait->end);
	uint64_t latest = time_of_resuming(life, wait);

	for (size_t i = middle; !found && i-- && middle - i <= MAX_EXITS_TRIED && all[i].time >= wait->start;)
		found = can_end(&all[i], life, wait) ? &all[i] : NULL;
	if (found)
		latest = min_u64(latest, wait->end + (wait->end - found->time));
	for (size_t i = middle; i < exits->count && i - middle < MAX_EXITS_TRIED && all[i].time <= latest;
	     i++)
		if (can_end(&all[i], life, wait))
			return all[i].life;
	return found ? found->life : NULL;
}

/* A packet is the only thing that a thread can send by way of a soft interrupt. */
static bool is_by_chance(const struct stretch *wait)
{
	return wait->flags & STRETCH_WOKEN_IN_SOFTIRQ && wait->wait_kind != WAIT_NETWORK &&
	       wait->wait_kind != WAIT_POLL && wait->wait_kind != WAIT_UNKNOWN;
}

static struct wait_cause cause_of(const struct wakers *wakers, const exit_list *exits,
				  const struct thread_life *life, const struct stretch *wait)
{
	const struct thread_states *states = wakers->states;
	const struct thread_life *waker = NULL;

	if (wait_goes_on(life, wait))
		return *wakers_cause(wakers, life, wait + 1);
	if (wait->waker && !is_by_chance(wait))
		waker = thread_states_find(states, wait->waker, wait->end);
	else if (!wait->waker && wait < vector_last(&life->stretches) && wait[1].state != THREAD_UNKNOWN)
		waker = find_exit(exits, life, wait);
	if (!waker || waker == life || (wait->waker && thread_life_end(waker) < wait->end))
		return (struct wait_cause){ 0 };
	return (struct wait_cause){ waker - states->lives.items + 1, .is_exit = !wait->waker };
}

struct error *wakers_find(struct wakers *wakers, const struct thread_states *states)
{
	CLEANUP(vector_cleanup) exit_list exits = { 0 };
	size_t count = 0;

	wakers->states = states;
	vector_for_each(life, &states->lives) {
		TRY_ALLOC(vector_push(&wakers->first_causes, count));
		count += life->stretches.count;
	}
	TRY_ALLOC(vector_resize(&wakers->causes, count));
	TRY(list_exits(states, &exits));
	vector_for_each(life, &states->lives) {
		for (size_t i = life->stretches.count; i--;) {
			const struct stretch *stretch = &life->stretches.items[i];

			if (stretch->state == THREAD_BLOCKED)
				*wakers_cause(wakers, life, stretch) =
					cause_of(wakers, &exits, life, stretch);
		}
	}
	return wakers_find_gil_holders_(wakers);
}

void wakers_free(struct wakers *wakers)
{
	vector_free(&wakers->first_causes);
	vector_free(&wakers->causes);
}
