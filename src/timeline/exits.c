#include "timeline/exits.h"

#include "base/sort.h"

enum {
	MAX_PROCESS_TEARDOWN = 30000000, /* and as long again as it has run, which bounds its memory */
	MAX_THREAD_TEARDOWN = 500000,
	/* The other threads of a process that exits end within this time of its main thread. */
	MAX_GROUP_EXIT = 100000000,
	/* The scheduler's clock, which the run delay goes by, can be behind by so much. */
	MAX_EARLY_END = 100000,
	/* From closing its output to its exit, a process may take this, or that part of its reader's wait. */
	MAX_LAST_WORK = 1000000,
	LAST_WORK_DIVISOR = 8,
	MAX_EXITS_TRIED = 256
};

struct exit {
	uint64_t time;
	const struct thread_life *life;
	const struct thread_life *ender; /* stands for the process, if this may be its end; else NULL */
	uint64_t process_time; /* that all its threads have run */
	int32_t parent_pid; /* of its process, or 0 */
};

const struct thread_life *thread_that_ends_process(const struct thread_life *main,
						   const struct thread_life *last)
{
	return last->tid == main->tid || thread_life_end(last) - thread_life_end(main) > MAX_GROUP_EXIT
		       ? last
		       : main;
}

static const struct thread_life *main_of(const struct thread_states *states, const struct thread_life *life)
{
	return thread_states_find(states, life->pid, thread_life_end(life)) ?: life;
}

static struct exit exit_of(const struct thread_states *states, const struct thread_life *life,
			   const uint64_t *process_times)
{
	const struct thread_life *main = main_of(states, life);
	const struct thread_life *parent =
		thread_states_find(states, main->parent_tid, thread_life_start(main));
	struct exit exit = { thread_life_end(life), life, NULL, process_times[main - states->lives.items],
			     parent ? parent->pid : 0 };

	if (main->tid == main->pid && main->has_exited && thread_life_end(main) <= exit.time)
		exit.ender = thread_that_ends_process(main, life);
	return exit;
}

struct error *exits_list(struct exits *exits, const struct thread_states *states)
{
	CLEANUP(vector_cleanup) u64_vector process_times = { 0 }; /* by the main thread's life */

	exits->states = states;
	TRY_ALLOC(vector_resize(&process_times, states->lives.count));
	vector_for_each(life, &states->lives)
		process_times.items[main_of(states, life) - states->lives.items] +=
			thread_life_running_time(life);
	vector_for_each(life, &states->lives)
		TRY_ALLOC(!life->has_exited ||
			  vector_push(&exits->all, exit_of(states, life, process_times.items)));
	TRY_ALLOC(vector_sort_by_key(&exits->all));
	return NULL;
}

static uint64_t time_of_resuming(const struct thread_life *life, const struct stretch *wait)
{
	while (wait < vector_last(&life->stretches) && wait[1].state == THREAD_RUNNABLE)
		wait++;
	return wait->end;
}

bool wait_is_for_exit_of(const struct thread_life *waker, const struct thread_life *life,
			 const struct stretch *wait)
{
	return wait->wait_kind == WAIT_CHILD && waker->pid == life->pid && waker->has_exited &&
	       thread_life_end(waker) >= wait->start &&
	       thread_life_end(waker) <= time_of_resuming(life, wait);
}

/* Only a wait for a child cannot have ended otherwise, so any other must end soon after the exit. */
static bool can_end(const struct exit *exit, const struct thread_life *life, const struct stretch *wait)
{
	uint64_t delay = wait->end - min_u64(exit->time, wait->end);
	uint64_t teardown = MAX_PROCESS_TEARDOWN + exit->process_time;
	bool is_child = exit->parent_pid == life->pid;

	if (exit->life == life || (exit->time > wait->end + MAX_EARLY_END && wait->wait_kind != WAIT_CHILD))
		return false;
	if (exit->life->pid == life->pid)
		return wait->wait_kind == WAIT_CHILD ||
		       (wait->wait_kind == WAIT_UNKNOWN && delay <= MAX_THREAD_TEARDOWN);
	if (!exit->ender)
		return false;
	switch (wait->wait_kind) {
	case WAIT_CHILD:
		return is_child || !exit->parent_pid;
	case WAIT_PIPE:
		return delay <= (is_child ? teardown : MAX_PROCESS_TEARDOWN);
	case WAIT_SIGNAL:
		return is_child && delay <= max_u64(teardown, stretch_length(wait) / 2);
	case WAIT_NETWORK:
		return is_child && delay <= MAX_PROCESS_TEARDOWN;
	case WAIT_POLL:
	case WAIT_OTHER:
	case WAIT_UNKNOWN:
		return is_child && delay <= teardown;
	default:
		return false;
	}
}

/* The process ran as the wait ended, and did little more. With wake-ups, that would have been recorded. */
static bool has_closed_output(const struct exit *exit, const struct thread_life *life,
			      const struct stretch *wait, uint64_t resumed)
{
	const struct thread_life *writer = exit->ender;
	bool is_for_file = wait->wait_kind == WAIT_POLL || wait->wait_kind == WAIT_NETWORK;

	if (!writer || writer->pid == life->pid ||
	    (wait->wait_kind != WAIT_PIPE && !(is_for_file && exit->parent_pid == life->pid)))
		return false;
	return thread_life_time_in(writer, THREAD_RUNNING, wait->end - min_u64(wait->end, MAX_LAST_WORK),
				   resumed) &&
	       thread_life_time_in(writer, THREAD_RUNNING, resumed, exit->time) +
			       thread_life_time_in(writer, THREAD_BLOCKED, resumed, exit->time) <=
		       max_u64(MAX_LAST_WORK, stretch_length(wait) / LAST_WORK_DIVISOR);
}

/* The nearest exit on either side of the wait's end counts. */
const struct thread_life *exits_find_cause(const struct exits *exits, const struct thread_life *life,
					   const struct stretch *wait)
{
	const struct exit *all = exits->all.items, *found = NULL;
	size_t middle = vector_count_up_to(&exits->all, wait->end);
	uint64_t resumed = time_of_resuming(life, wait);
	uint64_t latest = resumed + (exits->states->has_wakers ? 0 : MAX_PROCESS_TEARDOWN);

	for (size_t i = middle; !found && i-- && middle - i <= MAX_EXITS_TRIED && all[i].time >= wait->start;)
		found = can_end(&all[i], life, wait) ? &all[i] : NULL;
	if (found)
		latest = min_u64(latest, wait->end + (wait->end - found->time));
	for (size_t i = middle;
	     i < min_u64(exits->all.count, middle + MAX_EXITS_TRIED) && all[i].time <= latest; i++) {
		if ((all[i].time <= resumed && can_end(&all[i], life, wait)) ||
		    (!exits->states->has_wakers && has_closed_output(&all[i], life, wait, resumed))) {
			found = &all[i];
			break;
		}
	}
	return !found ? NULL : found->life->pid == life->pid ? found->life : found->ender;
}

void exits_free(struct exits *exits)
{
	vector_free(&exits->all);
}
