#include "arch/aarch64_word.h"
#include "arch/frame_convention.h"
#include "base/cursor.h"
#include "unwind/bare_code.h"

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC_0 0xd4000001
#define BRK 0xd4200000
#define BR_X17 0xd61f0220
#define AUTIA1716 0xd503219f
#define MOV_X0_X19 0xaa1303e0
#define PUSH_X16_X30 0xa9bf7bf0

enum {
	INSTRUCTION = 4,
	FP = 29,
	LR = 30,
	SP = 31,
	MAX_LOOK_AHEAD = 16 * INSTRUCTION,
	MAX_PENDING = 32,
	MAX_PLT_STUB = 6 * INSTRUCTION,
	MAX_FRAME_SIZE = 1 << 24
};

/* Outside the view it is 0, which is no instruction. */
static uint32_t word_at(const struct code_view *view, size_t at)
{
	struct cursor cursor = cursor_over(view->bytes, view->size, FRAME_DATA_SWAPPED);

	cursor_bytes(&cursor, at);
	return cursor_u32(&cursor);
}

static bool is_return_instruction(uint32_t word)
{
	return word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff; /* ret; retaa and retab */
}

static bool is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == 0xd503201f;
}

static bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000; /* bl; blr, blraa */
}

/* Calls, returns and unconditional jumps. */
static bool leaves_straight_line(uint32_t word)
{
	return !word || (word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000;
}

/* add or sub Xd, Xn, #immediate */
static bool is_add(uint32_t word, uint32_t target, uint32_t source, int64_t *amount)
{
	*amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
	if (field(word, 30, 1))
		*amount = -*amount;
	return (word & 0xbf800000) == 0x91000000 && field(word, 0, 5) == target &&
	       field(word, 5, 5) == source;
}

/* Adds what the instruction adds to the stack pointer. Returns false if that depends on a register. */
static bool follow_stack_pointer(uint32_t word, int64_t *change)
{
	bool is_vector = field(word, 26, 1), from_sp = field(word, 5, 5) == SP;
	int64_t amount;

	if (is_add(word, SP, SP, &amount))
		*change += amount;
	else if (from_sp && (word & 0x3a800000) == 0x28800000) /* ldp and stp with write-back */
		*change += signed_field(word, 15, 7) * (4 << (field(word, 30, 2) >> !is_vector));
	else if (from_sp && (word & 0x3b200400) == 0x38000400) /* ldr and str with write-back */
		*change += signed_field(word, 12, 9);
	else if (field(word, 0, 5) == SP) /* as a target, the same number means xzr in other instructions */
		return (word & 0xbf800000) != 0x91000000 && (word & 0xbfe00000) != 0x8b200000 &&
		       (word & 0xff800000) != 0x92000000; /* add, sub and `and` */
	return true;
}

static bool loads_frame_record(uint32_t word)
{
	bool is_load = (word & 0x0e400000) == 0x08400000, is_pair = (word & 0x38000000) == 0x28000000;
	uint32_t first = field(word, 0, 5), second = is_pair ? field(word, 10, 5) : first;

	return is_load && (first == FP || first == LR || second == FP || second == LR);
}

/* Arithmetic, logic or a move whose target is the link register. */
static bool sets_link_register(uint32_t word)
{
	return field(word, 0, 5) == LR &&
	       ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000);
}

/* Whether some path returns with the frame pointer and the link register as they are now. */
static bool returns_as_it_is(const struct code_view *view, int64_t *depth)
{
	struct path {
		size_t at;
		int64_t depth;
	} pending[MAX_PENDING] = { { view->at } };
	bool seen[sizeof(view->bytes) / INSTRUCTION] = { 0 };
	int64_t unused;

	for (size_t count = 1; count;) {
		struct path path = pending[--count];

		while (path.at < view->size && !seen[path.at / INSTRUCTION]) {
			uint32_t word = word_at(view, path.at);
			bool jumps = (word & 0xfc000000) == 0x14000000;

			seen[path.at / INSTRUCTION] = true;
			*depth = path.depth;
			if (is_return_instruction(word))
				return true;
			if ((leaves_straight_line(word) && !jumps) || (word & 0xffe0001f) == BRK ||
			    loads_frame_record(word) || sets_link_register(word) ||
			    is_add(word, FP, SP, &unused) || !follow_stack_pointer(word, &path.depth))
				break;
			if (conditional_distance(word) && count < MAX_PENDING)
				pending[count++] =
					(struct path){ path.at + conditional_distance(word), path.depth };
			path.at += jumps ? signed_field(word, 0, 26) * INSTRUCTION : INSTRUCTION;
		}
	}
	return false;
}

