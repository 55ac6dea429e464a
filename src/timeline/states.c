#include "timeline/states.h"

#include "base/search.h"

static struct error *life_for(struct thread_states *states, const struct thread_states_chunk *head,
			      uint64_t start, struct thread_life **life)
{
	u32_vector *known = map_put(&states->lives_by_tid, &head->tid);

	TRY_ALLOC(known);
	*life = known->count ? &states->lives.items[*vector_last(known)] : NULL;
	if (*life && start < thread_life_end(*life)) {
		*life = NULL;
		return NULL;
	}
	if (*life && !(*life)->has_exited && !(head->flags & STATES_FROM_BIRTH))
		return NULL;

	struct thread_life made = { head->pid, head->tid, head->parent_tid, head->flags & STATES_FROM_BIRTH };

	TRY_ALLOC(vector_reserve(known, known->count + 1) &&
		  vector_reserve(&states->lives, states->lives.count + 1) &&
		  vector_reserve(&made.stretches, 1));
	known->items[known->count++] = states->lives.count;
	states->lives.items[states->lives.count++] = made;
	*life = vector_last(&states->lives);
	return NULL;
}

static struct error *append(struct thread_life *life, struct stretch stretch)
{
	struct stretch *last = life->stretches.count ? vector_last(&life->stretches) : NULL;

	if (last && stretch.start < last->end)
		return NULL;
	if (last && stretch.start > last->end) {
		TRY_ALLOC(vector_push(&life->stretches, (struct stretch){ last->end, stretch.start }));
	} else if (last && last->flags & STRETCH_CONTINUES && last->state == stretch.state &&
		   !((last->flags ^ stretch.flags) & STRETCH_CLASS)) {
		stretch.start = last->start;
		life->stretches.count--;
	}
	TRY_ALLOC(vector_push(&life->stretches, stretch));
	return NULL;
}

struct error *thread_states_add(struct thread_states *states, const struct thread_states_chunk *head,
				const struct stretch *stretches, size_t count)
{
	struct thread_life *life = NULL;

	if (count)
		TRY(life_for(states, head, stretches[0].start, &life));
	if (!life)
		return NULL;
	for (size_t i = 0; i < count; i++)
		TRY(append(life, stretches[i]));
	life->has_exited = head->flags & STATES_TO_EXIT;
	states->has_wakers |= head->flags & STATES_HAVE_WAKERS;
	return NULL;
}

struct error *thread_states_take(struct thread_states *states, const struct record *record)
{
	CLEANUP(vector_cleanup) VECTOR(struct stretch) stretches = { 0 };
	struct thread_states_chunk head;
	struct cursor stored;

	if (!thread_states_chunk_read(record, &head, &stored))
		return NULL;
	TRY_ALLOC(vector_resize(&stretches, head.count));
	for (size_t i = 0; i < head.count; i++)
		stretches.items[i] =
			thread_states_chunk_next(&stored, i ? stretches.items[i - 1].end : head.start);
	return thread_states_add(states, &head, stretches.items, stretches.count);
}

const struct thread_life *thread_states_find(const struct thread_states *states, int32_t tid, uint64_t time)
{
	const u32_vector *known = map_get(&states->lives_by_tid, &tid);
	const struct thread_life *lives = states->lives.items;
	size_t begun = known ? search_boundary(i, 0, known->count,
					       thread_life_start(&lives[known->items[i]]) <= time)
			     : 0;

	return begun ? &lives[known->items[begun - 1]] : NULL;
}

/* The index of the first stretch that ends after `time`, or their number. */
static size_t first_ending_after(const struct thread_life *life, uint64_t time)
{
	return search_boundary(i, 0, life->stretches.count, life->stretches.items[i].end <= time);
}

const struct stretch *thread_life_stretch_at(const struct thread_life *life, uint64_t time)
{
	size_t index = first_ending_after(life, time);

	return index < life->stretches.count && life->stretches.items[index].start <= time
		       ? &life->stretches.items[index]
		       : NULL;
}

uint64_t thread_life_time_in(const struct thread_life *life, enum thread_state state, uint64_t from,
			     uint64_t to)
{
	uint64_t sum = 0;

	for (size_t i = first_ending_after(life, from);
	     from < to && i < life->stretches.count && life->stretches.items[i].start < to; i++) {
		const struct stretch *stretch = &life->stretches.items[i];

		if (stretch->state == state)
			sum += min_u64(stretch->end, to) - max_u64(stretch->start, from);
	}
	return sum;
}

void thread_states_free(struct thread_states *states)
{
	vector_for_each(life, &states->lives)
		vector_free(&life->stretches);
	vector_for_each(known, &states->lives_by_tid.values)
		vector_free(known);
	vector_free(&states->lives);
	map_free(&states->lives_by_tid);
}
