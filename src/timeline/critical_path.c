#include "timeline/critical_path.h"

#include "base/search.h"
#include "timeline/exits.h"
#include "timeline/wait_reach.h"

enum {
	/* Inferred wakers, and those of a damaged file, can form a circle. */
	MAX_CROSSINGS_AT_ONCE = 1000,
	/*
	 * The master of a server is idle but for this part of the time, and works less than that of a worker.
	 */
	MASTER_DIVISOR = 10
};

/* A thread that the one before it in the chain waits for. */
struct link {
	const struct thread_life *life;
	struct wait_reach reach;
};

struct walk {
	struct critical_path *path;
	const struct wakers *wakers;
	VECTOR(struct link) chain;
	uint64_t time; /* all after it is done */
	unsigned crossings; /* at that time */
};

static bool is_likelier_command(const struct thread_life *a, const struct thread_life *b)
{
	int order = COMPARE(a->pid != a->tid, b->pid != b->tid);

	order = order ?: COMPARE(a->parent_tid != 0, b->parent_tid != 0);
	order = order ?: COMPARE(b->was_born, a->was_born);
	order = order ?: COMPARE(a->pid, b->pid);
	return (order ?: COMPARE(thread_life_start(a), thread_life_start(b))) < 0;
}

/* A wait for a lock, a disk or a timer is a finding. One for a request is, unless others do the work. */
static bool leaves_work_to(const struct wakers *wakers, const struct thread_life *main,
			   const struct thread_life *worker)
{
	uint64_t lifetime = thread_life_end(main) - thread_life_start(main), idle = 0;

	vector_for_each(stretch, &main->stretches) {
		uint8_t kind = stretch->wait_kind;
		bool is_for_request = kind == WAIT_NETWORK || kind == WAIT_POLL || kind == WAIT_PIPE;

		if (!wakers_waker(wakers, main, stretch) && (kind == WAIT_CHILD || kind == WAIT_SIGNAL ||
							     (is_for_request && worker->pid != main->pid)))
			idle += stretch_length(stretch);
	}
	return lifetime - idle <= lifetime / MASTER_DIVISOR &&
	       thread_life_running_time(main) < thread_life_running_time(worker) / MASTER_DIVISOR;
}

static const struct thread_life *busiest_thread(const struct thread_states *states)
{
	const struct thread_life *busiest = states->lives.items;
	uint64_t most = 0;

	vector_for_each(life, &states->lives) {
		uint64_t time = thread_life_running_time(life);

		busiest = time > most ? life : busiest;
		most = max_u64(most, time);
	}
	return busiest;
}

const struct thread_life *critical_path_default_thread(const struct wakers *wakers)
{
	const struct thread_states *states = wakers->states;

	if (!states->lives.count)
		return NULL;

	const struct thread_life *main = states->lives.items, *last = main;

	vector_for_each(life, &states->lives)
		last = main = is_likelier_command(life, main) ? life : main;
	if (!main->has_exited) {
		const struct thread_life *busiest = busiest_thread(states);

		return leaves_work_to(wakers, main, busiest) ? busiest : main;
	}
	vector_for_each(life, &states->lives)
		if (life->pid == main->pid && thread_life_end(life) > thread_life_end(last))
			last = life;
	return thread_that_ends_process(main, last);
}

/* Gives the time back to `start` to the chain's last thread. The spans are in reverse until the end. */
static struct error *charge(struct walk *walk, uint64_t start)
{
	const struct link *link = vector_last(&walk->chain);
	struct critical_path *path = walk->path;

	start = max_u64(start, link->reach.start);
	if (path->spans.count && vector_last(&path->spans)->life == link->life)
		vector_last(&path->spans)->start = start;
	else
		TRY_ALLOC(vector_push(&path->spans, (struct path_span){ start, walk->time, link->life }));
	walk->time = start;
	walk->crossings = 0;
	return NULL;
}

static struct error *pass_gap(struct walk *walk, const struct stretch *gap)
{
	uint64_t end = walk->time;

	TRY(charge(walk, gap->start));
	walk->path->unknown += end - walk->time;
	walk->chain.count = 1;
	return NULL;
}

/* A thread that calls exec goes on under the id of the main thread, which has ended by then. */
static const struct thread_life *earlier_main(const struct thread_states *states,
					      const struct thread_life *life)
{
	uint64_t start = thread_life_start(life);

	return life->was_born && !life->parent_tid && start ? thread_states_find(states, life->tid, start - 1)
							    : NULL;
}

