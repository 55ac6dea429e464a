#include "engine/skid.h"

enum {
	MAX_CALLS = 3, /* that are entered before the interrupt comes */
	NEAR = 256 /* bytes, which stand in for the bounds of a function whose binary is missing */
};

struct leaf {
	struct frame_key key;
	uint32_t function;
};

static struct error *leaf_of(struct worker *worker, uint32_t frame, struct leaf *leaf)
{
	TRY(function_of_frame(worker, frame, &leaf->function));
	leaf->key = *worker_frame_key(worker, frame);
	return NULL;
}

static bool in_one_function(const struct leaf *a, const struct leaf *b)
{
	if (a->function != NO_ID || b->function != NO_ID)
		return a->function == b->function;
	return a->key.object == b->key.object && a->key.offset - b->key.offset + NEAR <= 2 * (uint64_t)NEAR;
}

/* Whether the sampled function, which is not on the stack any more, has returned to `first`. */
static struct error *has_returned_to(struct worker *worker, const struct leaf *sampled,
				     const struct leaf *first, bool *has_returned)
{
	const char *sampled_stub = NULL, *first_stub = NULL;
	struct direct_calls sites;

	TRY(direct_calls_find(worker, first->function, sampled->function, &sites));
	*has_returned = sites.count;
	if (sampled->key.object == first->key.object)
		return NULL;

	/* Calls between objects are indirect. A stub jumps, and so is never a caller or a callee. */
	TRY(function_stub_name(worker, sampled->function, &sampled_stub));
	TRY(function_stub_name(worker, first->function, &first_stub));
	*has_returned = !sampled_stub && !first_stub;
	return NULL;
}

/* How many frames from `index` on came to be after the sample, or are the sampled one. */
static struct error *count_late(struct worker *worker, const struct leaf *sampled, const struct stack *stack,
				uint32_t index, uint32_t *count)
{
	struct leaf other;
	bool has_returned;

	for (*count = 1; *count <= MAX_CALLS + 1 && index + *count <= stack->depth; ++*count) {
		TRY(leaf_of(worker, stack->frames[index + *count - 1], &other));
		if (in_one_function(sampled, &other))
			return NULL;
	}
	TRY(leaf_of(worker, stack->frames[index], &other));
	TRY(has_returned_to(worker, sampled, &other, &has_returned));
	*count = !has_returned;
	return NULL;
}

struct error *skid_fit_leaf(struct worker *worker, const struct viewpoint *from, uint64_t address,
			    uint32_t index, struct stack *stack)
{
	uint32_t frame = worker_place(worker, from, RUNTIME_ADDRESS(address), false), late;
	struct leaf sampled;

	TRY(leaf_of(worker, frame, &sampled));
	TRY(count_late(worker, &sampled, stack, index, &late));
	if (late) {
		stack_remove(stack, index, late - 1);
		stack->addresses[index] = address;
		stack->frames[index] = frame;
	} else if (stack->depth < STACK_MAX_DEPTH) {
		stack_insert(stack, index, address, frame);
	}
	return NULL;
}

struct error *skid_fit_stack(struct worker *worker, const struct sample *sample, const struct viewpoint *from,
			     struct stack *stack)
{
	uint32_t entered = 0;

	TRY_ALLOC(!worker->failed);
	while (sample->mode == PERF_RECORD_MISC_USER && entered < stack->depth &&
	       worker_frame_key(worker, stack->frames[entered])->mode == PERF_RECORD_MISC_KERNEL)
		entered++;
	stack_remove(stack, 0, entered);
	if (!stack->depth || worker_frame_key(worker, stack->frames[0])->mode != sample->mode)
		return NULL;
	return skid_fit_leaf(worker, from, sample->ip, 0, stack);
}
