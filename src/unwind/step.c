#include "unwind/step.h"

#include "unwind/expression.h"

enum {
	STACK_T_SIZE_FIELD = 16
};

static enum frame_fault evaluate(const struct cfi_rule *rule, const struct frame_state *state,
				 const uint64_t *cfa, uint64_t *value)
{
	enum frame_fault fault =
		expression_evaluate(rule->expression, rule->expression_size, state, cfa, value);

	return fault || rule->how == CFI_IS_EXPRESSION ? fault : frame_state_load(state, *value, value);
}

static inline enum frame_fault add_to_register(const struct cfi_rule *rule, const struct frame_state *state,
					       uint64_t *value)
{
	enum frame_fault fault = frame_state_register(state, rule->source, value);

	if (!fault)
		*value += rule->offset;
	return fault;
}

static inline enum frame_fault recover(const struct cfi_rule *rule, const struct frame_state *state,
				       uint64_t cfa, uint64_t *value)
{
	if (LIKELY(rule->how == CFI_AT_OFFSET))
		return frame_state_load(state, cfa + rule->offset, value);
	if (rule->how == CFI_IN_REGISTER)
		return add_to_register(rule, state, value);
	if (rule->how != CFI_IS_OFFSET)
		return evaluate(rule, state, &cfa, value);
	*value = cfa + rule->offset;
	return FAULT_NONE;
}

static enum frame_fault find_cfa(const struct frame_convention *convention, const struct frame_rule *rule,
				 const struct frame_state *state, uint64_t *cfa)
{
	if (UNLIKELY(rule->cfa.how != CFI_IN_REGISTER))
		return evaluate(&rule->cfa, state, NULL, cfa);

	enum frame_fault fault = add_to_register(&rule->cfa, state, cfa);

	/* An aarch64 frame record can be anywhere in its frame, so following one loses the stack pointer. */
	if (UNLIKELY(fault) && rule->record_depth) {
		struct cfi_rule from_record = { .source = convention->frame_pointer,
						.offset = rule->record_depth };

		return add_to_register(&from_record, state, cfa);
	}
	return fault;
}

/* Nearly every step is of this kind, for which one check covers all loads. */
static bool step_as_usual(const struct frame_convention *convention, const struct frame_rule *rule,
			  uint64_t cfa, struct frame_state *state)
{
	uint64_t top = cfa - state->stack_start, known = state->known & rule->kept;

	if (!rule->usual_depth || top < rule->usual_depth || top > state->stack_size ||
	    cfa <= state->registers[convention->stack_pointer])
		return false;

	const uint8_t *base = state->stack + top;

	for (const struct cfi_rule *saved = rule->saved, *end = saved + rule->saved_count; saved < end;
	     saved++) {
		state->registers[saved->target] = load_u64(base + (int64_t)saved->offset, FRAME_DATA_SWAPPED);
		known |= 1ULL << saved->target;
	}
	state->known = known;
	frame_state_set(state, convention->stack_pointer, cfa);
	frame_state_set(state, convention->program_counter,
			load_u64(base + (int64_t)rule->return_address.offset, FRAME_DATA_SWAPPED));
	return true;
}

static __attribute__((noinline)) enum frame_fault step_with_care(const struct frame_convention *convention,
								 const struct frame_rule *rule, uint64_t cfa,
								 bool is_exact, struct frame_state *state)
{
	uint64_t return_address, values[FRAME_REGISTERS], known = state->known & rule->kept;
	uint64_t stack_pointer = state->registers[convention->stack_pointer];
	enum frame_fault fault = recover(&rule->return_address, state, cfa, &return_address);

	if (fault)
		return fault;

	uint64_t caller_stack_pointer = cfa;

	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct cfi_rule *saved = &rule->saved[i];

		values[i] = state->registers[saved->target];
		fault = recover(saved, state, cfa, &values[i]);
		if (LIKELY(!fault))
			known |= 1ULL << saved->target;
		else if (fault == FAULT_BELOW_COPY && is_exact) /* gcc's CFI omits that it has been popped */
			known |= state->known & 1ULL << saved->target;
		if (UNLIKELY(saved->target == convention->stack_pointer)) {
			if (fault)
				return fault;
			caller_stack_pointer = values[i];
		}
	}
	if (UNLIKELY(caller_stack_pointer < stack_pointer + !is_exact) && !rule->is_signal_frame)
		return FAULT_BAD_RULE;
	for (size_t i = 0; i < rule->saved_count; i++)
		state->registers[rule->saved[i].target] = values[i];
	state->known = known;
	frame_state_set(state, convention->stack_pointer, caller_stack_pointer);
	frame_state_set(state, convention->program_counter, return_address);
	return FAULT_NONE;
}

