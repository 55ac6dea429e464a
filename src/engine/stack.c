#include "engine/stack.h"

#include "engine/managed_frames.h"
#include "engine/managed_stack.h"
#include "engine/precise.h"
#include "engine/skid.h"
#include "engine/wall_frames.h"

struct builder {
	struct worker *worker;
	const struct sample *sample;
	const struct task_state *task;
	struct viewpoint from;
	struct stack *stack;
};

static inline void add(struct builder *builder, uint64_t address, bool is_return)
{
	struct stack *stack = builder->stack;

	stack->addresses[stack->depth] = address;
	stack->frames[stack->depth++] =
		worker_place(builder->worker, &builder->from, RUNTIME_ADDRESS(address), is_return);
}

static void enter_mode(struct builder *builder, uint8_t mode)
{
	builder->from = worker_viewpoint(builder->worker, builder->task, mode, builder->from.moment);
}

static uint8_t mode_of_context(uint64_t context)
{
	switch (context) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_HV:
		return PERF_RECORD_MISC_HYPERVISOR;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

/* Adds the addresses from `index` to the next marker, and returns the index of that. This is the hottest
 * loop. */
static inline size_t add_run(struct builder *builder, struct words chain, size_t index)
{
	struct stack stack = *builder->stack;
	struct worker *worker = builder->worker;
	uint64_t moment = builder->from.moment, address;

	for (uint32_t context = place_context(builder->from, false);
	     index < chain.count && (address = words_get(chain, index)) < PERF_CONTEXT_MAX;
	     index++, context |= PLACE_IS_RETURN) {
		stack.addresses[stack.depth] = address;
		stack.frames[stack.depth++] = worker_place_in_context(worker, &builder->from, moment, context,
								      RUNTIME_ADDRESS(address));
	}
	builder->stack->depth = stack.depth;
	return index;
}

/*
 * Adds the entries of a callchain, up to its user part if `before_user`. Returns the index of the marker at
 * which it stopped, or the length. The first entry in each mode is where that mode was left, and exact.
 */
static size_t add_chain(struct builder *builder, struct words chain, bool before_user)
{
	for (size_t i = 0; (i = add_run(builder, chain, i)) < chain.count; i++) {
		uint64_t entry = words_get(chain, i);
		uint8_t mode = mode_of_context(entry);

		if (entry == CONTEXT_USER_DEFERRED || (before_user && entry == PERF_CONTEXT_USER))
			return i;
		/* What is no marker is rubbish that a walk of frame pointers ran into, and so is all after
		 * it. */
		if (mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
			break;
		if (mode != builder->from.mode)
			enter_mode(builder, mode);
	}
	return chain.count;
}

/* The callchain's user part, if it has one, starts with the marker at `stop`. */
static struct words user_chain(const struct sample *sample, size_t stop)
{
	if (stop >= sample->callchain.count || words_get(sample->callchain, stop) != PERF_CONTEXT_USER)
		return (struct words){ 0 };
	return (struct words){ sample->callchain.bytes + 8 * (stop + 1), sample->callchain.count - stop - 1,
			       sample->callchain.swapped };
}

/*
 * The branch stack holds the calls that have not returned. The latest one's target is the current function.
 */
static struct error *add_branch_calls(struct builder *builder, struct words chain)
{
	const struct sample *sample = builder->sample;
	uint32_t first = builder->stack->depth;

	enter_mode(builder, PERF_RECORD_MISC_USER);
	add(builder, sample_branch(sample, 0).to, false);
	for (size_t i = 0; i < sample_branch_count(sample); i++)
		add(builder, sample_branch(sample, i).from, false);
	if (!builder->worker->mends || sample->mode == PERF_RECORD_MISC_USER || !chain.count)
		return NULL;
	return skid_fit_leaf(builder->worker, &builder->from, words_get(chain, 0), first, builder->stack);
}

static struct error *add_unwound(struct builder *builder, struct words chain)
{
	const struct sample *sample = builder->sample;
	struct unwind_stack unwound;

	enter_mode(builder, PERF_RECORD_MISC_USER);
	TRY((precise_registers_are_late(builder->worker, sample) ? precise_unwind : unwinding_run)(
		builder->worker, &builder->from, sample, chain, &unwound));
	for (size_t i = 0; i < unwound.count; i++)
		add(builder, unwound.frames[i].address.value, unwound.frames[i].is_return);
	if (!unwound.count && chain.count)
		add_chain(builder, chain, false);

	/* Where the copy is of no use, the chain stands as it does without one. A kernel thread lacks
	 * nothing. */
	bool is_useless = unwound.end == UNWIND_NO_REGISTERS || sample->event->swapped;

	if (!is_useless || (builder->task->space && !chain.count))
		builder->stack->end = unwound.end;
	return NULL;
}

/* A reason that only a newer recorder knows still marks the stack as short. */
static enum unwind_end stored_end(const struct sample *sample)
{
	if (!sample->event->is_unwound)
		return UNWIND_COMPLETE;
	return sample->stack_end < UNWIND_END_COUNT ? sample->stack_end : UNWIND_NO_INFORMATION;
}

static inline struct error *mend(struct builder *builder, bool from_branches, bool unwinds)
{
	const struct sample *sample = builder->sample;
	struct worker *worker = builder->worker;
	struct stack *stack = builder->stack;
	bool starts_at_sample =
		stack->addresses[0] == sample->ip || !event_samples(sample->event, PERF_SAMPLE_IP);

	if (!from_branches && !unwinds && !sample->event->is_unwound) {
		if (frame_pointers_have_link(worker->metadata, sample->event))
			TRY(frame_pointers_add_link(worker, sample, &builder->from, stack));
		stack->is_unchecked = stack->may_stay_unchecked && starts_at_sample && !sample->managed.count;
		if (!stack->is_unchecked)
			TRY(frame_pointers_mend(
				worker,
				&(struct chain_origin){ sample->event, sample->pid == sample->tid, 1 },
				stack));
	}
	if (LIKELY(starts_at_sample) || !(from_branches || sample_is_precise(sample)))
		return NULL;
	enter_mode(builder, sample->mode);
	return skid_fit_stack(worker, sample, &builder->from, stack);
}

/* What it has kept of its stack is for the arguments alone. */
static inline bool is_unwound_call(const struct event *event)
{
	return event->is_unwound && event->meaning == SAMPLE_IS_CALL;
}

static inline struct error *build_native(struct worker *worker, const struct sample *sample,
					 const struct task_state *task, uint64_t moment, struct stack *stack)
{
	struct builder builder = { worker, sample, task, worker_viewpoint(worker, task, sample->mode, moment),
				   stack };
	bool from_branches = sample->branches.count && event_has_branch_call_stacks(sample->event);
	bool unwinds = unwinding_applies(sample->event) && !is_unwound_call(sample->event);
	uint64_t cookie;

	stack->depth = 0;
	stack->is_unchecked = false;
	stack->end = stored_end(sample);

	size_t stop = add_chain(&builder, sample->callchain, from_branches || unwinds);

	if (from_branches) {
		TRY(add_branch_calls(&builder, user_chain(sample, stop)));
	} else if (unwinds) {
		TRY(add_unwound(&builder, user_chain(sample, stop)));
	} else if (stop < sample->callchain.count && sample_deferred_cookie(sample, &cookie)) {
		enter_mode(&builder, PERF_RECORD_MISC_USER);
		add_chain(&builder, deferred_find(worker->deferred, sample, cookie), false);
	}
	return worker->mends && stack->depth ? mend(&builder, from_branches, unwinds) : NULL;
}

/* An event without native stacks has those of a runtime, so each of its samples needs its sampled frame. */
static struct error *build_managed(struct worker *worker, const struct sample *sample,
				   const struct task_state *task, uint64_t moment, struct stack *stack)
{
	struct builder builder = { worker, sample, task, worker_viewpoint(worker, task, sample->mode, moment),
				   stack };
	struct viewpoint user = worker_viewpoint(worker, task, PERF_RECORD_MISC_USER, moment);
	bool has_frames = sample->managed.count && !(managed_flags(sample) & MANAGED_UNVERIFIED);

	if (has_frames && unwinding_applies(sample->event) && !sample->event->swapped &&
	    sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 &&
	    !precise_registers_are_late(worker, sample)) {
		stack->depth = 0;
		stack->is_unchecked = false;
		return managed_stack_merge(worker, sample, &user, true,
					   user_chain(sample, add_chain(&builder, sample->callchain, true)),
					   stack);
	}
	TRY(build_native(worker, sample, task, moment, stack));
	if (!event_has_native_stacks(sample->event))
		add(&builder, sample->ip, false);
	if (has_frames)
		return managed_stack_merge(worker, sample, &user, false, (struct words){ 0 }, stack);
	if (sample->managed.count)
		managed_stack_doubt(worker, stack);
	return NULL;
}

static struct error *build_wall(struct worker *worker, const struct sample *sample,
				const struct task_state *task, uint64_t moment, struct stack *stack)
{
	TRY(build_managed(worker, sample, task, moment, stack));
	wall_add_label(worker, sample, stack);
	return NULL;
}

struct error *stack_build(struct worker *worker, const struct sample *sample, const struct task_state *task,
			  uint64_t moment, struct stack *stack)
{
	if (UNLIKELY(event_is_wall(sample->event)))
		return build_wall(worker, sample, task, moment, stack);
	if (UNLIKELY(sample->managed.count || sample->event->has_managed_frames))
		return build_managed(worker, sample, task, moment, stack);
	return build_native(worker, sample, task, moment, stack);
}
