#include "analysis/stacks/stack_list.h"

#include "base/text.h"
#include "query/columns/task.h"

/* Also marks the frames of the stacks that it lists, with a 1 in `frame_numbers`. */
static struct error *admit_stacks(struct stack_list *list, const struct profile *profile,
				  const struct where *where)
{
	CLEANUP(vector_cleanup) VECTOR(uint8_t) matches = { 0 };
	bool narrows = where_narrows(where);

	for (uint32_t id = 0; narrows && id < profile_frame_count(profile); id++)
		TRY_ALLOC(
			vector_push(&matches, where_match_frame(where, profile, profile_frame(profile, id))));
	vector_for_each(entry, &profile->entries) {
		const struct profile_context *context = entry->context;
		enum function_match match = FUNCTION_UNMATCHED;

		for (uint32_t level = 0; matches.items && level < entry->depth; level++)
			match = max_u64(match, matches.items[entry->frames[level]]);
		if (narrows && (match != FUNCTION_MATCHED || !where_admits_entry(where, profile, entry)))
			continue;
		TRY_ALLOC(
			vector_push(&list->stacks,
				    (struct listed_stack){ entry, profile_comm(profile, context->comm),
							   entry->weight, entry_recording(profile, entry) }));
		for (uint32_t level = 0; level < entry->depth; level++)
			list->frame_numbers.items[entry->frames[level]] = 1;
		list->sampled_events += !list->totals.items[context->event].samples;
		weight_add(&list->totals.items[context->event], entry->weight);
	}
	return NULL;
}

int stack_list_compare_objects(const struct object *a, const struct object *b)
{
	if (a == b || !a || !b)
		return COMPARE(!a, !b);

	int order = strcmp(a->path, b->path);

	order = order ? order
		      : memcmp(&a->identity.build_id, &b->identity.build_id, sizeof(a->identity.build_id));
	return order ? order : COMPARE(a->identity.base_address, b->identity.base_address);
}

static int compare_frames(const void *left, const void *right)
{
	const struct frame *a = *(const struct frame *const *)left, *b = *(const struct frame *const *)right;
	int order = stack_list_compare_objects(a->key.object, b->key.object);

	order = order ? order : COMPARE(!a->key.jit, !b->key.jit);
	if (!order && a->key.jit && b->key.jit) {
		order = COMPARE(a->key.jit->range.start, b->key.jit->range.start);
		order = order ? order : COMPARE(a->key.jit->range.born, b->key.jit->range.born);
	}
	order = order ? order : COMPARE(a->key.offset, b->key.offset);
	order = order ? order : COMPARE(a->key.is_return, b->key.is_return);
	order = order ? order : COMPARE(a->key.mode, b->key.mode);
	order = order ? order : COMPARE(a->unnamed, b->unnamed);
	order = order ? order : COMPARE(a->inlined_count, b->inlined_count);
	order = order ? order : COMPARE(a->site.line, b->site.line);
	return order ? order : text_compare(a->site.symbol, b->site.symbol);
}

static struct error *number_frames(struct stack_list *list, const struct profile *profile)
{
	size_t kept = 0;

	for (uint32_t id = 0; id < profile_frame_count(profile); id++)
		if (list->frame_numbers.items[id])
			TRY_ALLOC(vector_push(&list->frames, profile_frame(profile, id)));
	vector_sort(&list->frames, compare_frames);
	vector_for_each(frame, &list->frames) {
		if (!kept || compare_frames(&list->frames.items[kept - 1], frame))
			list->frames.items[kept++] = *frame;
		list->frame_numbers.items[(*frame)->id] = kept - 1;
	}
	list->frames.count = kept;
	return NULL;
}

static int compare_stacks(const void *left, const void *right, void *list)
{
	const struct listed_stack *a = left, *b = right;
	const struct profile_context *first = a->entry->context, *second = b->entry->context;
	int order = COMPARE(first->event, second->event);

	order = order ? order : COMPARE(a->recording, b->recording);
	order = order ? order : COMPARE(first->host, second->host);
	order = order ? order : COMPARE(first->pid, second->pid);
	order = order ? order : COMPARE(first->tid, second->tid);
	order = order ? order : text_compare(a->comm, b->comm);
	order = order ? order : COMPARE(a->entry->depth, b->entry->depth);
	for (uint32_t level = 0; !order && level < a->entry->depth; level++)
		order = COMPARE(stack_list_frame(list, a, level), stack_list_frame(list, b, level));
	return order;
}

static void number_stacks(struct stack_list *list, const struct profile *profile)
{
	struct listed_stack *stacks = list->stacks.items;
	size_t kept = 0;

	vector_for_each(number, &list->stack_numbers)
		*number = NO_ID;
	if (stacks)
		qsort_r(stacks, list->stacks.count, sizeof(*stacks), compare_stacks, list);
	vector_for_each(stack, &list->stacks) {
		if (kept && !compare_stacks(&stacks[kept - 1], stack, list))
			weight_add(&stacks[kept - 1].weight, stack->weight);
		else
			stacks[kept++] = *stack;
		list->stack_numbers.items[stack->entry - profile->entries.items] = kept - 1;
	}
	list->stacks.count = kept;
}

struct error *stack_list_build(struct stack_list *list, const struct profile *profile,
			       const struct where *where)
{
	TRY_ALLOC(vector_resize(&list->frame_numbers, profile_frame_count(profile)) &&
		  vector_resize(&list->stack_numbers, profile->entries.count) &&
		  vector_resize(&list->totals, profile->totals.count));
	TRY(admit_stacks(list, profile, where));
	TRY(number_frames(list, profile));
	number_stacks(list, profile);
	return NULL;
}

void stack_list_free(struct stack_list *list)
{
	vector_free(&list->frames);
	vector_free(&list->frame_numbers);
	vector_free(&list->stacks);
	vector_free(&list->stack_numbers);
	vector_free(&list->totals);
}

const char *frame_function_at(const struct frame *frame, uint32_t depth, struct buffer *scratch)
{
	const char *name = depth ? frame_site_at(frame, depth)->symbol : frame->function;
	const char *object = frame_object_name(frame);

	if (name && *name)
		return name;
	if (frame->kind == CODE_JIT)
		return "[JIT]";
	if (*object == '[')
		return object;
	scratch->size = 0;
	buffer_printf(scratch, "[%s]", object);
	return buffer_text(scratch);
}
