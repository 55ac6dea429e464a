#include "frames.h"

#include "base/cursor.h"

enum {
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_SAME_VALUE = 0x08,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET = 0x80,
	OP_DEREF = 0x06,
	OP_BREG0 = 0x70,
	RBP = 6,
	RSP = 7,
	RETURN_ADDRESS = 16,
	MAX_LEAD_IN = 256, /* checks of the receiver's class and of the stack come before the prologue */
	MAX_FRAME_SIZE = 1 << 24
};

struct walk {
	struct cursor code; /* what is left of it */
	size_t size;
	struct bytes *out;
	size_t described; /* the offset of the last row */
	uint32_t depth; /* from rsp in the body to the caller's; 0 before the first prologue */
	bool has_frame_pointer;
};

#define TAKE(cursor, bytes) take(cursor, bytes, sizeof(bytes) - 1)

static bool take(struct cursor *code, const char *bytes, size_t size)
{
	return code->left >= size && !memcmp(code->at, bytes, size) && cursor_bytes(code, size);
}

/* An `add` or `sub` of a constant, by its ModRM byte. Returns the constant, or 0 and takes nothing. */
static uint32_t take_step(struct cursor *code, uint8_t operation)
{
	struct cursor rest = *code;
	bool wide = TAKE(&rest, "\x48\x81");

	if (!(wide || TAKE(&rest, "\x48\x83")) || cursor_u8(&rest) != operation)
		return 0;

	int32_t step = wide ? (int32_t)cursor_u32(&rest) : (int8_t)cursor_u8(&rest);

	if (step <= 0 || step % 8 || step > MAX_FRAME_SIZE)
		return 0;
	*code = rest;
	return step;
}

#define take_sub(code) take_step(code, 0xec)
#define take_add(code) take_step(code, 0xc4)

/* mov %rbp, OFFSET(%rsp) */
static bool take_store_of_rbp(struct cursor *code, uint32_t offset)
{
	if (TAKE(code, "\x48\x89\x6c\x24"))
		return cursor_u8(code) == offset;
	if (TAKE(code, "\x48\x89\xac\x24"))
		return cursor_u32(code) == offset;
	return !offset && TAKE(code, "\x48\x89\x2c\x24");
}

/* mov %rsp, %rbp, and any constant that is then added */
static bool take_frame_pointer(struct cursor *code)
{
	if (!TAKE(code, "\x48\x8b\xec") && !TAKE(code, "\x48\x89\xe5"))
		return false;
	take_step(code, 0xc5);
	return true;
}

/* From `at` on, the caller's rsp is `depth` above `base`. A saved rbp lies just below the return address. */
static void put_row(struct walk *walk, struct cursor at, uint8_t base, uint32_t depth, bool rbp_is_saved)
{
	size_t offset = walk->size - at.left;

	put_number(walk->out, CFA_ADVANCE_LOC4, 1);
	put_number(walk->out, offset - walk->described, 4);
	put_number(walk->out, CFA_DEF_CFA, 1);
	put_number(walk->out, base, 1);
	put_uleb128(walk->out, depth);
	put_number(walk->out, rbp_is_saved ? CFA_OFFSET | RBP : CFA_SAME_VALUE, 1);
	put_number(walk->out, rbp_is_saved ? 2 : RBP, 1);
	walk->described = offset;
}

static void resume_body(struct walk *walk, struct cursor at)
{
	put_row(walk, at, walk->has_frame_pointer ? RBP : RSP, walk->has_frame_pointer ? 16 : walk->depth,
		true);
	walk->code = at;
}

/*
 *	push %rbp; sub $N, %rsp		or		sub $N+8, %rsp; mov %rbp, N(%rsp)
 *
 * A frame pointer is set as soon as rbp is saved. All prologues of a method make the same frame.
 */
static bool take_prologue(struct walk *walk)
{
	struct cursor middle = walk->code;
	bool pushes = TAKE(&middle, "\x55");
	uint32_t step = pushes ? 0 : take_sub(&middle);
	struct cursor end = middle;

	if (!pushes && (!step || !take_store_of_rbp(&end, step - 8)))
		return false;

	struct cursor saved = end;
	bool has_frame_pointer = take_frame_pointer(&end);
	struct cursor built = end;

	if (pushes && !(step = take_sub(&end)))
		return false;

	uint32_t depth = step + (pushes ? 16 : 8);

	if (walk->depth && (depth != walk->depth || has_frame_pointer != walk->has_frame_pointer))
		return false;
	walk->depth = depth;
	walk->has_frame_pointer = has_frame_pointer;
	put_row(walk, walk->code, RSP, 8, false);
	put_row(walk, middle, RSP, pushes ? 16 : depth, pushes);
	if (!pushes && has_frame_pointer)
		put_row(walk, saved, RSP, depth, true);
	resume_body(walk, has_frame_pointer ? built : end);
	return true;
}

