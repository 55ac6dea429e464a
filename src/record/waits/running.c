/*
 * Each sample of the timer stands for the time that its thread has run since the one before. It lends its
 * stack to the preemptions that follow, up to the next wait; later ones borrow from the next sample. Code
 * that watches a clock moves on as soon as it gets the CPU back, so the next sample would often be the wrong
 * one.
 *
 * Where the kernel may not be sampled, the ticks that fall into it give no sample, and that time is marked as
 * the kernel's. It borrows a stack only from a recent sample just after a system call, and only if such gaps
 * are usual there. A function that makes no call is thus never charged for the kernel.
 */
#include "record/waits/life.h"

enum {
	/*
	 * A reader of managed frames preempts a thread this soon after a sample, and for no longer than this.
	 */
	MAX_READER_DELAY = 100000,
	MAX_READER_PAUSE = 300000,

	/* Each CPU has a period of its own, and threads swap theirs, so the timer can be so many ahead. */
	MAX_EARLY_PERIODS = 16,
	MAX_TAKEN_TICKS = 2,
	MAX_SAMPLES_SINCE_CALL = 16,
	USUAL_GAP_PERIODS = 4,
	USUAL_PERIODS_BEFORE_CALL = 16, /* for a gap that ends just after a system call */
	USUAL_GAP_FACTOR = 12
};

static void add_pending(struct pending_time *pending, uint64_t start, uint64_t end)
{
	pending->start = pending->sum ? pending->start : start;
	pending->sum += end - start;
}

static bool is_pause(const struct running_time *time, const struct stretch *stretch)
{
	return time->has_reader && time->last && stretch->start - time->last->time <= MAX_READER_DELAY &&
	       stretch->end - stretch->start <= MAX_READER_PAUSE && !(stretch->flags & STRETCH_CONTINUES);
}

void running_add(struct life *life, struct stretch *stretch)
{
	struct running_time *time = &life->running;

	if (stretch->state == THREAD_RUNNABLE && is_pause(time, stretch)) {
		stretch->state = THREAD_RUNNING;
		stretch->flags = 0;
		time->paused += stretch->end - stretch->start;
	}
	if (stretch->state == THREAD_RUNNABLE && !time->has_waited)
		time->preempted_at_last += stretch->end - stretch->start;
	add_pending(stretch->state == THREAD_RUNNING ? &time->running : &time->preempted, stretch->start,
		    stretch->end);
}

/*
 * Returns how much of the pending time one sample cannot stand for. A thread that preempts this one can take
 * a tick of its timer, and leave it one later. So a short gap with a preemption may put the timer behind.
 */
static uint64_t time_in_kernel(struct running_time *time, uint64_t period)
{
	int64_t excess = (int64_t)(time->running.sum - time->paused - period);
	int64_t limit = MAX_EARLY_PERIODS * (int64_t)period;
	bool may_fall_behind = time->preempted.sum && excess <= MAX_TAKEN_TICKS * (int64_t)period &&
			       (!time->last_call || time->since_call > MAX_SAMPLES_SINCE_CALL);
	int64_t lowest = may_fall_behind ? -limit : time->early < 0 ? time->early : 0;
	int64_t kernel = lowest - (time->early - excess);

	time->early = kernel > 0 ? lowest : time->early - excess < limit ? time->early - excess : limit;
	return kernel < (int64_t)period / 2 ? 0 : (uint64_t)kernel;
}

/* One long gap does not make the next usual, so the second longest of the last ones counts. */
static bool is_usual_gap(struct running_time *time, uint64_t gap, uint64_t period)
{
	uint64_t longest = 0, second = 0;

	for (size_t i = 0; i < ARRAY_SIZE(time->gaps); i++) {
		second = max_u64(second, min_u64(longest, time->gaps[i]));
		longest = max_u64(longest, time->gaps[i]);
	}
	memmove(time->gaps + 1, time->gaps, sizeof(time->gaps) - sizeof(*time->gaps));
	time->gaps[0] = gap;
	return gap <= (time->since_call ? USUAL_GAP_PERIODS : USUAL_PERIODS_BEFORE_CALL) * period +
			      USUAL_GAP_FACTOR * second;
}

/* `next` is the sample that ends the pending time, or NULL. */
static void write_pending(struct life_writer *writer, struct life *life, uint64_t end,
			  const struct held_sample *next)
{
	struct running_time *time = &life->running;
	const struct held_sample *nearest = next ?: time->last;
	uint64_t period = nearest ? nearest->period : writer->period;
	uint64_t kernel = writer->event->attr.exclude_kernel ? time_in_kernel(time, period) : 0;
	bool has_caller = is_usual_gap(time, kernel, period) && time->since_call <= MAX_SAMPLES_SINCE_CALL;
	struct wall_sample running = { time->running.start, .state = THREAD_RUNNING,
				       .origin = next ? STACK_OWN : STACK_BORROWED };
	struct wall_sample preempted = { time->preempted.start, .state = THREAD_RUNNABLE,
					 .flags = STRETCH_PREEMPTED, .origin = STACK_BORROWED };
	/* The thread was preempted where it spent its time. */
	uint64_t preempted_in_kernel =
		kernel ? (uint64_t)((unsigned __int128)time->preempted.sum * kernel / time->running.sum) : 0;
	uint64_t preempted_in_user = time->preempted.sum - preempted_in_kernel;
	uint64_t at_last = time->last ? min_u64(time->preempted_at_last, preempted_in_user) : 0;

	life_writer_add(writer, life, nearest, running, end, time->running.sum - kernel);
	life_writer_add(writer, life, time->last, preempted, end, at_last);
	life_writer_add(writer, life, nearest, preempted, end, preempted_in_user - at_last);
	running.origin = STACK_BORROWED;
	running.is_in_kernel = preempted.is_in_kernel = true;
	life_writer_add(writer, life, has_caller ? time->last_call : NULL, running, end, kernel);
	life_writer_add(writer, life, has_caller ? time->last_call : NULL, preempted, end,
			preempted_in_kernel);
	time->running.sum = time->preempted.sum = time->preempted_at_last = time->paused = 0;
}

void running_take_sample(struct life_writer *writer, struct life *life, struct held_sample *sample)
{
	struct running_time *time = &life->running;

	if (sample->is_after_system_call)
		held_sample_set(&time->last_call, sample);
	time->since_call = sample->is_after_system_call ? 0 : time->since_call + 1;
	time->has_reader |= sample->has_managed_frames;
	write_pending(writer, life, sample->time, sample);
	held_sample_set(&time->last, sample);
	time->has_waited = false;
}

static bool is_overdue(const struct life_writer *writer, struct pending_time pending, uint64_t time)
{
	return pending.sum && pending.start + writer->piece <= time;
}

void running_flush(struct life_writer *writer, struct life *life, uint64_t time, bool closes)
{
	const struct running_time *running = &life->running;

	if (closes ? running->running.sum || running->preempted.sum
		   : is_overdue(writer, running->running, time) ||
			     is_overdue(writer, running->preempted, time))
		write_pending(writer, life, time, NULL);
}
