#include "analysis/annotation/functions.h"

#include "analysis/annotation/interpreted.h"
#include "base/sort.h"

/* Has no padding, so that it can be interned. */
struct function_key {
	uint64_t event, start;
	const struct object *object;
	const struct jit_function *jit;
};

/* Where a frame's last entry went. Most of its others differ only in their callers, and go there too. */
struct frame_place {
	const struct profile_context *context; /* NULL before the first */
	uint32_t function, place;
};

struct input {
	const struct recordings *recordings;
	const struct profile *profile;
	const struct where *where;
};

static struct error *add_entry(const struct input *input, const struct profile_entry *entry,
			       struct frame_place *last, struct interner *keys, sampled_functions *functions)
{
	const struct profile *profile = input->profile;
	const struct profile_context *context = entry->context;

	if (last->context && !memcmp(last->context, context, sizeof(*context))) {
		weight_add(&functions->items[last->function].weight, entry->weight);
		weight_add(&functions->items[last->function].places.items[last->place].weight, entry->weight);
		return NULL;
	}

	const struct frame *frame = profile_frame(profile, entry->frames[0]);

	if (!frame->function || !frame_has_address(frame) ||
	    !where_admits_entry(input->where, profile, entry) ||
	    where_match_function(input->where, profile, frame_charged_function(frame)) != FUNCTION_MATCHED)
		return NULL;

	struct function_key key = { context->event, frame->symbol_start, frame->key.object, frame->key.jit };
	uint32_t id = interner_add(keys, &key, sizeof(key));
	const struct frame *original = frame;
	struct code_source source = recordings_locate(input->recordings, &original);

	TRY_ALLOC(id != NO_ID);
	if (id == functions->count)
		TRY_ALLOC(vector_push(functions,
				      (struct sampled_function){ profile_event(profile, context->event),
								 context->event, original->host ?: original,
								 context->pid, context->tid, source }));

	struct sampled_function *function = &functions->items[id];

	/* The order of the entries depends on timing, so the choice of thread must not. */
	if (context->tid < function->tid) {
		function->pid = context->pid;
		function->tid = context->tid;
	}
	*last = (struct frame_place){ context, id, function->places.count };
	weight_add(&function->weight, entry->weight);
	/* A frame filter charges a caller, at its call. */
	TRY_ALLOC(vector_push(
		&function->places,
		(struct sampled_place){ frame->symbol_offset - (frame->key.is_return && frame->symbol_offset),
					entry->weight }));
	return NULL;
}

static int compare_functions(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;
	const struct frame_key *a_key = &a->frame->key, *b_key = &b->frame->key;
	int order = COMPARE(a->event_number, b->event_number);

	order = order ? order : weight_compare(a->weight, b->weight);
	order = order ? order : weight_compare(a->total, b->total);
	order = order ? order : strcmp(a->frame->function, b->frame->function);
	order = order ? order : COMPARE(a_key->object->id, b_key->object->id);
	if (!order && a_key->jit && b_key->jit)
		order = COMPARE(a_key->jit->range.born, b_key->jit->range.born);
	return order ? order : COMPARE(sampled_function_start(a), sampled_function_start(b));
}

struct error *sampled_functions_collect(const struct recordings *recordings, const struct profile *profile,
					const struct where *where, sampled_functions *functions)
{
	CLEANUP(interner_free) struct interner keys = { 0 };
	CLEANUP(vector_cleanup) VECTOR(struct frame_place) places = { 0 };

	TRY_ALLOC(vector_resize(&places, profile_frame_count(profile)));
	vector_for_each(entry, &profile->entries)
		if (entry->depth)
			TRY(add_entry(&(struct input){ recordings, profile, where }, entry,
				      &places.items[entry->frames[0]], &keys, functions));
	TRY(interpreted_collect(recordings, profile, where, false, functions));
	vector_for_each(function, functions)
		TRY_ALLOC(vector_sort_by_key(&function->places));
	sampled_functions_rank(functions, profile);
	return NULL;
}

void sampled_functions_rank(sampled_functions *functions, const struct profile *profile)
{
	vector_for_each(function, functions) {
		function->total_share =
			weight_percent(function->total, profile->totals.items[function->event_number]);
		function->share =
			weight_percent(function->weight, profile->totals.items[function->event_number]);
	}
	vector_sort(functions, compare_functions);
}

void sampled_functions_free(sampled_functions *functions)
{
	vector_for_each(function, functions) {
		vector_free(&function->places);
		vector_free(&function->lines);
	}
	vector_free(functions);
}
