#include "arch/frame_convention.h"
#include "arch/x86_instruction.h"
#include "base/cursor.h"
#include "unwind/bare_code.h"
#include "unwind/x86_pattern.h"

/* Most instructions between two registers have two encodings: assemblers pick one, and JITs the other. */
PATTERNS(set_frame_pointer, PATTERN(0x48, 0x89, 0xe5), PATTERN(0x48, 0x8b, 0xec), /* mov rbp, rsp */
	 PATTERN(0x48, 0x8d, 0x6c, 0x24), PATTERN(0x48, 0x8d, 0xac, 0x24)); /* lea rbp, [rsp + n] */
PATTERNS(push_frame_pointer, PATTERN(0x55));
PATTERNS(push_saved, PATTERN(0x55), PATTERN(0x53), PATTERN(0x41, 0x54), PATTERN(0x41, 0x55),
	 PATTERN(0x41, 0x56), PATTERN(0x41, 0x57), PATTERN(0x50)); /* and push rax, which aligns */
PATTERNS(grow_stack, PATTERN(0x48, 0x83, 0xec, ANY), PATTERN(0x48, 0x81, 0xec, ANY4)); /* sub rsp, n */
PATTERNS(skip_stack, PATTERN(0x48, 0x8d, 0x64, 0x24),
	 PATTERN(0x48, 0x8d, 0xa4, 0x24), /* lea rsp, [rsp + n] */
	 PATTERN(0x48, 0x83, 0xe4), PATTERN(0x48, 0x83, 0xc4, 0x80), /* and rsp, n; add rsp, -128 */
	 PATTERN(0x48, 0x29, 0xc4), PATTERN(0x48, 0x2b, 0xe0)); /* sub rsp, rax */
PATTERNS(landing_pad, PATTERN(0xf3, 0x0f, 0x1e, 0xfa)); /* endbr64 */
PATTERNS(harmless, PATTERN(0xf3, 0x0f, 0x1e, 0xfa), PATTERN(0x90), /* endbr64; nop */
	 PATTERN(0xc5, 0xf8, 0x77), PATTERN(0x89, 0x84, 0x24, ANY4)); /* vzeroupper; a stack probe */
PATTERNS(drop_frame, PATTERN(0x48, 0x89, 0xec, 0x5d), PATTERN(0x48, 0x8b, 0xe5, 0x5d), /* mov rsp, rbp; pop */
	 PATTERN(0x48, 0x83, 0xc4, ANY, 0x5d), PATTERN(0x48, 0x81, 0xc4, ANY4, 0x5d)); /* add rsp, n; pop */
PATTERNS(pop_frame_pointer, PATTERN(0x5d));
PATTERNS(returns, PATTERN(0xc3), PATTERN(0xf3, 0xc3), PATTERN(0xc2, ANY, 0x00));
PATTERNS(shrink_and_return, PATTERN(0x48, 0x83, 0xc4, ANY, 0xc3)); /* add rsp, n; ret */
PATTERNS(call_register, PATTERN(0xff, 0xd0), PATTERN(0xff, 0xd1)); /* call rax; call rcx */
PATTERNS(jumps, PATTERN(0xe9, ANY4), PATTERN(0xf2, 0xe9, ANY4), PATTERN(0xff, 0xe0));
PATTERNS(jump_through_got, PATTERN(0xff, 0x25, ANY4), PATTERN(0xf2, 0xff, 0x25, ANY4));
PATTERNS(push_from_got, PATTERN(0xff, 0x35, ANY4));
PATTERNS(push_and_jump, PATTERN(0x68, ANY, ANY, 0, 0, 0xe9), PATTERN(0x68, ANY, ANY, 0, 0, 0xf2, 0xe9));
PATTERNS(signal_return, PATTERN(0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05), /* mov rax, 15; syscall */
	 PATTERN(0xb8, 15, 0, 0, 0, 0x0f, 0x05));
PATTERNS(context_root,
	 PATTERN(0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24), /* glibc: mov rsp, rbx; mov rdi, [rsp] */
	 PATTERN(0x48, 0x31, 0xff, 0xe8, ANY4, 0xf4)); /* Boost.Context: xor rdi, rdi; call _exit; hlt */
PATTERNS(traps, PATTERN(0x0f, 0x0b), PATTERN(0xf4), PATTERN(0xcc)); /* ud2; hlt; int3 */

/* glibc ends the CFI of clone and clone3 before: syscall; test rax, rax; jl error; je child; ret */
PATTERNS(clone_tail, PATTERN(0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, ANY, 0x74, 0x01, 0xc3));

enum {
	WORD = 8,
	FRAME_POINTER = 6,
	PLT_PUSH_SIZE = 5,
	MAX_BEFORE_PROLOGUE = 64, /* JITs check the receiver, or for deoptimisation, first */
	MAX_AFTER_EPILOGUE = 24, /* and poll for a safepoint, or count arguments, last */
	MAX_FIBER_ENTRY = 64,
	MAX_FRAME_SIZE = 1 << 24
};

