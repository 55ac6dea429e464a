#include "unwind/unwind.h"

#include <linux/perf_event.h>

#include "unwind/go.h"
#include "unwind/lost_frame_pointer.h"
#include "unwind/step.h"

struct unwinder {
	struct rule_cache cache;
	struct code_view view;
	struct frame_state at_callback;
	struct unwind_frame frames[UNWIND_MAX_FRAMES];
};

struct error *unwinder_create(struct unwinder **unwinder)
{
	*unwinder = calloc(1, sizeof(**unwinder));
	TRY_ALLOC(*unwinder);
	return NULL;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (unwinder)
		rule_cache_free(&unwinder->cache);
	free(unwinder);
}

static enum unwind_end end_for(const struct walk *walk, enum frame_fault fault)
{
	const struct unwind_sample *sample = walk->sample;

	if (walk->left_copied_stack && fault != FAULT_UNKNOWN_REGISTER)
		return UNWIND_SIGNAL_STACK;
	if (fault == FAULT_ABOVE_COPY)
		return sample->stack_size < sample->stack_capacity ? UNWIND_STACK_UNREADABLE
								   : UNWIND_COPY_TOO_SMALL;
	return fault == FAULT_UNKNOWN_REGISTER ? UNWIND_NO_INFORMATION : UNWIND_BAD_RULE;
}

enum unwind_end walk_follow_cfi(struct walk *walk, const struct frame_rule *rule)
{
	enum frame_fault fault = step_by_cfi(walk->convention, rule, !walk->request.is_return, &walk->state);

	if (UNLIKELY(fault))
		return end_for(walk, fault);
	/* A stack pointer that is nowhere near the copy is on another stack. */
	if (UNLIKELY(rule->is_signal_frame))
		walk->left_copied_stack |=
			walk->state.registers[walk->convention->stack_pointer] - walk->state.stack_start >
			MAX_STACK_SIZE;
	if (UNLIKELY(!walk->state.registers[walk->convention->program_counter]))
		return rule->kind == RULE_CFI && !rule->is_signal_frame ? UNWIND_COMPLETE : UNWIND_UNMAPPED;
	return walk_locate_caller(walk, !rule->is_signal_frame) ? GOES_ON : UNWIND_UNMAPPED;
}

static enum unwind_end follow_frame_pointer(struct walk *walk, uint32_t record_depth)
{
	enum frame_fault fault = step_by_frame_pointer(walk->convention, record_depth, &walk->state);

	if (fault == FAULT_ABOVE_COPY || fault == FAULT_BELOW_COPY)
		return end_for(walk, fault);
	return !fault && walk_locate_caller(walk, true) ? GOES_ON : UNWIND_NO_INFORMATION;
}

/* The record that was skipped is the first above that holds the same frame pointer. */
static enum unwind_end follow_skipping_record(struct walk *walk, uint32_t record_depth)
{
	struct frame_state *state = &walk->state;
	uint64_t *frame_pointer = &state->registers[walk->convention->frame_pointer], saved;
	enum unwind_end end = follow_frame_pointer(walk, record_depth);

	if (end != GOES_ON)
		return end;
	for (uint64_t at = state->registers[walk->convention->stack_pointer];
	     at < *frame_pointer && !frame_state_load(state, at, &saved); at += 8) {
		if (saved == *frame_pointer) {
			*frame_pointer = at;
			break;
		}
	}
	return GOES_ON;
}

static enum unwind_end follow_realigned_record(struct walk *walk, uint8_t cfa_slot)
{
	struct frame_state *state = &walk->state;
	uint64_t cfa = 0;
	bool has_cfa =
		!frame_state_load(state, state->registers[walk->convention->frame_pointer] - cfa_slot, &cfa);
	enum unwind_end end = follow_frame_pointer(walk, 0);

	if (end == GOES_ON && has_cfa && cfa >= state->registers[walk->convention->stack_pointer])
		frame_state_set(state, walk->convention->stack_pointer, cfa);
	return end;
}

static bool is_after_call(struct walk *walk)
{
	const struct frame_rule *call = walk_ask(walk, ASK_FOR_CALL);

	return call && call->is_after_call;
}

static enum unwind_end follow_frameless(struct walk *walk, const struct frame_rule *rule)
{
	struct frame_state before = walk->state;
	enum unwind_end end = walk_follow_cfi(walk, rule);

	if (end == GOES_ON ? rule->kind == RULE_FRAMELESS || is_after_call(walk) : end != UNWIND_UNMAPPED)
		return end;
	walk->state = before;
	return follow_frame_pointer(walk,
				    walk->request.arch == ARCH_AARCH64 ? 0 : 2 * walk->convention->word);
}

