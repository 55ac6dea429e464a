#include "arch/access_backends.h"

enum {
	FENCE_REACH = 4, /* instructions between a store and its fence */
	UPDATE_REACH = 8 /* and between a load and the store that puts the new value back */
};

unsigned access_stack_register(enum arch arch)
{
	return arch == ARCH_AARCH64 ? AARCH64_STACK_REGISTER : X86_STACK_REGISTER;
}

static bool decode(enum arch arch, const uint8_t *code, size_t size, struct instruction *instruction)
{
	if (arch == ARCH_X86_64)
		return x86_instruction(code, size, instruction);
	return arch == ARCH_AARCH64 && aarch64_instruction(code, size, instruction);
}

static bool decode_flow(enum arch arch, const uint8_t *code, size_t size, struct instruction *instruction)
{
	return arch == ARCH_X86_64 ? x86_instruction_flow(code, size, instruction)
				   : decode(arch, code, size, instruction);
}

void code_sweep_run(struct code_sweep *sweep)
{
	struct instruction instruction;

	for (size_t at = 0; at < sweep->size;) {
		if (!decode_flow(sweep->arch, sweep->code + at, sweep->size - at, &instruction)) {
			/* Data among the code. Only a branch tells where instructions start again. */
			do
				at++;
			while (at < sweep->size && !(sweep->marks[at] & MARK_TARGET));
			continue;
		}
		sweep->marks[at] |= MARK_START;
		if (instruction.has_target && at + instruction.target < sweep->size) {
			sweep->marks[at + instruction.target] |= MARK_TARGET;
		} else if (instruction.has_target && instruction.flow == FLOW_BRANCH &&
			   !sweep->has_cold_part) {
			sweep->has_cold_part = true;
			sweep->cold_offset = (int64_t)at + instruction.target;
		}
		sweep->jump_registers |= register_bit(instruction.jump_register);
		sweep->jumps_through_table |= instruction.jumps_through_table;
		at += instruction.size;
	}
}

void code_sweep_add_part(struct code_sweep *sweep, const uint8_t *code, size_t size, int64_t distance)
{
	struct instruction instruction;

	for (size_t at = 0; at < size && decode_flow(sweep->arch, code + at, size - at, &instruction);
	     at += instruction.size) {
		uint64_t target = at + distance + instruction.target;

		if (instruction.has_target && target < sweep->size)
			sweep->marks[target] |= MARK_TARGET;
	}
}

enum access_doubt code_sweep_step_back(const struct code_sweep *sweep, size_t *at,
				       struct instruction *instruction)
{
	size_t start = *at;

	if (!*at || sweep->marks[*at] & MARK_TARGET)
		return DOUBT_BRANCH_TARGET;
	do
		start--;
	while (start && *at - start < MAX_INSTRUCTION_SIZE && !(sweep->marks[start] & MARK_START));
	if (!(sweep->marks[start] & MARK_START) ||
	    !decode(sweep->arch, sweep->code + start, sweep->size - start, instruction) ||
	    start + instruction->size != *at)
		return DOUBT_UNSUPPORTED;
	*at = start;
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ? DOUBT_NONE
										  : DOUBT_BRANCH_TARGET;
}

/* `written` holds the registers that changed between the instruction and the sample. */
static struct access_recipe recipe_of(const struct instruction *instruction, size_t distance,
				      uint64_t written)
{
	struct access_recipe recipe = { instruction->doubt, instruction->operand, distance };

	if (recipe.operand.is_relative)
		recipe.operand.displacement -= (int64_t)distance;
	if (!recipe.doubt && operand_registers(&recipe.operand) & (written | instruction->written))
		recipe.doubt = DOUBT_OVERWRITTEN;
	return recipe;
}

/* As recipe_of(), for the instruction at `at` and a sample at `offset`. */
static struct access_recipe traced_recipe(struct code_sweep *sweep, struct instruction *instruction,
					  size_t at, size_t offset, uint64_t written)
{
	struct access_recipe recipe = recipe_of(instruction, offset - at, written);

	if (recipe.doubt != DOUBT_OVERWRITTEN || instruction->stepped ||
	    instruction->operand.counter != ABSENT_REGISTER ||
	    !access_trace(sweep, at, written | instruction->written, &instruction->operand))
		return recipe;
	return recipe_of(instruction, offset - at, written);
}

/* A string instruction is interrupted in its middle, and its registers say how far it has come. */
static bool is_under_way(enum arch arch, const uint8_t *code, size_t size, struct access_recipe *recipe)
{
	struct instruction instruction;

	if (!decode(arch, code, size, &instruction) || instruction.operand.counter == ABSENT_REGISTER)
		return false;
	*recipe = (struct access_recipe){ instruction.doubt, instruction.operand };
	return true;
}

/* The time of a fence is that of the store before it, which is how Java writes a volatile field. */
static struct access_recipe store_before_fence(struct code_sweep *sweep, size_t at, size_t offset)
{
	struct instruction instruction;
	uint64_t written = 0;

	for (unsigned i = 0; i < FENCE_REACH && !code_sweep_step_back(sweep, &at, &instruction); i++) {
		if (instruction.operand.flags & ACCESS_WRITE)
			return traced_recipe(sweep, &instruction, at, offset, written);
		written |= instruction.written | instruction.stepped;
	}
	return (struct access_recipe){ DOUBT_NO_MEMORY };
}

static struct access_recipe find_before(struct code_sweep *sweep, size_t offset)
{
	struct instruction instruction;
	size_t at = offset;
	enum access_doubt doubt = code_sweep_step_back(sweep, &at, &instruction);

