/*
 * `mov (%rax),%rax` destroys its own address, and unoptimised code is full of it. But the address was made a
 * few instructions earlier, often from things that last:
 *
 *	mov %rdi,-8(%rbp)      4. so it is 16(%rdi), if nothing in the function changes %rdi
 *	...
 *	mov -8(%rbp),%rax      3. which came from a word of the frame that is written only once
 *	add $16,%rax           2. or 16(%rax) by the value before this
 *	mov (%rax),%rax        1. the operand is (%rax)
 */
#include "arch/access_backends.h"

enum {
	TRACE_REACH = 12, /* instructions */
	WORD_SIZE = 8,
	MAX_MOVE_WIDTH = 64,
	PAGE_MASK = 0xfff,
	X86_RETURN = 0xc3,
	WANTED = 0x40 /* added to a register's number: its value at `trace.at`, which the sample lacks */
};

struct trace {
	struct code_sweep *sweep;
	size_t at;
	uint64_t lost; /* the registers that may have changed from the instruction at `at` on */
	struct memory_operand operand; /* a relative one counts from the function's start */
};

static bool is_in_frame(const struct memory_operand *operand)
{
	return operand->base == X86_FRAME_REGISTER && operand->index == ABSENT_REGISTER && !operand->wraps &&
	       !(operand->flags & ACCESS_THREAD_LOCAL);
}

/* Whether the frame stays where it is, and is written only at constant distances from its pointer. */
static bool keeps_frame_plain(const struct code_sweep *sweep, size_t at,
			      const struct instruction *instruction)
{
	const struct memory_operand *operand = &instruction->operand;
	uint64_t frame = register_bit(X86_FRAME_REGISTER), stack = register_bit(X86_STACK_REGISTER);
	size_t next = at + instruction->size;

	if (instruction->written & frame)
		return next < sweep->size && sweep->code[next] == X86_RETURN;
	if (instruction->used & frame || (instruction->used & stack && !(instruction->written & stack)))
		return false;
	if (instruction->calls || instruction->stepped)
		return true;
	if (instruction->has_target && at + instruction->target >= sweep->size)
		return false;
	return !(operand->flags & ACCESS_WRITE && operand_registers(operand) & (frame | stack)) ||
	       (is_in_frame(operand) && !instruction->doubt && operand->size <= MAX_MOVE_WIDTH);
}

static void update_slots(struct code_sweep *sweep, size_t at, const struct instruction *instruction,
			 bool may_add)
{
	int64_t start = instruction->operand.displacement, end = start + instruction->operand.size;
	bool writes = instruction->operand.flags & ACCESS_WRITE && is_in_frame(&instruction->operand);

	for (size_t i = sweep->slot_count; i--;) {
		struct fixed_slot *slot = &sweep->slots[i];

		slot->written |=
			instruction->calls ? UINT64_MAX : instruction->written | instruction->stepped;
		if (writes && start - WORD_SIZE < slot->displacement && slot->displacement < end)
			*slot = sweep->slots[--sweep->slot_count];
	}
	if (writes && may_add && instruction->transfer == TRANSFER_STORE &&
	    sweep->slot_count < MAX_FIXED_SLOTS)
		sweep->slots[sweep->slot_count++] = (struct fixed_slot){ (int32_t)start, at };
}

/* Where the function goes on after `push %rbp; mov %rsp,%rbp`, or 0. */
static size_t skip_prologue(const struct code_sweep *sweep)
{
	static const uint8_t landing[] = { 0xf3, 0x0f, 0x1e, 0xfa }, prologue[] = { 0x55, 0x48, 0x89, 0xe5 };

	if (sweep->size < sizeof(landing) + sizeof(prologue))
		return 0;

	size_t at = memcmp(sweep->code, landing, sizeof(landing)) ? 0 : sizeof(landing);

	return memcmp(sweep->code + at, prologue, sizeof(prologue)) ? 0 : at + sizeof(prologue);
}

static void find_slots(struct code_sweep *sweep)
{
	struct instruction instruction;
	bool is_in_entry = true;

	sweep->has_slots = true;
	for (size_t at = skip_prologue(sweep); at && at < sweep->size && (is_in_entry || sweep->slot_count);
	     at += instruction.size) {
		if (!x86_instruction(sweep->code + at, sweep->size - at, &instruction) ||
		    !keeps_frame_plain(sweep, at, &instruction)) {
			sweep->slot_count = 0;
			return;
		}
		is_in_entry &= !(sweep->marks[at] & MARK_TARGET) && instruction.flow == FLOW_NEXT;
		update_slots(sweep, at, &instruction, is_in_entry);
	}
}

static uint8_t marked(const struct trace *trace, uint8_t number)
{
	return register_bit(number) & trace->lost ? number | WANTED : number;
}

static uint64_t wanted_bit(uint8_t number)
{
	return number != ABSENT_REGISTER && number & WANTED ? register_bit(number & ~WANTED) : 0;
}

