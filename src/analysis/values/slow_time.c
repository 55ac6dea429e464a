#include "analysis/values/slow_time.h"

#include "engine/wall_pieces.h"
#include "image/name_match.h"

struct error *slow_time_start(struct slow_time *time, struct engine *engine, uint64_t slower)
{
	const struct calls *calls = timeline_calls(engine_timeline(engine));

	time->engine = engine;
	TRY_ALLOC(vector_resize(&time->functions, interner_count(&calls->names)));
	for (uint32_t i = 0; i < time->functions.count; i++)
		TRY(call_spans_find(&time->functions.items[i].spans, calls,
				    &(struct call_choice){ i, slower }));
	return NULL;
}

struct error *name_stack_append(name_stack *names, const struct located *stack, size_t depth)
{
	for (const struct located *at = stack; at < stack + depth; at++) {
		if (at->frame->kind == CODE_KERNEL)
			continue;
		for (uint32_t i = 0; i < at->frame->inlined_count; i++)
			TRY_ALLOC(vector_push(names, at->frame->inlined[i].symbol ?: UNKNOWN_NAME));
		TRY_ALLOC(vector_push(names, at->frame->function ?: UNKNOWN_NAME));
	}
	return NULL;
}

static struct error *add_share(struct slow_time_function *function, const char *name, name_stack names,
			       const struct wall_sample *wall, uint64_t time)
{
	CLEANUP(buffer_free) struct buffer key = { 0 };
	size_t depth = 0;

	while (depth < names.count && !name_has_word(names.items[depth], name))
		depth++;
	/* A borrowed stack without the function is from outside the call. */
	depth = depth < names.count ? depth + 1 : wall->origin == STACK_BORROWED ? 0 : depth;
	/* That is the recorder's own stop, which is no part of a duration. */
	if (depth == 1 && wall->wait_kind == WAIT_SIGNAL)
		return NULL;
	buffer_char(&key, (char)wall->state);
	buffer_char(&key, (char)wall->wait_kind);
	for (size_t i = 0; i < depth; i++)
		buffer_append(&key, names.items[i], strlen(names.items[i]) + 1);

	struct time_share *share = key.failed ? NULL : map_put_bytes(&function->shares, key.bytes, key.size);

	TRY_ALLOC(share);
	for (size_t i = 0; !share->time && i < depth; i++)
		TRY_ALLOC(vector_push(&share->stack, names.items[i]));
	share->state = wall->state;
	share->wait_kind = wall->wait_kind;
	share->time += time;
	return NULL;
}

struct error *slow_time_add(struct slow_time *time, const struct item *item)
{
	struct timeline *timeline = engine_timeline(time->engine);
	struct wall_sample wall;
	struct sample whole;

	if (!sample_decode(&item->record, item->event, &whole) || !wall_sample_read(&whole, &wall))
		return NULL;
	for (uint32_t i = 0; i < time->functions.count; i++) {
		struct slow_time_function *function = &time->functions.items[i];
		struct sample sample = whole;

		if (!wall_clip(&sample, &(struct wall_cuts){ timeline_states(timeline), &(spans){ 0 },
							     .within = &function->spans }))
			continue;
		time->scratch.count = 0;
		TRY(name_stack_append(&time->scratch, item->stack, item->depth));
		TRY(add_share(function, interner_get(&timeline_calls(timeline)->names, i).bytes,
			      time->scratch, &wall, sample.period));
	}
	return NULL;
}

static int by_time(const void *left, const void *right)
{
	const struct time_share *a = left, *b = right;

	return COMPARE(b->time, a->time) ?: COMPARE(a->state, b->state) ?: COMPARE(a->stack.count, b->stack.count);
}

struct error *slow_time_finish(struct slow_time *time, const value_functions *functions)
{
	vector_for_each(function, functions) {
		struct value_timing *timing = &(*function)->timing;

		if (!timing->durations.count || timing->function >= time->functions.count)
			continue;
		vector_for_each(share, &time->functions.items[timing->function].shares.values) {
			TRY_ALLOC(!share->time || vector_push(&timing->shares, *share));
			timing->shared_time += share->time;
			*share = (struct time_share){ 0 };
		}
		vector_sort(&timing->shares, by_time);
	}
	return NULL;
}

void slow_time_free(struct slow_time *time)
{
	vector_for_each(function, &time->functions) {
		vector_for_each(share, &function->shares.values)
			vector_free(&share->stack);
		map_free(&function->shares);
		vector_free(&function->spans);
	}
	vector_free(&time->functions);
	vector_free(&time->scratch);
}
