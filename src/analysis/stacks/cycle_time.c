#include "analysis/stacks/cycle_time.h"

/* In nanoseconds: CPUs run at 100 MHz to 10 GHz. */
#define MAX_CYCLE_TIME 10.0
#define MIN_CYCLE_TIME 0.1

struct tick {
	uint64_t thread, time, period;
	bool is_wait;
};

struct guess {
	double nanoseconds;
	uint64_t cycles;
};

typedef VECTOR(struct tick) tick_list;
typedef VECTOR(struct guess) guess_list;

static bool counts_cycles(const struct event *event)
{
	uint32_t config = event->attr.config;

	return event->attr.type == PERF_TYPE_HARDWARE &&
	       (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES);
}

static int compare_ticks(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;
	int order = COMPARE(a->thread, b->thread);

	order = order ? order : COMPARE(a->time, b->time);
	order = order ? order : COMPARE(b->is_wait, a->is_wait);
	return order ? order : COMPARE(a->period, b->period);
}

static int compare_guesses(const void *left, const void *right)
{
	return COMPARE(((const struct guess *)left)->nanoseconds, ((const struct guess *)right)->nanoseconds);
}

static struct error *list_ticks(const struct profile *profile, const struct event *event, tick_list *ticks)
{
	vector_for_each(sample, &profile->samples) {
		const struct profile_context *context = profile->entries.items[sample->entry].context;
		bool is_wait = event_is_off_cpu(profile_event(profile, context->event));

		if (sample->time && (is_wait || context->event == event->index))
			TRY_ALLOC(vector_push(
				ticks, (struct tick){ (uint64_t)context->host << 32 | (uint32_t)context->tid,
						      sample->time, sample->period, is_wait }));
	}
	vector_sort(ticks, compare_ticks);
	return NULL;
}

static struct error *list_guesses(const tick_list *ticks, guess_list *guesses)
{
	const struct tick *last = NULL;
	double waited = 0;

	vector_for_each(tick, ticks) {
		if (tick->is_wait) {
			waited += (double)tick->period;
			continue;
		}
		if (last && last->thread == tick->thread && tick->period) {
			double cycle = ((double)(tick->time - last->time) - waited) / (double)tick->period;

			if (cycle >= MIN_CYCLE_TIME && cycle <= MAX_CYCLE_TIME)
				TRY_ALLOC(vector_push(guesses, (struct guess){ cycle, tick->period }));
		}
		last = tick;
		waited = 0;
	}
	vector_sort(guesses, compare_guesses);
	return NULL;
}

struct error *cycle_time_estimate(const struct profile *profile, const struct event *event,
				  double *nanoseconds)
{
	CLEANUP(vector_cleanup) tick_list ticks = { 0 };
	CLEANUP(vector_cleanup) guess_list guesses = { 0 };
	double all = 0, below = 0;

	*nanoseconds = 0;
	if (!counts_cycles(event))
		return NULL;
	TRY(list_ticks(profile, event, &ticks));
	TRY(list_guesses(&ticks, &guesses));
	vector_for_each(guess, &guesses)
		all += (double)guess->cycles;
	for (size_t i = 0; i < guesses.count && below <= all / 4; i++) {
		*nanoseconds = guesses.items[i].nanoseconds;
		below += (double)guesses.items[i].cycles;
	}
	return NULL;
}