static enum unwind_end follow_signal_frame(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	bool leaves = step_leaves_signal_stack(walk->convention, state);
	enum frame_fault fault = step_out_of_signal(walk->convention, state);

	if (fault)
		return end_for(walk, fault);
	walk->left_copied_stack |= leaves;
	return walk_locate_caller(walk, false) ? GOES_ON : UNWIND_UNMAPPED;
}

static bool is_new_thread(const struct walk *walk)
{
	uint64_t result;

	return !frame_state_register(&walk->state, walk->convention->system_call_result, &result) && !result;
}

static enum unwind_end follow_rule(struct walk *walk, const struct frame_rule *rule)
{
	switch (rule->kind) {
	case RULE_CFI:
	case RULE_GO:
		return walk_follow_cfi(walk, rule);
	case RULE_FRAME_POINTER:
		if (UNLIKELY(rule->cfa_slot))
			return follow_realigned_record(walk, rule->cfa_slot);
		return rule->skips_record ? follow_skipping_record(walk, rule->record_depth)
					  : follow_frame_pointer(walk, rule->record_depth);
	case RULE_FRAMELESS:
	case RULE_EITHER:
		return follow_frameless(walk, rule);
	case RULE_AFTER_CLONE:
		return is_new_thread(walk) ? UNWIND_COMPLETE : walk_follow_cfi(walk, rule);
	case RULE_SIGNAL_RETURN:
		return follow_signal_frame(walk);
	case RULE_UNSEEN_VDSO:
		return step_sees_signal_frame(walk->convention, &walk->state) ? follow_signal_frame(walk)
									      : UNWIND_MISSING_BINARY;
	case RULE_PLANTED_ROOT:
		return walk->callee_rule && walk->callee_rule->kind == RULE_CFI ? UNWIND_COMPLETE
										: UNWIND_NO_INFORMATION;
	default:
		return rule->end;
	}
}

static bool keeps_frame_record(const struct frame_rule *rule)
{
	return rule->kind == RULE_FRAME_POINTER || (rule->kind != RULE_END && rule->record_depth);
}

/*
 * The chain's next entry is the caller only if this frame has a record of its own. In Go, a missing caller
 * can be inferred.
 */
static bool follow_chain(struct walk *walk, const struct frame_rule *rule)
{
	const uint64_t *registers = walk->state.registers;
	bool has_record = keeps_frame_record(rule);

	if (!has_record && (!rule->go_role || walk->request.arch == ARCH_I386))
		return false;
	if (!walk->chain_next &&
	    (registers[walk->convention->frame_pointer] < registers[walk->convention->stack_pointer] ||
	     !walk_join_chain(walk)))
		return false;
	if (!walk_follow_chain(walk) && !(rule->go_role == GO_FROM_C && walk_follow_chain(walk)))
		return false;
	if (!has_record)
		go_infer_caller(walk);
	return true;
}

static inline enum unwind_end step(struct walk *walk, const struct frame_rule *rule)
{
	bool is_off_copy = walk->chain_next && rule->kind != RULE_END && rule->kind != RULE_PLANTED_ROOT;
	enum unwind_end end = is_off_copy ? end_for(walk, FAULT_ABOVE_COPY) : follow_rule(walk, rule);

	if (end != UNWIND_COPY_TOO_SMALL && end != UNWIND_STACK_UNREADABLE && end != UNWIND_SIGNAL_STACK)
		return end;
	if (follow_chain(walk, rule))
		return GOES_ON;
	if (walk->chain_next && rule->kind == RULE_CFI && !rule->go_role &&
	    !walk->state.registers[walk->convention->program_counter])
		return UNWIND_COMPLETE; /* the chain gave a return address of 0 */
	if (!is_off_copy || !walk->go.has_switched)
		return end;

	/* No larger copy would help. */
	bool is_cut =
		walk->chain_next >= walk->sample->chain_length && walk->chain_next >= PERF_MAX_STACK_DEPTH;

	return is_cut ? UNWIND_TOO_DEEP : UNWIND_STACK_SWITCH;
}

enum unwind_end walk_step_by_tables(struct walk *walk, const struct frame_rule *rule)
{
	return step(walk, rule);
}

static enum unwind_end begin(struct walk *walk)
{
	const struct unwind_sample *sample = walk->sample;
	struct frame_state *state = &walk->state;
	uint64_t address;

