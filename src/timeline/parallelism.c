#include "timeline/parallelism.h"

#include "base/sort.h"

/* Until add_up(), the steps hold changes. */
static struct error *add_span(struct parallelism *parallelism, uint64_t start, uint64_t end, bool runs,
			      bool is_in_doubt)
{
	TRY_ALLOC(start >= end ||
		  (vector_push(&parallelism->steps, (struct parallelism_step){ start, runs, is_in_doubt }) &&
		   vector_push(&parallelism->steps, (struct parallelism_step){ end, -runs, -is_in_doubt })));
	return NULL;
}

static struct error *add_up(struct parallelism *parallelism)
{
	struct parallelism_step sum = { 0 }, *steps;
	size_t kept = 0;

	TRY_ALLOC(vector_sort_by_key(&parallelism->steps));
	steps = parallelism->steps.items;
	vector_for_each(change, &parallelism->steps) {
		sum = (struct parallelism_step){ change->time, sum.threads + change->threads,
						 sum.doubts + change->doubts };
		kept -= kept && steps[kept - 1].time == sum.time;
		if (!kept || steps[kept - 1].threads != sum.threads || steps[kept - 1].doubts != sum.doubts)
			steps[kept++] = sum;
	}
	parallelism->steps.count = kept;
	return NULL;
}

struct thread_run {
	struct run_mark last; /* its time is 0 before the first */
	uint64_t since; /* when it began to run, if it does */
};

static bool is_running(const struct thread_run *run)
{
	return run->last.time && (run->last.kind == RUN_MARK_IN || run->last.kind == RUN_MARK_SEEN);
}

static struct error *take_mark(struct parallelism *parallelism, struct thread_run *run,
			       const struct run_mark *mark, uint64_t first, uint64_t last_loss)
{
	bool ran = is_running(run), was_running = mark->kind == RUN_MARK_SEEN || mark->kind == RUN_MARK_OUT;

	if (!run->last.time && was_running && !last_loss) {
		run->since = first;
		ran = true;
	} else if (run->last.time && last_loss > run->last.time && (ran || was_running)) {
		TRY(add_span(parallelism, run->last.time, mark->time, false, true));
	}
	if (ran && mark->kind != RUN_MARK_SEEN)
		TRY(add_span(parallelism, run->since, was_running ? mark->time : run->last.time, true,
			     false));
	if (!ran || mark->kind == RUN_MARK_IN)
		run->since = mark->time;
	run->last = *mark;
	return NULL;
}

struct error *parallelism_from_marks(struct parallelism *parallelism, run_marks *marks)
{
	CLEANUP(map_cleanup) MAP(struct thread_run) runs = { 0 };
	uint64_t last_loss = 0;

	TRY_ALLOC(vector_sort_by_key(marks));
	vector_for_each(mark, marks) {
		if (mark->kind == RUN_MARK_LOSS) {
			last_loss = mark->time;
			continue;
		}

		struct thread_run *run = map_put(&runs, &mark->tid);

		TRY_ALLOC(run);
		TRY(take_mark(parallelism, run, mark, marks->items->time - 1, last_loss));
	}
	/* A thread whose exit may be lost is not taken to run on. */
	vector_for_each(run, &runs.values)
		if (is_running(run))
			TRY(add_span(parallelism, run->since,
				     last_loss > run->last.time ? run->last.time : vector_last(marks)->time,
				     true, false));
	return add_up(parallelism);
}

struct error *parallelism_from_states(struct parallelism *parallelism, const struct thread_states *states)
{
	vector_for_each(life, &states->lives)
		vector_for_each(stretch, &life->stretches)
			if (stretch->state == THREAD_RUNNING || stretch->state == THREAD_UNKNOWN)
				TRY(add_span(parallelism, stretch->start, stretch->end,
					     stretch->state == THREAD_RUNNING,
					     stretch->state == THREAD_UNKNOWN));
	return add_up(parallelism);
}

struct parallelism_step parallelism_before(const struct parallelism *parallelism, uint64_t time)
{
	size_t count = time ? vector_count_up_to(&parallelism->steps, time - 1) : 0;
	struct parallelism_step step =
		count ? parallelism->steps.items[count - 1] : (struct parallelism_step){ 0 };

	step.threads = step.threads > 0 ? step.threads : 1;
	return step;
}

uint64_t parallelism_unknown_time(const struct parallelism *parallelism)
{
	const struct parallelism_step *steps = parallelism->steps.items;
	uint64_t sum = 0;

	for (size_t i = 1; i < parallelism->steps.count; i++)
		sum += steps[i - 1].doubts ? steps[i].time - steps[i - 1].time : 0;
	return sum;
}