#define FRAMELESS(pushed) ((struct bare_frame){ BARE_FRAMELESS, WORD + (uint32_t)(pushed) })

/* A stub jumps through the GOT. To bind lazily it pushes an index, and the first stub pushes once more. */
static bool in_plt(const struct code_view *view, uint64_t *pushed)
{
	size_t at = view->at;

	if (starts(view, at, jump_through_got))
		*pushed = ends(view, at, push_from_got) ? 2 * WORD : 0;
	else if (starts(view, at, push_and_jump))
		*pushed = 0;
	else if (starts(view, at, push_from_got) || starts(view, at - PLT_PUSH_SIZE, push_and_jump))
		*pushed = WORD;
	else
		return false;
	return true;
}

/* Whether all from the function's start to the place is understood, and leaves the frame pointer alone. */
static bool in_plain_prologue(const struct code_view *view, uint64_t *pushed)
{
	size_t at = 0, size = 1;

	for (*pushed = 0; at < view->at && size; at += size) {
		if ((size = starts(view, at, push_saved)))
			*pushed += WORD;
		else if ((size = starts(view, at, grow_stack)))
			*pushed += size == 4 ? view->bytes[at + 3]
					     : load_u32(view->bytes + at + 3, FRAME_DATA_SWAPPED);
		else
			size = starts(view, at, harmless);
	}
	return view->starts_function && at == view->at && *pushed < MAX_FRAME_SIZE;
}

/* Whether the place comes before a `mov rbp, rsp` near the function's start. */
static bool before_frame_is_set(const struct code_view *view, uint64_t *pushed)
{
	size_t set = find(view, set_frame_pointer), push = set;

	if (starts(view, view->at, push_frame_pointer) && starts(view, view->at + 1, set_frame_pointer) == 3)
		push = view->at;
	else if (ends(view, view->at, push_frame_pointer) && starts(view, view->at, set_frame_pointer) == 3)
		push = view->at - 1;
	else if (!view->starts_function || view->at > set || set > MAX_BEFORE_PROLOGUE ||
		 starts(view, set, set_frame_pointer) != 3 || find(view, grow_stack) < set)
		return false;
	else
		while (push && !starts(view, push, push_frame_pointer))
			push--;
	*pushed = view->at > push ? WORD : 0;
	return starts(view, push, push_frame_pointer);
}

static bool after_frame_is_dropped(const struct code_view *view)
{
	if (starts(view, view->at, returns) ||
	    (ends(view, view->at, pop_frame_pointer) && starts(view, view->at, jumps)))
		return true;
	for (size_t back = 0; back <= MAX_AFTER_EPILOGUE; back++) {
		size_t at = view->at - back;

		if (back && (starts(view, at, returns) || starts(view, at, jumps)))
			return false;
		if (ends(view, at, drop_frame))
			return true;
	}
	return false;
}

/*
 * A stub such as CPython's: sub rsp, n; call; add rsp, n; ret. Its last two instructions prove where the
 * return address is, so neither its bounds nor its name need be known.
 */
static bool in_calling_stub(const struct code_view *view, bool is_return, uint64_t *pushed)
{
	size_t grows = is_return ? 0 : starts(view, view->at, grow_stack), at = view->at + is_return + grows;

	at += is_return ? 0 : starts(view, at, call_register);
	if (!starts(view, at, shrink_and_return) || view->bytes[at + 3] > INT8_MAX ||
	    (grows && (grows != 4 || view->bytes[view->at + 3] != view->bytes[at + 3])))
		return false;
	*pushed = grows ? 0 : view->bytes[at + 3];
	return true;
}

/* Likewise anywhere in generated code between a sub rsp, n and the add rsp, n; ret that undoes it. */
static bool in_fixed_frame(const struct code_view *view, bool is_return, uint64_t *pushed)
{
	size_t first = view->at, last = view->at + is_return;

	while (first && !starts(view, first, grow_stack))
		first--;
	while (last < view->size && !starts(view, last, shrink_and_return))
		last++;
	if (starts(view, first, grow_stack) != 4 || first + 4 > view->at || last >= view->size ||
	    view->bytes[first + 3] != view->bytes[last + 3] || view->bytes[last + 3] > INT8_MAX)
		return false;
	/* Otherwise the two may be of different functions. */
	for (size_t at = first + 4; at < last; at++)
		if (starts(view, at, set_frame_pointer) || starts(view, at, grow_stack) ||
		    ends(view, at + 1, shrink_and_return))
			return false;
	*pushed = view->bytes[last + 3];
	return true;
}

/* For a function that never sets the frame pointer. */
static bool moves_stack_pointer(const struct code_view *view)
{
	return starts(view, starts(view, 0, landing_pad), push_saved) || find(view, grow_stack) < view->size;
}

