/* Turns marks into stretches. Threads that were born as sonde attached can report everything twice. */
#include "record/waits/life.h"

enum {
	/* A thread that is woken as it blocks runs again this soon. Any later, it has blocked anew. */
	MAX_EARLY_WAKE = 200000
};

static struct stretch *open_stretch(const struct life *life)
{
	return vector_last(&life->stretches);
}

static bool is_guess(const struct life *life)
{
	return open_stretch(life)->flags & STRETCH_IS_GUESS;
}

static void close_stretch(struct life *life, uint64_t time)
{
	struct stretch *open = open_stretch(life);

	open->end = max_u64(time, open->start);
	if (open->state == THREAD_RUNNABLE)
		life->explained += open->end - open->start;
}

static struct error *enter(struct life *life, uint64_t time, enum thread_state state, uint8_t flags)
{
	close_stretch(life, time);

	struct stretch next = { open_stretch(life)->end, .state = state, .flags = flags };

	TRY_ALLOC(vector_push(&life->stretches, next));
	return NULL;
}

static void end_life(struct life *life, uint64_t time)
{
	close_stretch(life, time);
	life->head.flags |= STATES_TO_EXIT;
}

static void life_destroy(struct life *life)
{
	life_forget_stacks(life);
	vector_for_each(sample, &life->samples)
		held_sample_set(sample, NULL);
	vector_free(&life->samples);
	vector_free(&life->stretches);
	vector_free(&life->blocked.donors);
	free(life);
}

static struct error *begin_life(struct lives *lives, const struct mark *mark, struct life **life)
{
	bool is_born = mark->kind == MARK_BIRTH;
	struct stretch first = { mark->time, .state = THREAD_BLOCKED, .flags = STRETCH_IS_GUESS };

	if (lives->losses || is_born || mark->kind == MARK_EXEC)
		first = (struct stretch){ mark->time, .state = lives->losses ? THREAD_UNKNOWN
							       : is_born     ? THREAD_RUNNABLE
									     : THREAD_RUNNING };
	TRY_ALLOC(vector_reserve(&lives->all, lives->all.count + 1) && (*life = calloc(1, sizeof(**life))));
	lives->all.items[lives->all.count++] = *life;
	(*life)->head = (struct thread_states_chunk){
		.pid = mark->pid,
		.tid = mark->tid,
		.parent_tid = is_born ? mark->other : 0,
		.flags = (is_born || mark->kind == MARK_EXEC ? STATES_FROM_BIRTH : 0) |
			 (lives->has_wakers ? STATES_HAVE_WAKERS : 0)
	};
	(*life)->delay_time = is_born && !lives->losses ? mark->time : 0;
	TRY_ALLOC(vector_push(&(*life)->stretches, first));
	return thread_table_set(&lives->by_tid, mark->tid, *life);
}

static struct life *find_living(const struct thread_table *table, int32_t tid)
{
	struct life *life = thread_table_find(table, tid);

	return life && !life_has_exited(life) ? life : NULL;
}

static struct error *set_outer_tid(struct lives *lives, struct life *life, int32_t outer_tid)
{
	if (!lives->has_own_ids || !life || life->outer_tid == outer_tid)
		return NULL;
	thread_table_remove(&lives->by_outer_tid, life->outer_tid, life);
	life->outer_tid = outer_tid;
	return thread_table_set(&lives->by_outer_tid, outer_tid, life);
}

static struct error *end_wait(struct life *life, const struct mark *wake)
{
	struct stretch *wait = open_stretch(life);

	wait->waker = wake->context == MARK_IN_INTERRUPT || wake->tid == life->head.tid ? 0 : wake->tid;
	wait->flags |= wait->waker && wake->context == MARK_IN_SOFTIRQ ? STRETCH_WOKEN_IN_SOFTIRQ : 0;
	return enter(life, wake->time, THREAD_RUNNABLE, 0);
}

static struct error *apply_wake(struct lives *lives, const struct mark *mark)
{
	struct life *woken =
		find_living(lives->has_own_ids ? &lives->by_outer_tid : &lives->by_tid, mark->other);

	if (!woken || lives->losses)
		return NULL;
	if (open_stretch(woken)->state == THREAD_BLOCKED)
		return end_wait(woken, mark);
	woken->early_wake = *mark;
	return NULL;
}

static struct error *apply_switch_in(struct life *life, uint64_t time)
{
	struct stretch *open = open_stretch(life);

	if (open->state == THREAD_RUNNING && !is_guess(life))
		return NULL;
	if (open->state == THREAD_RUNNING) {
		open->state = THREAD_RUNNABLE;
		open->flags |= STRETCH_PREEMPTED;
	} else if (open->state == THREAD_BLOCKED) {
		TRY(time - life->early_wake.time < MAX_EARLY_WAKE
			    ? end_wait(life, &life->early_wake)
			    : enter(life, time, THREAD_RUNNABLE, STRETCH_LACKS_DELAY));
	}
	life->early_wake.time = 0;
	return enter(life, time, THREAD_RUNNING, 0);
}

static struct error *apply_switch_out(struct life *life, const struct mark *mark)
{
	if (is_guess(life))
		open_stretch(life)->state = THREAD_RUNNING;
	if (open_stretch(life)->state != THREAD_RUNNING)
		return NULL;
	if (mark->kind == MARK_BLOCKS)
		return enter(life, mark->time, THREAD_BLOCKED, 0);
	life->early_wake.time = 0;
	return enter(life, mark->time, THREAD_RUNNABLE, STRETCH_PREEMPTED);
}