/* What follows an epilogue: a safepoint poll as one version or another has it, and the way out. */
static void take_exit(struct cursor *code)
{
	static const struct {
		char start[4];
		uint8_t size;
	} polls[] = {
		{ "\x49\x3b\xa7", 7 }, /* cmp FAR(%r15), %rsp */
		{ "\x49\x3b\x67", 4 }, /* cmp NEAR(%r15), %rsp */
		{ "\x0f\x87", 6 }, /* ja */
		{ "\x4d\x8b\x97", 7 }, /* mov FAR(%r15), %r10 */
		{ "\x49\xba", 10 }, /* movabs $PAGE, %r10 */
		{ "\x41\x85\x02", 3 }, /* test %eax, (%r10) */
		{ "\x85\x05", 6 }, /* test %eax, PAGE(%rip) */
	};

	for (size_t i = 0; i < ARRAY_SIZE(polls); i++)
		if (code->left > polls[i].size && !memcmp(code->at, polls[i].start, strlen(polls[i].start)))
			cursor_bytes(code, polls[i].size);
	if (!TAKE(code, "\xc3") && TAKE(code, "\xe9"))
		cursor_u32(code);
}

/*	add $N, %rsp; pop %rbp		or, around a native method,	leave; ret */
static bool take_epilogue(struct walk *walk)
{
	struct cursor middle = walk->code, end = middle;

	if (walk->has_frame_pointer && TAKE(&end, "\xc9\xc3")) {
		cursor_u8(&middle);
		put_row(walk, middle, RSP, 8, false);
		resume_body(walk, end);
		return true;
	}
	if (walk->depth == 16 || take_add(&middle) + 16 != walk->depth)
		return false;
	end = middle;
	if (!TAKE(&end, "\x5d"))
		return false;
	put_row(walk, middle, RSP, 16, true);
	put_row(walk, end, RSP, 8, false);
	take_exit(&end);
	resume_body(walk, end);
	return true;
}

/* Returns what end_length() needs to end the FDE. */
static size_t begin_tables(const struct sonde_jit_code *code, struct bytes *out)
{
	/* No augmentation, the usual factors, and the rules at a function's entry. */
	static const uint8_t rules[] = {
		1, 0, 1, 0x78, RETURN_ADDRESS, CFA_DEF_CFA, RSP, 8, CFA_OFFSET | RETURN_ADDRESS, 1
	};
	size_t cie = begin_length(out);

	put_number(out, 0, 4);
	put_bytes(out, rules, sizeof(rules));
	end_length(out, cie);

	size_t fde = begin_length(out);

	put_number(out, out->size - cie, 4);
	put_number(out, code->address, 8);
	put_number(out, code->code_size, 8);
	return fde;
}

/* The sequences are long and hold the frame's size, so they are found without decoding what lies between. */
bool frames_of_compiled(const struct sonde_jit_code *code, bool is_stub, struct bytes *out)
{
	struct walk walk = { cursor_over(code->bytes, code->code_size, false), code->code_size, out };
	size_t start = out->size, fde = begin_tables(code, out);

	for (size_t left = is_stub ? 0 : MAX_LEAD_IN; !take_prologue(&walk) && left; left--)
		cursor_u8(&walk.code);
	/* A stub that sets a frame pointer is written by hand, and may hold more than one routine. */
	if (!walk.depth || (is_stub && walk.has_frame_pointer)) {
		out->size = start;
		return false;
	}
	/* A second prologue is where a running loop is taken over from the interpreter. */
	while (walk.code.left)
		if (!take_epilogue(&walk) && !take_prologue(&walk))
			cursor_u8(&walk.code);
	end_length(out, fde);
	return !walk.has_frame_pointer;
}

void frames_of_leaf(const struct sonde_jit_code *code, struct bytes *out)
{
	end_length(out, begin_tables(code, out));
}

void frames_of_interpreter(const struct sonde_jit_code *code, struct bytes *out)
{
	/* clang-format off */
	static const uint8_t rules[] = {
		CFA_DEF_CFA_EXPRESSION, 3, OP_BREG0 + RBP, 0x78 /* -8 */, OP_DEREF,
		CFA_EXPRESSION, RBP, 2, OP_BREG0 + RBP, 0,
		CFA_EXPRESSION, RETURN_ADDRESS, 2, OP_BREG0 + RBP, 8,
	};
	/* clang-format on */
	size_t fde = begin_tables(code, out);

	put_bytes(out, rules, sizeof(rules));
	end_length(out, fde);
}
