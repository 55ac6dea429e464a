#include "analysis/stacks/tree_walk.h"

#include "base/prefetch.h"
#include "base/sort.h"

enum {
	MAX_INSERTION_SORT = 32,
	FETCH_AHEAD = 8
};

/* A place in one stack. */
struct stack_cursor {
	uint64_t key; /* 0 beyond its end */
	const uint32_t *frames;
	uint32_t frames_left, entry;
	uint32_t step, end_step; /* what is left of the last frame, in the grouping's `frame_steps` */
};

struct cursor_range {
	struct stack_cursor *first, *end;
};

static inline uint64_t next_key(const struct tree_keys *keys, struct stack_cursor *cursor, uint32_t depth)
{
	const uint32_t *steps = keys->grouping->frame_steps.items;

	if (depth < keys->level_count)
		return keys->levels
			.items[(size_t)keys->entries.items[cursor->entry] * keys->level_count + depth];
	if (cursor->step == cursor->end_step) {
		if (!cursor->frames_left)
			return 0;

		struct step_range range =
			grouping_calls(keys->grouping, cursor->frames[--cursor->frames_left]);

		cursor->step = range.first - steps;
		cursor->end_step = range.end - steps;
	}
	return keys->steps.items[steps[cursor->step++]];
}

/* Moves the cursors on to that depth, and sorts them. Returns false without memory. */
static inline bool advance(const struct tree_keys *keys, struct cursor_range range, uint32_t depth)
{
	size_t count = range.end - range.first;

	for (struct stack_cursor *cursor = range.first; cursor < range.end; cursor++) {
		if (range.end - cursor > FETCH_AHEAD)
			prefetch(cursor[FETCH_AHEAD].frames + cursor[FETCH_AHEAD].frames_left - 1);
		cursor->key = next_key(keys, cursor, depth);
	}
	if (count > MAX_INSERTION_SORT)
		return sort_by_key(range.first, count, sizeof(*range.first));
	for (struct stack_cursor *next = range.first + 1; next < range.end; next++) {
		struct stack_cursor held = *next, *place = next;

		for (; place > range.first && place[-1].key > held.key; place--)
			*place = place[-1];
		*place = held;
	}
	return true;
}

struct error *tree_walk(const struct tree_keys *keys, const struct tree_visitor *visitor)
{
	const struct profile_entry *entries = keys->grouping->profile->entries.items;
	CLEANUP(vector_cleanup) VECTOR(struct stack_cursor) cursors = { 0 };
	/* By depth: the stacks of the siblings that are still to come. */
	CLEANUP(vector_cleanup) VECTOR(struct cursor_range) path = { 0 };

	for (uint32_t i = 0; i < keys->entries.count; i++)
		if (keys->entries.items[i] != NO_ID)
			TRY_ALLOC(vector_push(&cursors, (struct stack_cursor){ 0, entries[i].frames,
									       entries[i].depth, i }));
	if (!cursors.count)
		return NULL;
	TRY_ALLOC(vector_push(&path, (struct cursor_range){ cursors.items, cursors.items + cursors.count }) &&
		  advance(keys, *path.items, 0));
	while (path.count) {
		struct cursor_range *siblings = vector_last(&path),
				    node = { siblings->first, siblings->first };
		uint32_t depth = path.count - 1;

		if (siblings->first == siblings->end) {
			if (--path.count && visitor->leave)
				visitor->leave(visitor->context, depth - 1);
			continue;
		}
		while (node.end < siblings->end &&
		       tree_key_rank(node.end->key) == tree_key_rank(node.first->key))
			node.end++;
		siblings->first = node.end;
		TRY(visitor->enter(visitor->context, depth, node.first->key));
		TRY_ALLOC(advance(keys, node, depth + 1));
		for (; node.first < node.end && !node.first->key; node.first++)
			visitor->end(visitor->context, depth, node.first->entry);
		if (visitor->descend)
			TRY(visitor->descend(visitor->context, depth));
		TRY_ALLOC(vector_push(&path, node));
	}
	return NULL;
}

void tree_keys_free(struct tree_keys *keys)
{
	vector_free(&keys->steps);
	vector_free(&keys->levels);
	vector_free(&keys->entries);
}
