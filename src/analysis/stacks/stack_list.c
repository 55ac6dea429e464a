#include "analysis/stacks/stack_list.h"

#include "base/text.h"
#include "query/columns/task.h"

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
	order = order ? order : COMPARE(a->location.line, b->location.line);
	return order ? order : text_compare(a->location.symbol, b->location.symbol);
}

static struct error *number_frames(struct stack_list *list, const struct admitted *admitted)
{
	const struct profile *profile = list->profile;
	size_t kept = 0;

	for (uint32_t id = 0; id < admitted->has_frame.count; id++)
		if (admitted->has_frame.items[id])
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

static int compare_labels(const struct profile *profile, const struct profile_context *first,
			  const struct profile_context *second)
{
	int order = 0;

	for (size_t i = 0; !order && first->labels != second->labels && i < profile->labels.count; i++) {
		const struct label_value *a = profile_labels(profile, first) + i,
					 *b = profile_labels(profile, second) + i;

		order = COMPARE(a->is_known, b->is_known);
		order = order ? order : COMPARE(a->number, b->number);
		order = order ? order : COMPARE(a->detail, b->detail);
		order = order ? order : text_compare(a->text, b->text);
		order = order ? order : text_compare(a->scope, b->scope);
	}
	return order;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct stack_list *list = context;
	const struct listed_stack *a = left, *b = right;
	const struct profile_context *first = a->entry->context, *second = b->entry->context;
	int order = COMPARE(first->event, second->event);

	order = order ? order : COMPARE(a->recording, b->recording);
	order = order ? order : COMPARE(first->host, second->host);
	order = order ? order : COMPARE(first->pid, second->pid);
	order = order ? order : COMPARE(first->tid, second->tid);
	order = order ? order : text_compare(a->comm, b->comm);
	order = order ? order : compare_labels(list->profile, first, second);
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

struct error *stack_list_build(struct stack_list *list, const struct admitted *admitted)
{
	const struct profile *profile = list->profile = admitted->grouping.profile;

	TRY_ALLOC(vector_resize(&list->frame_numbers, profile_frame_count(profile)) &&
		  vector_resize(&list->stack_numbers, profile->entries.count));
	vector_for_each(entry, &profile->entries)
		if (admitted_has(admitted, entry - profile->entries.items))
			TRY_ALLOC(vector_push(
				&list->stacks,
				(struct listed_stack){ entry, profile_comm(profile, entry->context->comm),
						       entry->weight, entry_recording(profile, entry) }));
	TRY(number_frames(list, admitted));
	number_stacks(list, profile);
	return NULL;
}

void stack_list_free(struct stack_list *list)
{
	vector_free(&list->frames);
	vector_free(&list->frame_numbers);
	vector_free(&list->stacks);
	vector_free(&list->stack_numbers);
}