static uint64_t wanted_registers(const struct trace *trace)
{
	return wanted_bit(trace->operand.base) | wanted_bit(trace->operand.index);
}

/* Puts `sum` in the place of a wanted register, if an operand can hold the result. */
static bool substitute(struct memory_operand *operand, uint8_t wanted, const struct memory_operand *sum)
{
	if (operand->index == wanted && !operand->shift && operand->index_width == INDEX_64) {
		operand->index = operand->base;
		operand->base = wanted;
	}
	if (operand->index == wanted) {
		if (operand->base == wanted || operand->index_width != INDEX_64 || sum->is_relative ||
		    sum->index != ABSENT_REGISTER)
			return false;
		operand->index = sum->base;
		operand->displacement =
			(int64_t)(operand->displacement + ((uint64_t)sum->displacement << operand->shift));
		return true;
	}
	if ((sum->index != ABSENT_REGISTER && operand->index != ABSENT_REGISTER) ||
	    (sum->is_relative && operand->is_relative))
		return false;
	if (sum->index != ABSENT_REGISTER) {
		operand->index = sum->index;
		operand->shift = sum->shift;
	}
	operand->base = sum->base;
	operand->is_relative |= sum->is_relative;
	operand->displacement = (int64_t)(operand->displacement + (uint64_t)sum->displacement);
	return true;
}

/* Goes on at the store that filled the slot. */
static bool follow_slot(struct trace *trace, const struct instruction *load)
{
	struct code_sweep *sweep = trace->sweep;
	struct instruction store;

	if (!is_in_frame(&load->operand) || load->doubt ||
	    wanted_registers(trace) != register_bit(load->transferred))
		return false;
	if (!sweep->has_slots)
		find_slots(sweep);
	for (const struct fixed_slot *slot = sweep->slots; slot < sweep->slots + sweep->slot_count; slot++) {
		if (slot->displacement != load->operand.displacement || slot->store > trace->at ||
		    !x86_instruction(sweep->code + slot->store, sweep->size - slot->store, &store))
			continue;
		trace->at = slot->store;
		trace->lost |= slot->written;
		store.sum.base = marked(trace, store.transferred);
		return substitute(&trace->operand, load->transferred | WANTED, &store.sum);
	}
	return false;
}

/* Whether the instruction leaves a wanted register's value, give or take a constant, in one that lasts. */
static bool saves_a_copy(const struct trace *trace, const struct instruction *instruction)
{
	const struct memory_operand *sum = &instruction->sum;

	return instruction->transfer == TRANSFER_SUM && register_bit(sum->base) & wanted_registers(trace) &&
	       sum->index == ABSENT_REGISTER && !(register_bit(instruction->transferred) & trace->lost);
}

/* Takes the trace from behind the instruction at `trace->at` to before it. */
static bool undo(struct trace *trace, struct instruction *instruction)
{
	struct memory_operand *sum = &instruction->sum;
	uint64_t changed = instruction->written | instruction->stepped;
	bool is_copy = saves_a_copy(trace, instruction);

	trace->lost |= changed;
	if (is_copy) {
		uint8_t wanted = sum->base | WANTED;

		sum->base = instruction->transferred;
		sum->displacement = -sum->displacement;
		return substitute(&trace->operand, wanted, sum);
	}
	if (!(changed & wanted_registers(trace)))
		return !instruction->calls;
	if (instruction->transfer == TRANSFER_LOAD)
		return follow_slot(trace, instruction);
	if (instruction->transfer != TRANSFER_SUM && instruction->transfer != TRANSFER_PAGE)
		return false;
	sum->base = marked(trace, sum->base);
	sum->index = marked(trace, sum->index);
	sum->displacement += sum->is_relative ? (int64_t)trace->at : 0;
	if (instruction->transfer == TRANSFER_PAGE)
		sum->displacement -= (int64_t)((trace->sweep->address + trace->at) & PAGE_MASK);
	return substitute(&trace->operand, instruction->transferred | WANTED, sum);
}

bool access_trace(struct code_sweep *sweep, size_t at, uint64_t lost, struct memory_operand *operand)
{
	struct trace trace = { sweep, at, lost, *operand };
	struct instruction instruction;

	if (!(operand_registers(operand) & lost))
		return true;
	/* A computed jump may have come to any of the instructions. */
	if (sweep->jump_registers || sweep->jumps_through_table)
		return false;
	trace.operand.base = marked(&trace, operand->base);
	trace.operand.index = marked(&trace, operand->index);
	for (unsigned i = 0; wanted_registers(&trace); i++)
		if (i == TRACE_REACH || code_sweep_step_back(sweep, &trace.at, &instruction) ||
		    !undo(&trace, &instruction))
			return false;
	*operand = trace.operand;
	operand->displacement -= operand->is_relative ? (int64_t)at : 0;
	return true;
}
