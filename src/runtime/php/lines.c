/*
 * The JIT's code does not keep the opline, so the innermost function then has a line only if it is written on
 * one. Up to 8.1, PHP puts a call of several lines on the last of them.
 */
#include "runtime/php/lines.h"

enum {
	/* DWARF's numbers of r14 and x27. The opline is in the next register. */
	X86_FRAME_REGISTER = 14,
	AARCH64_FRAME_REGISTER = 27,
	VM_PAGE_SIZE = 256 << 10,
	MAX_SAVED_DEPTH = 4096, /* how far inside the loop a saved register is looked for */
	GLOBALS_SIZE = 2048,
	OP_HANDLE_EXCEPTION = 149,
	OP_YIELD = 160,
	OP_YIELD_FROM = 166
};

static uint64_t register_value(const struct runtime_walk *walk, unsigned after)
{
	unsigned first = walk->arch == ARCH_AARCH64 ? AARCH64_FRAME_REGISTER : X86_FRAME_REGISTER;

	return walk_register(walk, first + after);
}

uint64_t php_frame_register(const struct runtime_walk *walk)
{
	return ((const struct php_layout *)walk->layout)->opline == OPLINE_IN_REGISTER
		       ? register_value(walk, 0)
		       : 0;
}

static bool is_opline(const struct php_frame *frame, uint64_t address)
{
	return php_range_has(frame->code, address) && (address - frame->code.start) % OP_SIZE == 0;
}

/* A generator that waits, or that is just being left or resumed, has saved the opline after its `yield`. */
static uint64_t resting_opline(struct runtime_walk *walk, const struct php_frame *frame)
{
	uint64_t before = frame->opline - OP_SIZE;
	bool may_rest = frame->entry == ENTRY_GENERATOR && is_opline(frame, before);
	uint8_t code = may_rest ? memory_u8(&walk->memory, before + OP_CODE) : 0;

	if (code == OP_YIELD || code == OP_YIELD_FROM)
		return before;
	return is_opline(frame, frame->opline) ? frame->opline : 0;
}

uint64_t php_saved_opline(struct runtime_walk *walk, const struct php_frame *frame)
{
	if (frame->is_delegating)
		return resting_opline(walk, frame);
	return is_opline(frame, frame->opline) ? frame->opline : 0;
}

/* An exception is handled by an opline in the executor's globals, and the one that threw is noted before
 * that. */
static uint64_t throwing_opline(struct runtime_walk *walk, const struct php_frame *frame)
{
	const struct php_layout *layout = walk->layout;

	if (frame->opline - layout->executor_globals >= GLOBALS_SIZE ||
	    memory_u8(&walk->memory, frame->opline + OP_CODE) != OP_HANDLE_EXCEPTION)
		return 0;

	uint64_t opline = memory_u64(&walk->memory, frame->opline - 8);

	return is_opline(frame, opline) ? opline : 0;
}

/* The registers already belong to a callee, or still do. The frame has then saved the opline of the call. */
static bool is_switching(struct runtime_walk *walk, const struct php_frame *frame)
{
	uint64_t other = register_value(walk, 0);

	return other > frame->address && other - frame->address < VM_PAGE_SIZE && other % 16 == 0 &&
	       memory_peek_u64(&walk->memory, other + EX_PREV) == frame->address;
}

/*
 * A C function that uses the two registers has saved them side by side. The remains of earlier calls look the
 * same, so all such pairs have to agree.
 */
static uint64_t find_saved_register(struct runtime_walk *walk, const struct php_frame *frame, uint64_t end)
{
	struct runtime_memory *memory = &walk->memory;
	uint64_t start = max_u64(walk->stack_pointer & -8ULL, end - MAX_SAVED_DEPTH), found = 0, before = 0;

	for (uint64_t at = start, word; at < end && !memory->failed; at += 8, before = word) {
		word = memory_u64(memory, at);
		if (before != frame->address || !is_opline(frame, word))
			continue;
		if (found && memory_u32(memory, found + OP_LINE) != memory_u32(memory, word + OP_LINE))
			return 0;
		found = word;
	}
	return found ?: resting_opline(walk, frame);
}

uint64_t php_current_opline(struct runtime_walk *walk, const struct php_frame *frame,
			    const struct php_loop *loop, bool has_jit)
{
	const struct php_layout *layout = walk->layout;

	/* The JIT's code keeps neither the register nor the frame up to date. */
	if (layout->opline == OPLINE_UNKNOWN || (has_jit && loop->state != LOOP_INTERPRETS))
		return 0;
	if (layout->opline == OPLINE_IN_FRAME || frame->is_delegating || is_switching(walk, frame))
		return php_saved_opline(walk, frame);
	if (is_opline(frame, register_value(walk, 1)))
		return register_value(walk, 1);
	if (throwing_opline(walk, frame))
		return throwing_opline(walk, frame);
	if (loop->is_sampled)
		return resting_opline(walk, frame);
	return find_saved_register(walk, frame,
				   loop->state ? loop->place : walk->stack_pointer + MAX_SAVED_DEPTH / 4);
}
