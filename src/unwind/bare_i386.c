#include "arch/x86_instruction.h"
#include "unwind/bare_code.h"
#include "unwind/x86_pattern.h"

PATTERNS(set_frame_pointer, PATTERN(0x89, 0xe5), PATTERN(0x8b, 0xec)); /* mov ebp, esp */
PATTERNS(build_frame, PATTERN(0x55, 0x89, 0xe5), PATTERN(0x55, 0x8b, 0xec)); /* push ebp; mov ebp, esp */
PATTERNS(jump_through_got, PATTERN(0xff, 0xa3, ANY4), PATTERN(0xff, 0x25, ANY4));
PATTERNS(push_from_got, PATTERN(0xff, 0xb3, 4, 0, 0, 0), PATTERN(0xff, 0x35, ANY4, 0xff, 0x25));
PATTERNS(push_and_jump, PATTERN(0x68, ANY, ANY, 0, 0, 0xe9));

PATTERNS(signal_return, PATTERN(0xb8, 119, 0, 0, 0, 0xcd, 0x80)); /* mov eax, 119; int 0x80 */
PATTERNS(pop_and_signal_return, PATTERN(0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80));
PATTERNS(rt_signal_return, PATTERN(0xb8, 173, 0, 0, 0, 0xcd, 0x80));

/* lea ecx, [esp + 4]; and esp, n */
PATTERNS(realign, PATTERN(0x8d, 0x4c, 0x24, 4, 0x83, 0xe4, ANY));

/* A call of a thunk that gives the program counter, and the addition that makes it the GOT. */
PATTERNS(find_got, PATTERN(0xe8, ANY4, 0x05, ANY4), PATTERN(0xe8, ANY4, 0x81, ANY, ANY4));

/* lea esp, [esp + 4 * ebx]; cmp [esp], 0 */
PATTERNS(context_root, PATTERN(0x8d, 0x24, 0x9c, 0x83, 0x3c, 0x24, 0));

enum {
	WORD = 4,
	PLT_PUSH_SIZE = 5,
	GOT_PUSH_SIZE = 6,
	PUSH_ECX = 0x51,
	RT_SIGNAL_REGISTERS = 160 /* after three arguments, a siginfo and the start of a ucontext */
};

#define FRAMELESS(pushed) ((struct bare_frame){ BARE_FRAMELESS, WORD + (uint32_t)(pushed) })

/* A stub jumps through the GOT. To bind lazily it pushes an index, and the first stub pushes once more. */
static bool in_plt(const struct code_view *view, uint32_t *pushed)
{
	size_t at = view->at;

	if (starts(view, at, jump_through_got))
		*pushed = starts(view, at - GOT_PUSH_SIZE, push_from_got) ? 2 * WORD : 0;
	else if (starts(view, at, push_and_jump))
		*pushed = 0;
	else if (starts(view, at, push_from_got) || starts(view, at - PLT_PUSH_SIZE, push_and_jump))
		*pushed = WORD;
	else
		return false;
	return true;
}

/* gcc realigns the stack in main(), and pushes the CFA among the saved registers. */
static struct bare_frame realigned_frame(const struct code_view *view, size_t first_push)
{
	uint32_t pushed = 0;

	for (size_t at = first_push, size = 1; at < view->at && at < view->size && size; at += size) {
		size = x86_instruction_read(view->bytes + at, view->size - at, false).size;
		pushed += (view->bytes[at] & 0xf8) == 0x50 ? WORD : 0;
		if (view->bytes[at] == PUSH_ECX)
			return (struct bare_frame){ BARE_FRAME_POINTER, .cfa_slot = pushed };
	}
	return (struct bare_frame){ BARE_UNKNOWN };
}

struct bare_frame bare_frame_i386(const struct code_view *view, bool is_return)
{
	bool is_compiled = view->origin == CODE_BINARY;
	size_t set = find(view, set_frame_pointer);
	struct bare_frame traced;
	uint32_t pushed;

	if (view->starts_function && view->at < starts(view, 0, find_got))
		return FRAMELESS(0);
	if (!is_return) {
		if (starts(view, view->at, pop_and_signal_return))
			return (struct bare_frame){ BARE_SIGNAL_RETURN, WORD };
		if (stands_in(view, signal_return) || ends(view, view->at, signal_return))
			return (struct bare_frame){ BARE_SIGNAL_RETURN, 0 };
		if (stands_in(view, rt_signal_return) || ends(view, view->at, rt_signal_return))
			return (struct bare_frame){ BARE_SIGNAL_RETURN, RT_SIGNAL_REGISTERS };
		if (starts(view, view->at, context_root))
			return (struct bare_frame){ BARE_CONTEXT_ROOT };
		if (is_compiled && in_plt(view, &pushed))
			return FRAMELESS(pushed);
		if (starts(view, view->at, build_frame) || (view->starts_function && !view->at))
			return FRAMELESS(0);
		if (starts(view, view->at - 1, build_frame))
			return FRAMELESS(WORD);
		/* After a call this would mislead, since some callees pop their arguments. */
		if (x86_trace_to_return(ARCH_I386, view, view->at, &traced))
			return traced;
	}
	if (view->starts_function && find(view, realign) < set && set < view->at)
		return realigned_frame(view, set + 2);
	if (is_compiled && code_view_is_whole_function(view) && set == view->size)
		return (struct bare_frame){ BARE_UNKNOWN };
	return (struct bare_frame){ BARE_FRAME_POINTER, 2 * WORD };
}
