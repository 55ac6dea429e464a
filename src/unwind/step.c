#include "unwind/step.h"

#include "unwind/expression.h"

enum {
	STACK_T_SIZE_FIELD = 16
};

static enum machine_fault evaluate(const struct cfi_rule *rule, const struct machine *machine,
				   const uint64_t *cfa, uint64_t *value)
{
	enum machine_fault fault =
		expression_evaluate(rule->expression, rule->expression_size, machine, cfa, value);

	return fault || rule->how == CFI_IS_EXPRESSION ? fault : machine_load(machine, *value, value);
}

static inline enum machine_fault add_to_register(const struct cfi_rule *rule, const struct machine *machine,
						 uint64_t *value)
{
	enum machine_fault fault = machine_register(machine, rule->source, value);

	if (!fault)
		*value += rule->offset;
	return fault;
}

static inline enum machine_fault recover(const struct cfi_rule *rule, const struct machine *machine,
					 uint64_t cfa, uint64_t *value)
{
	if (LIKELY(rule->how == CFI_AT_OFFSET))
		return machine_load(machine, cfa + rule->offset, value);
	if (rule->how == CFI_IN_REGISTER)
		return add_to_register(rule, machine, value);
	if (rule->how != CFI_IS_OFFSET)
		return evaluate(rule, machine, &cfa, value);
	*value = cfa + rule->offset;
	return FAULT_NONE;
}

static enum machine_fault find_cfa(const struct frame_convention *convention, const struct frame_rule *rule,
				   const struct machine *machine, uint64_t *cfa)
{
	if (UNLIKELY(rule->cfa.how != CFI_IN_REGISTER))
		return evaluate(&rule->cfa, machine, NULL, cfa);

	enum machine_fault fault = add_to_register(&rule->cfa, machine, cfa);

	/* An aarch64 frame record can be anywhere in its frame, so following one loses the stack pointer. */
	if (UNLIKELY(fault) && rule->record_depth) {
		struct cfi_rule from_record = { .source = convention->frame_pointer,
						.offset = rule->record_depth };

		return add_to_register(&from_record, machine, cfa);
	}
	return fault;
}

/* Nearly every step is of this kind, for which one check covers all loads. */
static bool step_as_usual(const struct frame_convention *convention, const struct frame_rule *rule,
			  uint64_t cfa, struct machine *machine)
{
	uint64_t top = cfa - machine->stack_start, known = machine->known & rule->kept;

	if (!rule->usual_depth || top < rule->usual_depth || top > machine->stack_size ||
	    cfa <= machine->registers[convention->stack_pointer])
		return false;

	const uint8_t *base = machine->stack + top;

	for (const struct cfi_rule *saved = rule->saved, *end = saved + rule->saved_count; saved < end;
	     saved++) {
		machine->registers[saved->target] =
			load_u64(base + (int64_t)saved->offset, FRAME_DATA_SWAPPED);
		known |= 1ULL << saved->target;
	}
	machine->known = known;
	machine_set(machine, convention->stack_pointer, cfa);
	machine_set(machine, convention->program_counter,
		    load_u64(base + (int64_t)rule->return_address.offset, FRAME_DATA_SWAPPED));
	return true;
}

static __attribute__((noinline)) enum machine_fault step_with_care(const struct frame_convention *convention,
								   const struct frame_rule *rule,
								   uint64_t cfa, bool is_exact,
								   struct machine *machine)
{
	uint64_t return_address, values[FRAME_REGISTERS], known = machine->known & rule->kept;
	uint64_t stack_pointer = machine->registers[convention->stack_pointer];
	enum machine_fault fault = recover(&rule->return_address, machine, cfa, &return_address);

	if (fault)
		return fault;

	uint64_t caller_stack_pointer = cfa;

	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct cfi_rule *saved = &rule->saved[i];

		values[i] = machine->registers[saved->target];
		fault = recover(saved, machine, cfa, &values[i]);
		if (LIKELY(!fault))
			known |= 1ULL << saved->target;
		else if (fault == FAULT_BELOW_COPY && is_exact) /* gcc's CFI omits that it has been popped */
			known |= machine->known & 1ULL << saved->target;
		if (UNLIKELY(saved->target == convention->stack_pointer)) {
			if (fault)
				return fault;
			caller_stack_pointer = values[i];
		}
	}
	if (UNLIKELY(caller_stack_pointer < stack_pointer + !is_exact) && !rule->is_signal_frame)
		return FAULT_BAD_RULE;
	for (size_t i = 0; i < rule->saved_count; i++)
		machine->registers[rule->saved[i].target] = values[i];
	machine->known = known;
	machine_set(machine, convention->stack_pointer, caller_stack_pointer);
	machine_set(machine, convention->program_counter, return_address);
	return FAULT_NONE;
}