/* A sample can come a pass later than the marks of its time. */
static struct error *apply_sample(struct life *life, struct mark *mark)
{
	const struct held_sample *sample = mark->sample;

	if (!life->stretches.count)
		return NULL;
	if (sample->period && is_guess(life) && sample->time >= open_stretch(life)->start) {
		open_stretch(life)->state = THREAD_RUNNING;
		open_stretch(life)->flags &= ~STRETCH_IS_GUESS;
	}
	TRY_ALLOC(vector_push(&life->samples, mark->sample));
	mark->sample = NULL;
	return NULL;
}

/* A thread that calls exec takes over the id of the main thread, and its own id never exits. */
static void end_other_threads(struct lives *lives, const struct mark *exec)
{
	vector_for_each(life, &lives->all)
		if ((*life)->head.pid == exec->pid && !life_has_exited(*life))
			end_life(*life, exec->time);
}

static struct error *apply_loss(struct lives *lives, const struct mark *mark)
{
	lives->losses += mark->kind == MARK_LOSS ? 1 : -1;
	if (lives->losses != (mark->kind == MARK_LOSS))
		return NULL;
	vector_for_each(life, &lives->all) {
		(*life)->delay_time = (*life)->early_wake.time = 0;
		if (!life_has_exited(*life))
			TRY(lives->losses ? enter(*life, mark->time, THREAD_UNKNOWN, 0)
					  : enter(*life, mark->time, THREAD_BLOCKED, STRETCH_IS_GUESS));
	}
	return NULL;
}

static struct error *apply_birth(struct lives *lives, struct life *life, const struct mark *mark)
{
	struct life *parent = find_living(&lives->by_tid, mark->other);

	if (parent)
		parent->last_child = mark->tid;
	if (life && life->head.parent_tid == mark->other && life->stretches.count == 1 &&
	    life->head.flags & STATES_FROM_BIRTH)
		return NULL;
	if (life)
		end_life(life, mark->time);
	return begin_life(lives, mark, &life);
}

static struct error *apply_to_living(struct lives *lives, struct life *life, const struct mark *mark)
{
	switch (mark->kind) {
	case MARK_EXEC:
		if (is_guess(life))
			open_stretch(life)->state = THREAD_RUNNING;
		return enter(life, mark->time, lives->losses ? THREAD_UNKNOWN : THREAD_RUNNING,
			     STRETCH_AFTER_EXEC);
	case MARK_FOUND_RUNNING:
		if (is_guess(life))
			open_stretch(life)->state = THREAD_RUNNING;
		return NULL;
	case MARK_WAKE:
		TRY(set_outer_tid(lives, life, (int32_t)mark->value));
		return apply_wake(lives, mark);
	case MARK_NEW_TASK:
		TRY(set_outer_tid(lives, life, (int32_t)mark->value));
		return set_outer_tid(lives, find_living(&lives->by_tid, life->last_child), mark->other);
	case MARK_BLOCKS:
	case MARK_PREEMPTED:
		return lives->losses ? NULL : apply_switch_out(life, mark);
	case MARK_RUNS:
		life->cpu = mark->cpu;
		return lives->losses ? NULL : apply_switch_in(life, mark->time);
	case MARK_RUN_DELAY:
		life_take_run_delay(life, mark, lives->written);
		return NULL;
	case MARK_EXIT:
		/* Only the poller can find a thread gone that has not been seen to run. */
		if (is_guess(life))
			open_stretch(life)->state = THREAD_UNKNOWN;
		end_life(life, mark->time);
		return NULL;
	default:
		return NULL;
	}
}

struct error *lives_apply(struct lives *lives, struct mark *mark)
{
	struct life *last = thread_table_find(&lives->by_tid, mark->tid);
	struct life *life = last && !life_has_exited(last) ? last : NULL;
	bool is_switch = mark->kind == MARK_BLOCKS || mark->kind == MARK_PREEMPTED || mark->kind == MARK_RUNS;

	if (mark->kind == MARK_SAMPLE)
		return last ? apply_sample(last, mark) : NULL;
	mark->time = lives->applied = max_u64(lives->applied, mark->time);
	if (mark->kind == MARK_LOSS || mark->kind == MARK_LOSS_END)
		return apply_loss(lives, mark);
	if (mark->kind == MARK_BIRTH)
		return apply_birth(lives, life, mark);
	if (mark->kind == MARK_EXEC && !life) {
		end_other_threads(lives, mark);
		return begin_life(lives, mark, &life);
	}
	if (!life && !last && (is_switch || mark->kind == MARK_PRESENT))
		TRY(begin_life(lives, mark, &life));
	return life ? apply_to_living(lives, life, mark) : NULL;
}

struct error *lives_prune(struct lives *lives)
{
	size_t kept = 0;

	vector_for_each(life, &lives->all) {
		if ((*life)->stretches.count) {
			lives->all.items[kept++] = *life;
			continue;
		}
		thread_table_remove(&lives->by_tid, (*life)->head.tid, *life);
		thread_table_remove(&lives->by_outer_tid, (*life)->outer_tid, *life);
		life_destroy(*life);
	}
	lives->all.count = kept;
	TRY(thread_table_shrink(&lives->by_tid));
	return thread_table_shrink(&lives->by_outer_tid);
}

void lives_free(struct lives *lives)
{
	vector_for_each(life, &lives->all)
		life_destroy(*life);
	vector_free(&lives->all);
	thread_table_free(&lives->by_tid);
	thread_table_free(&lives->by_outer_tid);
}