	if (doubt)
		return (struct access_recipe){ doubt };
	if (instruction.is_fence)
		return store_before_fence(sweep, at, offset);

	uint64_t written = 0;

	if (instruction.flow == FLOW_BRANCH) {
		written = instruction.written;
		if (code_sweep_step_back(sweep, &at, &instruction) || !instruction.fuses)
			return (struct access_recipe){ DOUBT_NO_MEMORY };
	}
	return traced_recipe(sweep, &instruction, at, offset, written);
}

/* `distance` is from the address that `load` counts from, if it is relative, to the store's start. */
static bool is_same_place(const struct memory_operand *load, const struct memory_operand *store,
			  size_t distance)
{
	return load->base == store->base && load->index == store->index && load->shift == store->shift &&
	       load->index_width == store->index_width && load->size == store->size &&
	       load->is_relative == store->is_relative && load->wraps == store->wraps &&
	       !((load->flags ^ store->flags) & ACCESS_THREAD_LOCAL) &&
	       load->displacement == store->displacement + (store->is_relative ? (int64_t)distance : 0);
}

/*
 * In `counter++` the load waits for the line and the store is hardly ever sampled. So a load counts as a
 * write too if the code from `offset` on must store to the same bytes.
 */
static bool is_written_back(struct code_sweep *sweep, size_t offset, const struct memory_operand *load)
{
	uint64_t written = 0;
	struct instruction next;
	size_t at = offset;

	for (unsigned i = 0; i < UPDATE_REACH; i++, at += next.size) {
		if (!decode(sweep->arch, sweep->code + at, sweep->size - at, &next) || next.flow != FLOW_NEXT)
			return false;
		if (!next.doubt && next.operand.flags & ACCESS_WRITE && !next.stepped &&
		    next.operand.size == load->size && access_trace(sweep, at, written, &next.operand) &&
		    is_same_place(load, &next.operand, at - offset))
			return true;
		written |= next.written | next.stepped;
		if (operand_registers(load) & written)
			return false;
	}
	return false;
}

struct access_recipe access_before(struct code_sweep *sweep, size_t offset)
{
	struct access_recipe recipe;

	if (offset >= sweep->size)
		return (struct access_recipe){ DOUBT_NO_CODE };
	if (!(sweep->marks[offset] & MARK_START))
		return (struct access_recipe){ DOUBT_UNSUPPORTED };
	if (is_under_way(sweep->arch, sweep->code + offset, sweep->size - offset, &recipe))
		return recipe;
	recipe = find_before(sweep, offset);
	recipe.jump_registers = sweep->jump_registers;
	if (sweep->jumps_through_table && recipe.doubt != DOUBT_NO_MEMORY)
		return (struct access_recipe){ DOUBT_BRANCH_TARGET };
	if (!recipe.doubt && !(recipe.operand.flags & ACCESS_WRITE) &&
	    is_written_back(sweep, offset, &recipe.operand))
		recipe.operand.flags |= ACCESS_WRITE;
	return recipe;
}

struct access_recipe access_at(enum arch arch, const uint8_t *code, size_t size)
{
	struct instruction instruction;

	if (!decode(arch, code, size, &instruction))
		return (struct access_recipe){ DOUBT_NO_CODE };
	return (struct access_recipe){ instruction.doubt, instruction.operand };
}

size_t access_guess(enum arch arch, const uint8_t *code, size_t size, size_t offset,
		    struct access_recipe guesses[MAX_GUESSES])
{
	size_t count = offset < size && is_under_way(arch, code + offset, size - offset, guesses);
	size_t step = arch == ARCH_AARCH64 ? 4 : 1;
	bool leads_here[GUESS_REACH + 1] = {
		true
	}; /* by distance: through what access_before() steps over */
	bool fenced = false;
	struct instruction instruction;

	for (size_t distance = step; distance <= min_u64(offset, GUESS_REACH) && count < MAX_GUESSES;
	     distance += step) {
		if (!decode(arch, code + offset - distance, distance, &instruction) ||
		    !leads_here[distance - instruction.size])
			continue;
		fenced |= instruction.is_fence;
		leads_here[distance] = instruction.flow == FLOW_BRANCH ||
				       (fenced && !(instruction.operand.flags & ACCESS_WRITE));
		guesses[count] = recipe_of(&instruction, distance, 0);
		count += !guesses[count].doubt;
	}
	return count;
}

enum access_doubt access_address(const struct access_recipe *recipe, const struct register_values *registers,
				 uint64_t sampled, uint64_t *address)
{
	const struct memory_operand *operand = &recipe->operand;

	if (recipe->doubt)
		return recipe->doubt;
	if (~registers->present & (register_bit(operand->base) | register_bit(operand->index) |
				   register_bit(operand->counter) | recipe->jump_registers))
		return DOUBT_NO_REGISTERS;
	for (uint64_t left = recipe->jump_registers; left; left &= left - 1)
		if (register_value(registers, __builtin_ctzll(left)) == sampled)
			return DOUBT_BRANCH_TARGET;
	/* A string instruction that is over has moved its pointers past the end. */
	if (operand->counter != ABSENT_REGISTER &&
	    (recipe->distance || !register_value(registers, operand->counter)))
		return DOUBT_OVERWRITTEN;

	uint64_t base = register_value(registers, operand->base),
		 index = register_value(registers, operand->index);

	if (operand->index_width != INDEX_64)
		index = operand->index_width == INDEX_SIGNED_32 ? (uint64_t)(int32_t)index : (uint32_t)index;
	*address = (operand->is_relative ? sampled : 0) + base + (index << operand->shift) +
		   operand->displacement;
	if (operand->wraps)
		*address &= UINT32_MAX;
	return DOUBT_NONE;
}
