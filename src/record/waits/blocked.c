/*
 * A wait that the poller caught is one sample, and the runnable time after it another.
 *
 * The shorter a wait, the less likely it is caught, so the caught ones alone would favour the code with the
 * long waits. Each of the others therefore borrows the stack of the thread's caught wait that is nearest in
 * length. If none is within a factor of two, it has no stack.
 */
#include "base/sort.h"
#include "record/waits/life.h"

enum {
	/* Of the waits of earlier rounds, the latest of each length stays a donor. These are steps of 19%. */
	STEP_BITS = 2,
	MAX_DONOR_AGE = 2 * OFF_CPU_PIECE
};

struct error *blocked_add(struct life_writer *writer, struct life *life, struct stretch *stretch,
			  struct held_sample *caught)
{
	struct blocked_time *time = &life->blocked;
	bool is_piece = time->goes_on || stretch->flags & STRETCH_CONTINUES;

	if (stretch->state == THREAD_BLOCKED) {
		life->running.has_waited = true;
		if (caught || !time->goes_on)
			held_sample_set(&time->current, caught);
		time->goes_on = stretch->flags & STRETCH_CONTINUES;
	}
	if (!time->current)
		return NULL;

	struct wall_sample wall = time->current->wait;

	wall.start = stretch->start;
	wall.state = stretch->state;
	wall.flags = STRETCH_CAUGHT;
	stretch->flags |= STRETCH_CAUGHT;
	if (stretch->state == THREAD_BLOCKED) {
		stretch->flags |= time->current->wait.flags & STRETCH_EXCLUSIVE;
		stretch->waker = stretch->waker ?: time->current->joined;
	}
	stretch->wait_kind = stretch->state == THREAD_BLOCKED ? wall.wait_kind : WAIT_UNKNOWN;
	life_writer_add(writer, life, time->current, wall, stretch->end, stretch->end - stretch->start);
	if (!caught || is_piece)
		return NULL;
	TRY_ALLOC(vector_push(&time->donors, (struct donor){ stretch->end - stretch->start }));
	held_sample_set(&vector_last(&time->donors)->sample, caught);
	return NULL;
}

static struct donor *nearest_donor(const struct blocked_time *time, uint64_t length)
{
	size_t above = vector_count_up_to(&time->donors, length);
	struct donor *shorter = above ? &time->donors.items[above - 1] : NULL;
	struct donor *longer = above < time->donors.count ? &time->donors.items[above] : NULL;

	if (longer && (!shorter || longer->length - length < length - shorter->length) &&
	    longer->length / 2 <= length)
		return longer;
	return shorter && length / 2 <= shorter->length ? shorter : NULL;
}

static uint64_t step_of(uint64_t length)
{
	unsigned shift = 63 - __builtin_clzll(length | 1 << STEP_BITS) - STEP_BITS;

	return length >> shift << shift;
}

static void thin_out(struct blocked_time *time, uint64_t now)
{
	struct donor *donors = time->donors.items;
	size_t kept = 0;

	vector_for_each(donor, &time->donors) {
		struct donor *rival = kept && step_of(donors[kept - 1].length) == step_of(donor->length)
					      ? &donors[kept - 1]
					      : NULL;

		if (donor->sample->time + MAX_DONOR_AGE < now ||
		    (rival && rival->sample->time > donor->sample->time)) {
			held_sample_set(&donor->sample, NULL);
			continue;
		}
		if (rival)
			held_sample_set(&donors[--kept].sample, NULL);
		donors[kept++] = (struct donor){ donor->length, donor->sample };
	}
	time->donors.count = kept;
}

static void write_lent(struct life_writer *writer, const struct life *life, const struct donor *donor,
		       const struct stretch windows[2])
{
	for (size_t i = 0; i < ARRAY_SIZE(donor->lent); i++) {
		struct wall_sample wall = donor->sample ? donor->sample->wait : (struct wall_sample){ 0 };

		wall.start = windows[i].start;
		wall.state = windows[i].state;
		wall.flags = 0;
		wall.origin = STACK_BORROWED;
		life_writer_add(writer, life, donor->sample, wall, windows[i].end, donor->lent[i]);
	}
}

struct error *blocked_flush(struct life_writer *writer, struct life *life, uint64_t now)
{
	struct blocked_time *time = &life->blocked;
	struct stretch windows[2] = { 0 };
	struct donor none = { 0 };

	TRY_ALLOC(vector_sort_by_key(&time->donors));
	vector_for_each(stretch, &writer->done) {
		bool is_runnable = stretch->state == THREAD_RUNNABLE;
		uint64_t length = stretch->end - stretch->start;

		if (!is_runnable)
			time->last_length = stretch->state == THREAD_BLOCKED ? length : 0;
		if ((stretch->state != THREAD_BLOCKED && !is_runnable) || stretch->flags & STRETCH_CLASS)
			continue;

		struct donor *donor = time->last_length ? nearest_donor(time, time->last_length) : NULL;

		donor = donor ?: &none;
		donor->lent[is_runnable] += length;
		if (!windows[is_runnable].end)
			windows[is_runnable] = *stretch;
		windows[is_runnable].end = stretch->end;
	}
	write_lent(writer, life, &none, windows);
	vector_for_each(lender, &time->donors)
		write_lent(writer, life, lender, windows);
	thin_out(time, now);
	return NULL;
}
