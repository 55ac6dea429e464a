#include "runtime/v8/stack.h"

#include "runtime/v8/isolate.h"
#include "runtime/v8/leaf.h"

/* The slots below a frame pointer. */
enum slot {
	SLOT_MARKER = 1,
	SLOT_OWNER, /* in an exit frame, its stack pointer */
	SLOT_BYTECODE = 4,
	SLOT_BYTECODE_OFFSET
};

enum {
	MAX_CALL_SIZE = 128, /* from where V8 notes a fast call's address to where that returns */
	MAX_SEARCH_WORDS = 512
};

/* Registers go by their DWARF numbers. */
struct convention {
	uint8_t closure, wasm_instance, bytecode, bytecode_offset;
	uint8_t entry_exit_slot; /* the fast call's frame and address follow */
	uint8_t entry_saved, regexp_saved; /* how many words lie between the return address and the caller */
};

static const struct convention x86_64 = { 5, 4, 12, 9, 8 }, aarch64 = { 1, 7, 20, 19, 3, 18, 10 };

/* Where a chain of frames starts. */
struct start {
	uint64_t address, stack_pointer, frame_pointer;
};

struct reader {
	struct v8_walk *v8;
	const struct convention *convention;
	struct buffer *frames;
	size_t count;
};

static uint64_t slot(struct v8_walk *v8, uint64_t frame_pointer, uint64_t number)
{
	return v8_peek(v8, frame_pointer - 8 * number);
}

static struct v8_clues clues_at(struct v8_walk *v8, uint64_t frame_pointer)
{
	return (struct v8_clues){ frame_pointer, slot(v8, frame_pointer, SLOT_MARKER),
				  slot(v8, frame_pointer, SLOT_OWNER) };
}

static struct v8_frame *add_frame(struct reader *reader, uint64_t address, uint64_t frame_pointer)
{
	struct v8_walk *v8 = reader->v8;
	struct v8_frame *frame = (struct v8_frame *)buffer_reserve(reader->frames, sizeof(*frame));

	if (!frame)
		return NULL;
	*frame = (struct v8_frame){ address,
				    true,
				    frame_pointer - 8ULL * SLOT_BYTECODE_OFFSET >= v8->walk->stack_pointer,
				    clues_at(v8, frame_pointer),
				    slot(v8, frame_pointer, SLOT_BYTECODE),
				    slot(v8, frame_pointer, SLOT_BYTECODE_OFFSET) >> 32 };
	if (reader->count++ < 2) {
		frame->clues.owner_register = walk_register(v8->walk, reader->convention->closure);
		frame->clues.wasm_register = walk_register(v8->walk, reader->convention->wasm_instance);
	}
	reader->frames->size += sizeof(*frame);
	return frame;
}

static struct v8_frame *frame_at(struct reader *reader, size_t index)
{
	return (struct v8_frame *)reader->frames->bytes + index;
}

/* V8 notes a fast call's frame, but not its stack pointer. That lies just above the return address. */
static struct start fast_call_start(struct v8_walk *v8, uint64_t frame_pointer, uint64_t address,
				    uint64_t floor)
{
	for (uint64_t at = frame_pointer - 8; at >= floor && frame_pointer - at <= 8ULL * MAX_SEARCH_WORDS;
	     at -= 8) {
		uint64_t word = walk_code_address(v8->walk, v8_peek(v8, at));

		if (word - address < MAX_CALL_SIZE)
			return (struct start){ word, at + 8, frame_pointer };
	}
	/* The callee may have it in the link register. */
	return (struct start){ address + 1, floor, frame_pointer };
}

/* The inner of an exit frame and a fast call's frame, of those above `floor`; zeros for none. */
static struct start inner_start(struct v8_walk *v8, uint64_t exit, uint64_t fast, uint64_t fast_address,
				uint64_t floor)
{
	if (fast > floor && (exit <= floor || fast < exit))
		return fast_call_start(v8, fast, fast_address, floor);
	if (exit <= floor)
		return (struct start){ 0 };

	uint64_t stack_pointer = slot(v8, exit, SLOT_OWNER);

	return (struct start){ walk_code_address(v8->walk, v8_peek(v8, stack_pointer - 8)), stack_pointer,
			       exit };
}

static struct start noted_start(struct v8_walk *v8, uint64_t floor)
{
	const struct v8_version *version = v8->version;

	return inner_start(v8, memory_u64(v8->memory, v8->top + version->exit_frame),
			   memory_u64(v8->memory, v8->isolate + version->fast_call_frame),
			   memory_u64(v8->memory, v8->isolate + version->fast_call_address), floor);
}

/*
 * Some calls of small C functions are noted nowhere. On x86-64 they align the stack, and leave the old stack
 * pointer just above the return address.
 */
static struct start unnoted_start(struct v8_walk *v8)
{
	uint64_t frame_pointer = v8->walk->frame_pointer, floor = v8->walk->stack_pointer;
	struct v8_code code;

	if (v8->walk->arch == ARCH_AARCH64) {
		uint64_t address = walk_code_address(v8->walk, walk_register(v8->walk, WALK_LINK_REGISTER));

		if (v8_find_code(v8, address - 1, NULL, &code))
			return (struct start){ address, floor, frame_pointer };
	}
	for (uint64_t at = floor; at - floor < 8ULL * MAX_SEARCH_WORDS; at += 8) {
		uint64_t address = walk_code_address(v8->walk, v8_peek(v8, at));
		bool is_linked = at == frame_pointer + 8;

		if (is_linked)
			frame_pointer = v8_peek(v8, frame_pointer);

		struct v8_clues clues = clues_at(v8, frame_pointer);

		if ((v8->walk->arch == ARCH_AARCH64 ? is_linked : v8_peek(v8, at + 8) - (at + 16) <= 16) &&
		    frame_pointer > at && v8_find_code(v8, address - 1, &clues, &code))
			return (struct start){ address, at + 8, frame_pointer };
	}
	return (struct start){ 0 };
}

