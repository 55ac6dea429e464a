#include "arch/frame_convention.h"
#include "base/cursor.h"
#include "unwind/bare_code.h"

/* Bytes of code, of which ANY matches all. */
struct pattern {
	size_t size;
	int16_t bytes[12];
};

#define ANY (-1)
#define ANY4 ANY, ANY, ANY, ANY
#define PATTERN(...)                                                  \
	{                                                             \
		sizeof((int16_t[]){ __VA_ARGS__ }) / sizeof(int16_t), \
		{                                                     \
			__VA_ARGS__                                   \
		}                                                     \
	}
#define PATTERNS(name, ...) static const struct pattern name[] = { __VA_ARGS__, { 0 } }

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
PATTERNS(context_root, PATTERN(0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24)); /* mov rsp, rbx; mov rdi, [rsp] */

/* glibc ends the CFI of clone and clone3 before: syscall; test rax, rax; jl error; je child; ret */
PATTERNS(clone_tail, PATTERN(0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, ANY, 0x74, 0x01, 0xc3));

enum {
	WORD = 8,
	PLT_PUSH_SIZE = 5,
	MAX_BEFORE_PROLOGUE = 64, /* JITs check the receiver, or for deoptimisation, first */
	MAX_AFTER_EPILOGUE = 24, /* and poll for a safepoint, or count arguments, last */
	MAX_FRAME_SIZE = 1 << 24
};

#define FRAMELESS(pushed) ((struct bare_frame){ BARE_FRAMELESS, WORD + (uint32_t)(pushed) })

static bool matches(const struct code_view *view, size_t at, const struct pattern *pattern)
{
	if (at > view->size || pattern->size > view->size - at)
		return false;
	for (size_t i = 0; i < pattern->size; i++)
		if (pattern->bytes[i] != ANY && pattern->bytes[i] != view->bytes[at + i])
			return false;
	return true;
}

/* The size of the pattern that starts at `at`, or 0. */
static size_t starts(const struct code_view *view, size_t at, const struct pattern *patterns)
{
	for (; patterns->size; patterns++)
		if (matches(view, at, patterns))
			return patterns->size;
	return 0;
}

static bool ends(const struct code_view *view, size_t at, const struct pattern *patterns)
{
	for (; patterns->size; patterns++)
		if (matches(view, at - patterns->size, patterns))
			return true;
	return false;
}

/* Whether the place is within one of the patterns. */
static bool stands_in(const struct code_view *view, const struct pattern *patterns)
{
	for (size_t back = 0; back < ARRAY_SIZE(patterns->bytes); back++)
		if (starts(view, view->at - back, patterns) > back)
			return true;
	return false;
}

/* Where the first of the patterns starts, or the view's size. */
static size_t find(const struct code_view *view, const struct pattern *patterns)
{
	size_t at = 0;

	while (at < view->size && !starts(view, at, patterns))
		at++;
	return at;
}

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
static bool ends_call(const struct code_view *view)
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

struct bare_frame bare_frame_x86_64(const struct code_view *view, bool is_return)
{
	bool is_compiled = view->origin == CODE_BINARY;
	uint64_t pushed = 0;

	if (!is_return) {
		/* While the kernel carries out the system call, the thread stands just after it. */
		if (stands_in(view, signal_return) || ends(view, view->at, signal_return))
			return (struct bare_frame){ BARE_SIGNAL_RETURN };
		if (starts(view, view->at + starts(view, view->at, landing_pad), context_root))
			return (struct bare_frame){ BARE_CONTEXT_ROOT };
		if (stands_in(view, clone_tail))
			return (struct bare_frame){ BARE_AFTER_CLONE, WORD };
		if ((is_compiled && in_plt(view, &pushed)) || in_plain_prologue(view, &pushed) ||
		    before_frame_is_set(view, &pushed))
			return FRAMELESS(pushed);
		if (starts(view, view->at, landing_pad) || after_frame_is_dropped(view))
			return FRAMELESS(0);
	}
	if (in_calling_stub(view, is_return, &pushed) ||
	    (!is_compiled && in_fixed_frame(view, is_return, &pushed)))
		return FRAMELESS(pushed);
	/* Generated code may run in a frame that a shared prologue, or the interpreter, has built. */
	if (is_compiled && code_view_is_whole_function(view) && find(view, set_frame_pointer) == view->size)
		return is_return || moves_stack_pointer(view) ? (struct bare_frame){ BARE_UNKNOWN }
							      : FRAMELESS(0);
	/* V8's stubs and bytecode handlers build a frame on their slow paths only. */
	if (!is_return && has_only_pushed(view))
		return (struct bare_frame){ BARE_EITHER, WORD };
	return (struct bare_frame){ BARE_FRAME_POINTER, 2 * WORD, is_return && ends_call(view) };
}