/*
 * Tables list no scratch registers, so a step forgets them. But a function whose own tables rely on one
 * across a call vouches that its callees leave it alone, as in OpenSSL's AES-GCM. Then the last value seen
 * holds.
 */
static __attribute__((noinline)) enum frame_fault
step_with_scratch_registers(const struct frame_convention *convention, const struct frame_rule *rule,
			    bool is_exact, struct frame_state *state)
{
	struct frame_state trial = *state;
	uint64_t cfa;

	trial.known |= trial.sampled & ~(convention->callee_saved | 1ULL << convention->stack_pointer |
					 1ULL << convention->return_column);
	if (find_cfa(convention, rule, &trial, &cfa) ||
	    step_with_care(convention, rule, cfa, is_exact, &trial))
		return FAULT_UNKNOWN_REGISTER;
	*state = trial;
	return FAULT_NONE;
}

enum frame_fault step_by_cfi(const struct frame_convention *convention, const struct frame_rule *rule,
			     bool is_exact, struct frame_state *state)
{
	uint64_t cfa;
	enum frame_fault fault = find_cfa(convention, rule, state, &cfa);

	if (LIKELY(!fault && step_as_usual(convention, rule, cfa, state)))
		return FAULT_NONE;
	if (!fault)
		fault = step_with_care(convention, rule, cfa, is_exact, state);
	return fault == FAULT_UNKNOWN_REGISTER
		       ? step_with_scratch_registers(convention, rule, is_exact, state)
		       : fault;
}

enum frame_fault step_by_frame_pointer(const struct frame_convention *convention, uint32_t record_depth,
				       struct frame_state *state)
{
	uint64_t record, frame_pointer, return_address, word = convention->word;
	enum frame_fault fault = frame_state_register(state, convention->frame_pointer, &record);

	if (fault)
		return fault;
	if (record & (word - 1) || record - state->registers[convention->stack_pointer] > MAX_STACK_SIZE)
		return FAULT_BAD_RULE;
	if ((fault = frame_state_load(state, record, &frame_pointer)) ||
	    (fault = frame_state_load(state, record + word, &return_address)))
		return fault;
	state->known = (uint64_t)(record_depth >= 2 * word) << convention->stack_pointer;
	state->registers[convention->stack_pointer] = record + max_u64(record_depth, 2 * word);
	frame_state_set(state, convention->frame_pointer, frame_pointer);
	frame_state_set(state, convention->program_counter, return_address);
	return FAULT_NONE;
}

static enum frame_fault load_interrupted(const struct frame_convention *convention,
					 const struct frame_state *state, unsigned number, uint64_t *value)
{
	uint64_t frame;
	uint64_t offset = convention->signal_registers + 8ULL * convention->signal_slot[number];
	enum frame_fault fault = frame_state_register(state, convention->stack_pointer, &frame);

	return fault ? fault : frame_state_load(state, frame + offset, value);
}

enum frame_fault step_out_of_signal(const struct frame_convention *convention, struct frame_state *state)
{
	uint64_t values[FRAME_REGISTERS];

	for (unsigned number = 0; number <= convention->program_counter; number++) {
		enum frame_fault fault = load_interrupted(convention, state, number, &values[number]);

		if (fault)
			return fault;
	}
	for (unsigned number = 0; number <= convention->program_counter; number++)
		frame_state_set(state, number, values[number]);
	return FAULT_NONE;
}

bool step_leaves_signal_stack(const struct frame_convention *convention, const struct frame_state *state)
{
	uint64_t frame = state->registers[convention->stack_pointer], start, size, interrupted;

	return !frame_state_load(state, frame + convention->signal_stack, &start) &&
	       !frame_state_load(state, frame + convention->signal_stack + STACK_T_SIZE_FIELD, &size) &&
	       !load_interrupted(convention, state, convention->stack_pointer, &interrupted) &&
	       frame - start < size && interrupted - start > size;
}

bool step_sees_signal_frame(const struct frame_convention *convention, const struct frame_state *state)
{
	uint64_t record, repeated[2], interrupted[2];

	return !frame_state_register(state, convention->frame_pointer, &record) &&
	       !frame_state_load(state, record, &repeated[0]) &&
	       !frame_state_load(state, record + 8, &repeated[1]) &&
	       !load_interrupted(convention, state, convention->frame_pointer, &interrupted[0]) &&
	       !load_interrupted(convention, state, convention->return_column, &interrupted[1]) &&
	       record > state->registers[convention->stack_pointer] + convention->signal_registers +
				8ULL * FRAME_REGISTERS &&
	       repeated[0] == interrupted[0] && repeated[1] == interrupted[1] && repeated[1];
}