/* A handler without a frame has not stored the offset of its bytecode, but has it in a register. */
static void take_bytecode_offset(struct reader *reader, struct v8_frame *frame)
{
	struct v8_walk *v8 = reader->v8;
	uint64_t offset = walk_register(v8->walk, reader->convention->bytecode_offset);

	if (walk_register(v8->walk, reader->convention->bytecode) == frame->bytecode &&
	    offset + 1 - v8->layout->bytecode_start < v8_peek(v8, frame->bytecode + 7) >> 32)
		frame->bytecode_offset = offset;
}

/* Adds the sampled frame if it is V8's. Sets where the chain goes on; `stack_pointer` is then 0. */
static bool read_leaf(struct reader *reader, struct start *start, bool *is_frameless, bool *is_handler)
{
	struct v8_walk *v8 = reader->v8;
	const struct runtime_walk *walk = v8->walk;
	struct v8_clues clues = { 0 };
	struct v8_code code;
	uint64_t return_address;

	*start = noted_start(v8, walk->stack_pointer);
	if (!start->frame_pointer) {
		clues = clues_at(v8, walk->frame_pointer);
		clues.wasm_register = walk_register(v8->walk, reader->convention->wasm_instance);
	}
	if (!v8_find_code(v8, walk->program_counter, start->frame_pointer ? NULL : &clues, &code)) {
		*start = start->frame_pointer ? *start : unnoted_start(v8);
		return start->frame_pointer;
	}

	enum leaf_state state =
		(walk->arch == ARCH_AARCH64 ? v8_leaf_aarch64 : v8_leaf_x86_64)(v8, &code, &return_address);

	*start = (struct start){ walk->program_counter, 0, walk->frame_pointer };
	*is_frameless = state == LEAF_FRAMELESS;
	*is_handler = code.kind == CODE_HANDLER;
	if (!*is_frameless)
		return state == LEAF_FRAMED;
	start->address = walk_code_address(v8->walk, return_address);
	return add_frame(reader, walk->program_counter, walk->frame_pointer);
}

/* Adds frames up to a return into C++. Returns the frame pointer of the last, or 0. */
static uint64_t read_chain(struct reader *reader, struct start start)
{
	struct v8_walk *v8 = reader->v8;
	uint64_t address = start.address, frame_pointer = start.frame_pointer;

	for (;;) {
		struct v8_frame *frame = frame_pointer % 8 ? NULL : add_frame(reader, address, frame_pointer);
		uint64_t next = memory_u64(v8->memory, frame_pointer);

		address = walk_code_address(v8->walk, memory_u64(v8->memory, frame_pointer + 8));
		if (!frame || v8->memory->failed)
			return 0;
		frame->segment_start = start.stack_pointer;
		frame->is_last = v8_is_native(v8, address);
		if (frame->is_last || reader->count > WALK_MAX_FRAMES)
			return frame_pointer;
		if (next <= frame_pointer)
			return 0;
		frame_pointer = next;
	}
}

/* A chain ends in an entry frame, or a regular expression that C++ called. Returns the next start. */
static struct start end_chain(struct reader *reader, uint64_t frame_pointer)
{
	struct v8_walk *v8 = reader->v8;
	const struct convention *convention = reader->convention;
	struct v8_frame *frame = frame_at(reader, reader->count - 1);
	bool is_entry = v8_is_builtin(v8, frame->address);
	struct start noted = noted_start(v8, frame_pointer + 16);
	unsigned exit = convention->entry_exit_slot;

	frame->caller = (struct native_caller){
		walk_code_address(v8->walk, memory_u64(v8->memory, frame_pointer + 8)),
		frame_pointer + 16 + 8ULL * (is_entry ? convention->entry_saved : convention->regexp_saved),
		memory_u64(v8->memory, frame_pointer)
	};
	if (!is_entry || noted.frame_pointer)
		return noted;
	return inner_start(v8, slot(v8, frame_pointer, exit),
			   v8->version->entry_saves_fast_call ? slot(v8, frame_pointer, exit + 1) : 0,
			   slot(v8, frame_pointer, exit + 2), frame_pointer + 16);
}

bool v8_read_stack(struct v8_walk *v8, struct buffer *frames)
{
	struct reader reader = { v8, v8->walk->arch == ARCH_AARCH64 ? &aarch64 : &x86_64, frames };
	bool is_frameless = false, is_handler = false;
	struct start start;

	if (!read_leaf(&reader, &start, &is_frameless, &is_handler))
		return false;
	/* Code that C++ has just called, or is about to return to, is left to the native unwinder. */
	if (is_frameless && v8_is_native(v8, start.address)) {
		frames->size = reader.count = is_frameless = 0;
		start = noted_start(v8, v8->walk->stack_pointer);
	}

	bool has_leaf = !start.stack_pointer;

	for (uint64_t last = 0; last < v8_outermost_entry(v8) && reader.count <= WALK_MAX_FRAMES;) {
		last = start.frame_pointer > last ? read_chain(&reader, start) : 0;
		if (!last)
			return false;
		if (frame_at(&reader, reader.count - 1)->is_last)
			start = end_chain(&reader, last);
	}
	if (has_leaf && reader.count) {
		frame_at(&reader, 0)->is_return = false;
		frame_at(&reader, 0)->is_whole &= !is_frameless;
	}
	if (is_frameless && is_handler && reader.count > 1)
		take_bytecode_offset(&reader, frame_at(&reader, 1));
	return true;
}