static const struct thread_life *maker_of(const struct thread_states *states, const struct thread_life *life)
{
	if (!earlier_main(states, life))
		return thread_states_find(states, life->parent_tid, thread_life_start(life));
	vector_for_each(other, &states->lives)
		if (other != life && other->pid == life->pid &&
		    thread_life_end(other) == thread_life_start(life))
			return other;
	return NULL;
}

static void leave_life(struct walk *walk)
{
	struct link *link = vector_last(&walk->chain);
	const struct thread_life *life = link->life, *maker = NULL;

	if (life->was_born && walk->time <= thread_life_start(life) &&
	    walk->crossings++ < MAX_CROSSINGS_AT_ONCE)
		maker = maker_of(walk->wakers->states, life);
	if (maker) {
		link->life = maker;
	} else if (walk->chain.count == 1) {
		walk->path->start = walk->time;
	} else {
		/* The waiter must keep this time, or the walk would cross over again. */
		walk->chain.count--;
		walk->crossings = MAX_CROSSINGS_AT_ONCE;
	}
}

static struct error *step(struct walk *walk)
{
	const struct link link = *vector_last(&walk->chain);
	const struct stretch *stretch = thread_life_stretch_at(link.life, walk->time - 1);

	if (walk->time <= link.reach.start) {
		walk->chain.count--;
		return NULL;
	}
	if (!stretch) {
		leave_life(walk);
		return NULL;
	}
	if (stretch->state == THREAD_UNKNOWN)
		return pass_gap(walk, stretch);

	const struct thread_life *waker = wakers_waker(walk->wakers, link.life, stretch);

	if (!waker && stretch->state == THREAD_BLOCKED && stretch->end <= link.reach.idle_before) {
		walk->chain.count--;
		return NULL;
	}
	if (!waker || walk->crossings++ >= MAX_CROSSINGS_AT_ONCE)
		return charge(walk, stretch->start);
	if (thread_life_end(waker) < walk->time)
		return charge(walk, max_u64(thread_life_end(waker), stretch->start));

	struct link next = { waker, wait_reach_of(walk->wakers, link.life, stretch) };

	next.reach.start = max_u64(next.reach.start, link.reach.start);
	TRY_ALLOC(vector_push(&walk->chain, next));
	return NULL;
}

static struct error *walk_back(struct walk *walk)
{
	struct critical_path *path = walk->path;

	TRY_ALLOC(vector_push(&walk->chain, (struct link){ path->life, { path->start } }));
	while (walk->time > path->start)
		TRY(step(walk));
	for (size_t i = 0, count = path->spans.count; i < count / 2; i++) {
		struct path_span span = path->spans.items[i];

		path->spans.items[i] = path->spans.items[count - 1 - i];
		path->spans.items[count - 1 - i] = span;
	}
	return NULL;
}

static int compare_by_life(const void *left, const void *right)
{
	const struct path_span *a = left, *b = right;

	return COMPARE(a->life, b->life) ?: COMPARE(a->start, b->start);
}

static struct error *index_by_life(struct critical_path *path)
{
	vector_for_each(span, &path->spans)
		TRY_ALLOC(vector_push(&path->by_life, *span));
	vector_sort(&path->by_life, compare_by_life);
	return NULL;
}

const struct path_span *critical_path_next(const struct critical_path *path, const struct thread_life *life,
					   uint64_t time)
{
	const struct path_span *spans = path->by_life.items;
	size_t count = life ? path->by_life.count : 0;
	size_t index = search_boundary(
		i, 0, count, spans[i].life < life || (spans[i].life == life && spans[i].end <= time));

	return index < count && spans[index].life == life ? &spans[index] : NULL;
}

struct error *critical_path_find(struct critical_path *path, const struct wakers *wakers,
				 const struct thread_life *life, uint64_t from, uint64_t to)
{
	const struct thread_life *first = life;

	while (to > thread_life_start(life) && earlier_main(wakers->states, first))
		first = earlier_main(wakers->states, first);
	path->life = life;
	path->start = max_u64(from, thread_life_start(first));
	path->end = max_u64(min_u64(to, thread_life_end(life)), path->start);

	struct walk walk = { path, wakers, .time = path->end };
	struct error *error = walk_back(&walk);

	vector_free(&walk.chain);
	return error ?: index_by_life(path);
}