/* A stub is: adrp x16; ldr x17; add x16; br x17. The first one begins by pushing x16 and x30. */
static bool in_plt(const struct code_view *view, int64_t *depth)
{
	size_t end = view->at;
	int64_t unused;

	while (end < view->at + MAX_PLT_STUB && !leaves_straight_line(word_at(view, end)))
		end += INSTRUCTION;

	size_t add = end - (word_at(view, end - INSTRUCTION) == AUTIA1716 ? 2 : 1) * (size_t)INSTRUCTION;
	size_t push = add - 3 * (size_t)INSTRUCTION;

	*depth = word_at(view, push) == PUSH_X16_X30 && view->at > push ? 16 : 0;
	return word_at(view, end) == BR_X17 && is_add(word_at(view, add), 16, 16, &unused);
}

struct prologue {
	size_t sets_frame_at; /* or the view's size */
	int64_t record_depth; /* how far below the CFA the frame pointer then points, or 0 */
	int64_t depth; /* of the stack pointer at the place; negative if unknown, or after a call */
};

static struct prologue read_prologue(const struct code_view *view)
{
	struct prologue prologue = { view->size, 0, -1 };
	int64_t change = 0, amount;
	bool is_known = view->starts_function;

	for (size_t at = 0; view->starts_function && at < view->size; at += INSTRUCTION) {
		uint32_t word = word_at(view, at);

		if (at == view->at && is_known)
			prologue.depth = -change;
		if (is_add(word, FP, SP, &amount)) {
			prologue.sets_frame_at = at;
			prologue.record_depth = is_known ? -change - amount : 0;
			break;
		}
		/* After an exit from a frame, the next instruction's depth is that of a branch to it. */
		if (!follow_stack_pointer(word, &change) || is_call(word) || loads_frame_record(word))
			is_known = false;
	}
	return prologue;
}

static bool is_depth(int64_t depth)
{
	return depth >= 0 && depth < MAX_FRAME_SIZE;
}

/* While the kernel carries out the system call, the thread stands just after it. */
static bool at_signal_return(const struct code_view *view)
{
	for (size_t back = 0; back <= 2 * (size_t)INSTRUCTION; back += INSTRUCTION)
		if (word_at(view, view->at - back) == MOV_X8_SIGRETURN &&
		    word_at(view, view->at - back + INSTRUCTION) == SVC_0)
			return true;
	return false;
}

/* glibc's __startcontext is: nop or bti; mov x0, x19; cbnz x0, setcontext; b exit */
static bool at_context_root(const struct code_view *view)
{
	size_t at = view->at + (is_hint(word_at(view, view->at)) ? INSTRUCTION : 0);

	return is_hint(word_at(view, at - INSTRUCTION)) && word_at(view, at) == MOV_X0_X19 &&
	       (word_at(view, at + INSTRUCTION) & 0xff00001f) == 0xb5000000 &&
	       (word_at(view, at + 2 * (size_t)INSTRUCTION) & 0xfc000000) == 0x14000000;
}

bool bare_ends_call_aarch64(const struct code_view *view)
{
	return is_call(word_at(view, view->at + 1 - INSTRUCTION));
}

struct bare_frame bare_frame_aarch64(const struct code_view *view, bool is_return)
{
	struct prologue prologue = read_prologue(view);
	bool is_compiled = view->origin == CODE_BINARY, sets_frame = prologue.sets_frame_at < view->size;
	int64_t depth;

	if (!is_return) {
		if (at_signal_return(view))
			return (struct bare_frame){ BARE_SIGNAL_RETURN };
		if (at_context_root(view))
			return (struct bare_frame){ BARE_CONTEXT_ROOT };
		if (((is_compiled && in_plt(view, &depth)) || returns_as_it_is(view, &depth)) &&
		    is_depth(depth))
			return (struct bare_frame){ BARE_FRAMELESS, (uint32_t)depth };

		/*
		 * A stale link register looks valid, so generated code must be about to build its own frame.
		 */
		bool is_near = !view->at || (sets_frame && prologue.sets_frame_at <= MAX_LOOK_AHEAD);

		if (is_depth(prologue.depth) && (is_compiled || is_near))
			return (struct bare_frame){ BARE_FRAMELESS, (uint32_t)prologue.depth };
	}
	if (is_compiled && code_view_is_whole_function(view) && !sets_frame)
		return (struct bare_frame){ BARE_UNKNOWN };
	return (struct bare_frame){ BARE_FRAME_POINTER,
				    is_depth(prologue.record_depth) ? (uint32_t)prologue.record_depth : 0 };
}
