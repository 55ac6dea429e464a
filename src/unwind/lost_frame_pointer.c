#include "unwind/lost_frame_pointer.h"

#include "arch/x86_instruction.h"

enum {
	WORD = 8,
	CALL_ALIGNMENT = 16,
	MAX_FUNCTION_SIZE = 64 << 10,
	MAX_PUSHED_ARGUMENTS = 128, /* bytes */
	MAX_FRAME_SIZE = 1 << 24,
	SUBTRACT = 5,
	ALIGN = 4
};

enum sweep_part {
	BEFORE_RECORD,
	IN_PROLOGUE,
	IN_BODY
};

struct sweep {
	enum sweep_part part;
	int64_t size;
	bool varies;
};

bool walk_forget_zeroed_registers(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	uint64_t saved = walk->convention->callee_saved & ~(1ULL << walk->convention->stack_pointer);

	if (LIKELY(walk->first_record) || (state->known & saved) != saved)
		return false;
	for (uint64_t left = saved; left; left &= left - 1)
		if (state->registers[__builtin_ctzll(left)])
			return false;
	if (!state->registers[walk->convention->return_column])
		saved |= 1ULL << walk->convention->return_column;
	state->sampled = state->known &= ~saved;
	return true;
}

static bool is_between(const struct x86_instruction *instruction, uint8_t to, uint8_t from)
{
	return (instruction->opcode == 0x89 && instruction->rm == to && instruction->reg == from) ||
	       (instruction->opcode == 0x8b && instruction->reg == to && instruction->rm == from);
}

static bool leaves_line(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	if (instruction->map != X86_MAP_PLAIN)
		return instruction->map == X86_MAP_0F && (opcode & 0xf0) == 0x80;
	return (opcode & 0xf0) == 0x70 || opcode == 0xc3 || opcode == 0xe8 || opcode == 0xe9 ||
	       opcode == 0xeb || (opcode == 0xff && instruction->reg % 8 >= 2 && instruction->reg % 8 <= 5);
}

/* A loop that probes a large frame compares the stack pointer with its goal. */
static bool moves_stack_freely(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	if (opcode == 0x81 || opcode == 0x83)
		return instruction->rm == X86_SP && instruction->reg % 8 == ALIGN;
	if (opcode == 0x29 || opcode == 0x39 || opcode == 0x3b)
		return instruction->rm == X86_SP || (opcode != 0x29 && instruction->reg == X86_SP);
	if (opcode == 0x89)
		return instruction->rm == X86_SP && instruction->reg != X86_BP;
	return (opcode == 0x2b || opcode == 0x8b) && instruction->reg == X86_SP && instruction->rm != X86_BP;
}

static void follow(struct sweep *sweep, const struct x86_instruction *instruction)
{
	bool is_plain = instruction->map == X86_MAP_PLAIN, is_wide = is_plain && instruction->is_whole_word;
	uint8_t opcode = instruction->opcode, extension = instruction->reg % 8;

	if (sweep->part == BEFORE_RECORD) {
		if (is_wide && is_between(instruction, X86_BP, X86_SP))
			sweep->part = IN_PROLOGUE;
		return;
	}
	sweep->varies |= is_wide && moves_stack_freely(instruction);
	if (sweep->part == IN_BODY || leaves_line(instruction) || sweep->varies) {
		sweep->part = IN_BODY;
	} else if (is_plain && (opcode & 0xf8) == 0x50) {
		/*
		 * Only the registers that a function keeps, and rax for alignment; the others are arguments.
		 */
		bool is_saved = instruction->rm == 0 || instruction->rm == 3 || instruction->rm >= 12;

		sweep->size += is_saved ? WORD : 0;
	} else if (is_wide && (opcode == 0x81 || opcode == 0x83) && instruction->rm == X86_SP &&
		   (extension == 0 || extension == SUBTRACT)) {
		sweep->size += extension ? instruction->immediate : -(int64_t)instruction->immediate;
	}
}

struct error *frame_size_find(const struct rule_request *request, struct code_place start, uint64_t size,
			      struct frame_rule *rule)
{
	const struct code_view *view = request->view;
	struct sweep sweep = { .varies = size > MAX_FUNCTION_SIZE };
	size_t at = 0, end = 0; /* in the view */

	for (uint64_t done = 0; done < min_u64(size, MAX_FUNCTION_SIZE);) {
		if (end - at < MAX_INSTRUCTION_SIZE) {
			TRY(rule_look_at(request, (struct code_place){ start.code, start.offset + done }));
			end = view->size;
			at = min_u64(view->at, end);
		}

		struct x86_instruction instruction = x86_instruction_read(view->bytes + at, end - at, true);

		if (!instruction.size) {
			sweep.varies = true;
			break;
		}
		follow(&sweep, &instruction);
		at += instruction.size;
		done += instruction.size;
	}
	if (sweep.part != BEFORE_RECORD && sweep.size >= 0 && sweep.size <= MAX_FRAME_SIZE) {
		rule->has_prologue = true;
		rule->frame_size_varies = sweep.varies;
		rule->record_depth = (uint32_t)sweep.size;
		rule->parent_distance = (int32_t)(start.offset - request->place.offset);
	}
	return NULL;
}

enum candidate {
	NO_RETURN,
	SOME_RETURN,
	OWN_RETURN /* from a direct call of the function */
};

static enum candidate judge_record(struct walk *walk, uint64_t record, uint64_t function)
{
	uint64_t address;

	if (frame_state_load(&walk->state, record + WORD, &address) || !walk_locate(walk, address, true))
		return NO_RETURN;

	const struct frame_rule *call = walk_ask(walk, ASK_FOR_CALL);

	if (!call || !call->is_after_call)
		return NO_RETURN;
	return call->call_distance && address + call->call_distance == function ? OWN_RETURN : SOME_RETURN;
}

/* Between the stack pointer and a frame of fixed size lie only arguments, and no remains of earlier calls. */
static uint64_t find_record(struct walk *walk, const struct frame_rule *frame, uint64_t function)
{
	const struct frame_state *state = &walk->state;
	uint64_t first = (state->registers[walk->convention->stack_pointer] + frame->record_depth) &
			 ~(uint64_t)(CALL_ALIGNMENT - 1);
	uint64_t end = frame->frame_size_varies ? state->stack_start + state->stack_size
						: first + MAX_PUSHED_ARGUMENTS;

	for (uint64_t record = first; record < end && !walk->error; record += CALL_ALIGNMENT) {
		enum candidate candidate = judge_record(walk, record, function);

		if (candidate == OWN_RETURN ||
		    (candidate == SOME_RETURN && record == first && !frame->frame_size_varies))
			return record;
	}
	return 0;
}

void walk_recover_frame_pointer(struct walk *walk, const struct frame_rule *rule)
{
	const struct frame_convention *convention = walk->convention;
	uint64_t address = walk->state.registers[convention->program_counter];
	bool is_return = walk->request.is_return;

	if (walk->request.arch != ARCH_X86_64 || walk->state.known >> convention->frame_pointer & 1 ||
	    rule->kind != RULE_CFI || rule->cfa.how != CFI_IN_REGISTER ||
	    rule->cfa.source != convention->frame_pointer || rule->cfa.offset != 2ULL * WORD)
		return;

	const struct frame_rule *frame = walk_ask(walk, ASK_FOR_FRAME_SIZE);
	uint64_t record = frame && frame->has_prologue
				  ? find_record(walk, frame, address - is_return + frame->parent_distance)
				  : 0;

	if (walk_locate(walk, address, is_return) && record)
		frame_state_set(&walk->state, convention->frame_pointer, record);
}