/*
 * Tables list no scratch registers, so a step forgets them. But a function whose own tables rely on one
 * across a call vouches that its callees leave it alone, as in OpenSSL's AES-GCM. Then the last value seen
 * holds.
 */
static __attribute__((noinline)) enum machine_fault
step_with_scratch_registers(const struct frame_convention *convention, const struct frame_rule *rule,
			    bool is_exact, struct machine *machine)
{
	struct machine trial = *machine;
	uint64_t cfa;

	trial.known |= trial.sampled & ~(convention->callee_saved | 1ULL << convention->stack_pointer |
					 1ULL << convention->return_column);
	if (find_cfa(convention, rule, &trial, &cfa) ||
	    step_with_care(convention, rule, cfa, is_exact, &trial))
		return FAULT_UNKNOWN_REGISTER;
	*machine = trial;
	return FAULT_NONE;
}

enum machine_fault step_by_cfi(const struct frame_convention *convention, const struct frame_rule *rule,
			       bool is_exact, struct machine *machine)
{
	uint64_t cfa;
	enum machine_fault fault = find_cfa(convention, rule, machine, &cfa);

	if (LIKELY(!fault && step_as_usual(convention, rule, cfa, machine)))
		return FAULT_NONE;
	if (!fault)
		fault = step_with_care(convention, rule, cfa, is_exact, machine);
	return fault == FAULT_UNKNOWN_REGISTER
		       ? step_with_scratch_registers(convention, rule, is_exact, machine)
		       : fault;
}

enum machine_fault step_by_frame_pointer(const struct frame_convention *convention, uint32_t record_depth,
					 struct machine *machine)
{
	uint64_t record, frame_pointer, return_address, word = convention->word;
	enum machine_fault fault = machine_register(machine, convention->frame_pointer, &record);

	if (fault)
		return fault;
	if (record & (word - 1) || record - machine->registers[convention->stack_pointer] > MAX_STACK_SIZE)
		return FAULT_BAD_RULE;
	if ((fault = machine_load(machine, record, &frame_pointer)) ||
	    (fault = machine_load(machine, record + word, &return_address)))
		return fault;
	machine->known = (uint64_t)(record_depth >= 2 * word) << convention->stack_pointer;
	machine->registers[convention->stack_pointer] = record + max_u64(record_depth, 2 * word);
	machine_set(machine, convention->frame_pointer, frame_pointer);
	machine_set(machine, convention->program_counter, return_address);
	return FAULT_NONE;
}

static enum machine_fault load_interrupted(const struct frame_convention *convention,
					   const struct machine *machine, unsigned number, uint64_t *value)
{
	uint64_t frame;
	uint64_t offset = convention->signal_registers + 8ULL * convention->signal_slot[number];
	enum machine_fault fault = machine_register(machine, convention->stack_pointer, &frame);

	return fault ? fault : machine_load(machine, frame + offset, value);
}

enum machine_fault step_out_of_signal(const struct frame_convention *convention, struct machine *machine)
{
	uint64_t values[FRAME_REGISTERS];

	for (unsigned number = 0; number <= convention->program_counter; number++) {
		enum machine_fault fault = load_interrupted(convention, machine, number, &values[number]);

		if (fault)
			return fault;
	}
	for (unsigned number = 0; number <= convention->program_counter; number++)
		machine_set(machine, number, values[number]);
	return FAULT_NONE;
}

bool step_leaves_signal_stack(const struct frame_convention *convention, const struct machine *machine)
{
	uint64_t frame = machine->registers[convention->stack_pointer], start, size, interrupted;

	return !machine_load(machine, frame + convention->signal_stack, &start) &&
	       !machine_load(machine, frame + convention->signal_stack + STACK_T_SIZE_FIELD, &size) &&
	       !load_interrupted(convention, machine, convention->stack_pointer, &interrupted) &&
	       frame - start < size && interrupted - start > size;
}

bool step_sees_signal_frame(const struct frame_convention *convention, const struct machine *machine)
{
	uint64_t record, repeated[2], interrupted[2];

	return !machine_register(machine, convention->frame_pointer, &record) &&
	       !machine_load(machine, record, &repeated[0]) &&
	       !machine_load(machine, record + 8, &repeated[1]) &&
	       !load_interrupted(convention, machine, convention->frame_pointer, &interrupted[0]) &&
	       !load_interrupted(convention, machine, convention->return_column, &interrupted[1]) &&
	       record > machine->registers[convention->stack_pointer] + convention->signal_registers +
				8ULL * FRAME_REGISTERS &&
	       repeated[0] == interrupted[0] && repeated[1] == interrupted[1] && repeated[1];
}
