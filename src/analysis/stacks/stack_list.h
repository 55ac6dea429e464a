/*
 * The stacks that the filters admit, each once, with their frames, in an order that depends on nothing but
 * their contents. A file that is written in this order is the same for any number of threads.
 */
#pragma once

#include "analysis/stacks/admitted.h"

struct listed_stack {
	const struct profile_entry *entry; /* one of those that have it, for its context and frames */
	const char *comm; /* or NULL */
	struct weight weight;
	uint32_t recording; /* see entry_recording() */
};

struct stack_list {
	const struct profile *profile;
	VECTOR(const struct frame *) frames; /* by object and address */
	u32_vector frame_numbers; /* the place in `frames` by a frame's id, for those in a listed stack */
	VECTOR(struct listed_stack) stacks; /* by event, recording, host, process, thread and labels */
	u32_vector stack_numbers; /* the place in `stacks` for each of the profile's entries, or NO_ID */
};

/* `list` starts zeroed, and is to be freed also after an error. The profile must outlive it. */
MUST_USE struct error *stack_list_build(struct stack_list *list, const struct admitted *admitted);

void stack_list_free(struct stack_list *list);

/* The order of the frames' objects; 0 where they count as one. NULL comes last. */
int stack_list_compare_objects(const struct object *a, const struct object *b);

/* Level 0 is the sampled frame. */
static inline uint32_t stack_list_frame(const struct stack_list *list, const struct listed_stack *stack,
					uint32_t level)
{
	return list->frame_numbers.items[stack->entry->frames[level]];
}

/*
 * The frame's own location, or at a `depth` from 1 to its `inlined_count` that of a function inlined there.
 */
static inline const struct source_location *frame_location_at(const struct frame *frame, uint32_t depth)
{
	return depth ? &frame->inlined[frame->inlined_count - depth] : &frame->location;
}

/* function_name() for that location. */
static inline const char *frame_function_at(const struct frame *frame, uint32_t depth, struct buffer *scratch)
{
	return function_name(depth ? frame_location_at(frame, depth)->symbol : frame->function,
			     frame_object_name(frame), frame->kind, scratch);
}