	if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return UNWIND_NO_REGISTERS;
	if (!walk->convention || sample->swapped != FRAME_DATA_SWAPPED)
		return UNWIND_UNSUPPORTED;
	frame_state_take_registers(state, walk->convention, sample->register_mask, sample->registers);
	if (frame_state_register(state, walk->convention->program_counter, &address) ||
	    frame_state_register(state, walk->convention->stack_pointer, &state->stack_start))
		return UNWIND_NO_REGISTERS;
	state->stack = sample->stack;
	state->stack_size = sample->stack_size;
	walk->first_record = state->registers[walk->convention->frame_pointer];
	walk->lacks_registers = walk_forget_zeroed_registers(walk);
	return walk_locate(walk, address, sample->part.starts_at_return) ? GOES_ON : UNWIND_UNMAPPED;
}

/*
 * A JIT's tables may leave out a push that is undone before the next call, as in HotSpot's comparison of
 * strings. They then lead nowhere from the sampled frame, and the instructions get their turn.
 */
static enum unwind_end leave_first_frame_again(struct walk *walk, enum unwind_end end)
{
	if ((end != UNWIND_UNMAPPED && end != UNWIND_COMPLETE) || begin(walk) != GOES_ON)
		return end;

	const struct frame_rule *rule = walk_ask(walk, ASK_INSTRUCTIONS);

	return rule && rule->kind != RULE_END && walk_follow_cfi(walk, rule) == GOES_ON && is_after_call(walk)
		       ? GOES_ON
		       : end;
}

static struct unwind_frame current_frame(const struct walk *walk)
{
	const uint64_t *registers = walk->state.registers;

	return (struct unwind_frame){ RUNTIME_ADDRESS(registers[walk->convention->program_counter]),
				      walk->request.is_return,
				      walk->chain_next ? 0 : registers[walk->convention->stack_pointer] };
}

struct error *unwind(struct unwinder *unwinder, const struct unwind_sample *sample,
		     const struct unwind_source *source, struct unwind_stack *stack)
{
	enum arch arch = arch_of_task(sample->arch, sample->abi == PERF_SAMPLE_REGS_ABI_32);
	struct walk walk = { sample, unwind_convention(arch),
			     .request = { arch, source, .view = &unwinder->view }, .cache = &unwinder->cache,
			     .go.at_callback = &unwinder->at_callback };
	enum unwind_end end = begin(&walk);
	size_t count = 0, max = sample->states ? sample->state_count : UNWIND_MAX_FRAMES;

	rule_cache_trim(walk.cache);
	if (end == UNWIND_UNMAPPED)
		unwinder->frames[count++] = current_frame(&walk);
	while (end == GOES_ON && count < max) {
		struct unwind_frame *frame = &unwinder->frames[count++];
		const struct frame_rule *rule;

		*frame = current_frame(&walk);
		if (UNLIKELY(sample->part.limit) && frame->stack_pointer >= sample->part.limit) {
			end = UNWIND_COMPLETE;
			break;
		}
		TRY(rule_cache_get(walk.cache, &walk.request, &rule));
		if (UNLIKELY(walk.lacks_registers))
			walk_recover_frame_pointer(&walk, rule);
		if (UNLIKELY(sample->states))
			sample->states[count - 1] = walk.state;
		end = UNLIKELY(rule->kind == RULE_GO) ? go_step(&walk, rule) : step(&walk, rule);
		if (UNLIKELY(end != GOES_ON) && count == 1 && rule->kind == RULE_CFI)
			end = leave_first_frame_again(&walk, end);
		if (UNLIKELY(walk.go.callback_rule) && end != GOES_ON && end != UNWIND_COMPLETE &&
		    go_resume_after_callback(&walk, rule))
			end = GOES_ON;
		TRY(walk.error);
		walk.callee_rule = rule;
		walk.callee_address = frame->address.value;
		if (rule->is_planted || (rule->kind == RULE_UNSEEN_VDSO && end != UNWIND_MISSING_BINARY))
			frame->is_return = false;
		if (UNLIKELY(walk.inferred)) {
			/* Nothing is known of the registers there. */
			if (sample->states || count == max)
				break;
			unwinder->frames[count++] = (struct unwind_frame){ RUNTIME_ADDRESS(walk.inferred) };
			walk.inferred = 0;
		}
	}
	if (end == UNWIND_COMPLETE && walk.go.lacks_c_frames)
		end = UNWIND_STACK_SWITCH;
	*stack = (struct unwind_stack){ unwinder->frames, count, end == GOES_ON ? UNWIND_TOO_DEEP : end };
	return NULL;
}