/* A call is e8 and a distance, or ff and an operand of 1 to 6 bytes whose first has 2 in its middle field. */
bool bare_ends_call_x86(const struct code_view *view)
{
	if (view->at >= view->size)
		return false;
	for (size_t back = 1; back <= 6 && back <= view->at; back++) {
		const uint8_t *start = view->bytes + view->at - back;

		if (back == 4 ? start[0] == 0xe8 : start[0] == 0xff && (start[1] & 0x38) == 0x10)
			return true;
	}
	return false;
}

/* Until a function skips over some stack, all that it has there is what it pushed or was called with. */
static bool has_only_pushed(const struct code_view *view)
{
	return view->starts_function && view->at < view->size && find(view, grow_stack) >= view->at &&
	       find(view, skip_stack) >= view->at;
}

/*
 * A function that is called must move the stack pointer before it can call another, to align it. A stub that
 * does not, and expects no return, was jumped to on a new stack.
 */
static bool starts_fiber(const struct code_view *view)
{
	if (!code_view_is_whole_function(view) || view->size > MAX_FIBER_ENTRY ||
	    (view->at + 1 < view->size && !starts(view, view->at + 1, traps)))
		return false;
	for (size_t at = 0, size; at <= view->at; at += size) {
		size = x86_instruction_read(view->bytes + at, view->size - at, true).size;
		if (!size || starts(view, at, push_saved) || starts(view, at, grow_stack) ||
		    starts(view, at, skip_stack))
			return false;
	}
	return true;
}

/*
 * Code that has set the frame pointer and will restore it is unwound through that pointer, as the kernel
 * does.
 */
static bool has_own_record(const struct code_view *view, const struct bare_frame *traced)
{
	return view->role == JIT_FRAME_CONTINUATION ||
	       (traced->saved_at[FRAME_POINTER] && view->starts_function &&
		find(view, set_frame_pointer) < view->at);
}

static bool trace(const struct code_view *view, bool is_return, struct bare_frame *frame)
{
	if (!x86_trace_to_return(ARCH_X86_64, view, view->at + is_return, frame) ||
	    has_own_record(view, frame))
		return false;
	if (!is_return)
		return true;

	/* The callee may have popped its arguments. If it never returns, another function may follow. */
	frame->kind = BARE_EITHER;
	return frame->cfa_offset > WORD;
}

struct bare_frame bare_frame_x86_64(const struct code_view *view, bool is_return)
{
	bool is_compiled = view->origin == CODE_BINARY;
	struct bare_frame traced;
	uint64_t pushed = 0;

	if (!is_return) {
		/* While the kernel carries out the system call, the thread stands just after it. */
		if (stands_in(view, signal_return) || ends(view, view->at, signal_return))
			return (struct bare_frame){ BARE_SIGNAL_RETURN };
		if (starts(view, view->at + starts(view, view->at, landing_pad), context_root))
			return (struct bare_frame){ BARE_CONTEXT_ROOT };
		if (stands_in(view, clone_tail))
			return (struct bare_frame){ BARE_AFTER_CLONE, WORD };
		if (is_compiled && in_plt(view, &pushed))
			return FRAMELESS(pushed);
		if (trace(view, false, &traced))
			return traced;
		if (in_plain_prologue(view, &pushed) || before_frame_is_set(view, &pushed))
			return FRAMELESS(pushed);
		if (starts(view, view->at, landing_pad) || after_frame_is_dropped(view))
			return FRAMELESS(0);
	}
	if (in_calling_stub(view, is_return, &pushed))
		return FRAMELESS(pushed);
	if (is_return && trace(view, true, &traced))
		return traced;
	if (!is_compiled && in_fixed_frame(view, is_return, &pushed))
		return FRAMELESS(pushed);
	if (!is_compiled && x86_trace_past_calls(view, is_return, &traced) &&
	    !has_own_record(view, &traced)) {
		traced.kind = BARE_EITHER;
		return traced;
	}
	if (is_compiled && !is_return && x86_trace_fiber_switch(view, &traced))
		return traced;
	if (is_compiled && is_return && starts_fiber(view))
		return (struct bare_frame){ BARE_FIBER_ENTRY };
	/* Generated code may run in a frame that a shared prologue, or the interpreter, has built. */
	if (is_compiled && code_view_is_whole_function(view) && find(view, set_frame_pointer) == view->size)
		return is_return || moves_stack_pointer(view) ? (struct bare_frame){ BARE_UNKNOWN }
							      : FRAMELESS(0);
	/* V8's stubs and bytecode handlers build a frame on their slow paths only. */
	if (!is_return && has_only_pushed(view))
		return (struct bare_frame){ BARE_EITHER, WORD };
	return (struct bare_frame){ BARE_FRAME_POINTER, 2 * WORD };
}
