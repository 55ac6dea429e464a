#include "runtime/php/frames.h"

enum {
	MAX_FRAMES = WALK_MAX_FRAMES + 64,
	MAX_STEPS = 2 * MAX_FRAMES,
	RECENT_FRAMES = 8 /* that are searched for the same function */
};

static size_t count_of(const struct buffer *frames)
{
	return frames->size / sizeof(struct php_frame);
}

/* Within one walk the thread stands still, so the same opcodes and function have the same name. */
struct recent_names {
	uint64_t functions[RECENT_FRAMES];
	const struct runtime_function *names[RECENT_FRAMES];
	unsigned next;
};

static const struct runtime_function *name_of(struct runtime_walk *walk, struct recent_names *recent,
					      uint64_t function)
{
	for (size_t i = 0; i < RECENT_FRAMES; i++)
		if (recent->functions[i] == function)
			return recent->names[i];

	unsigned slot = recent->next++ % RECENT_FRAMES;

	recent->functions[slot] = function;
	return recent->names[slot] = php_name_function(walk, function);
}

static void read_entry(struct runtime_memory *memory, struct php_frame *frame)
{
	uint32_t info = memory_u32(memory, frame->address + EX_CALL_INFO);

	frame->has_loop = info & CALL_TOP;
	frame->entry = info & CALL_GENERATOR ? ENTRY_GENERATOR
		       : info & CALL_CODE    ? ENTRY_SCRIPT
					     : ENTRY_CALLBACK;
	frame->token = frame->address;
	if (frame->entry == ENTRY_GENERATOR)
		frame->token = memory_u64(memory, frame->address + EX_RETURN_VALUE);
}

static bool read_frame(struct runtime_walk *walk, struct recent_names *recent, uint64_t address,
		       struct php_frame *frame)
{
	const struct php_offsets *at = &((const struct php_layout *)walk->layout)->at;
	struct runtime_memory *memory = &walk->memory;
	uint64_t function = memory_u64(memory, address + EX_FUNC);
	uint8_t type = memory_u8(memory, function + FUNCTION_TYPE);

	*frame =
		(struct php_frame){ type == TYPE_INTERNAL, address, memory_u64(memory, address + EX_OPLINE) };
	if (frame->is_internal)
		return !memory_u64(memory, function + FUNCTION_NAME) ||
		       (frame->function = name_of(walk, recent, function));
	if (type != TYPE_USER && type != TYPE_EVAL)
		return false;
	read_entry(memory, frame);
	if (memory_u32(memory, function + FUNCTION_FLAGS) & ACC_TRAMPOLINE)
		return true;
	frame->code = (struct php_range){ memory_u64(memory, function + at->opcodes),
					  (uint64_t)memory_u32(memory, function + at->last) * OP_SIZE };
	frame->function = name_of(walk, recent, function);
	if (frame->function &&
	    frame->function->first_line == memory_u32(memory, function + at->line_start + 4))
		frame->only_line = frame->function->first_line;
	return frame->function;
}

bool php_read_frame(struct runtime_walk *walk, uint64_t address, struct php_frame *frame)
{
	return read_frame(walk, &(struct recent_names){ 0 }, address, frame) && !walk->memory.failed;
}

static void reverse(struct php_frame *first, struct php_frame *end)
{
	for (; end - first > 1; first++) {
		struct php_frame other = *--end;

		*end = *first;
		*first = other;
	}
}

/*
 * A frame without a function stands for the generators that wait in `yield from`. It lies inside the
 * outermost of them, and each points to the one that it waits for. In 8.0, C code leaves such frames too.
 */
static bool read_delegating(struct runtime_walk *walk, struct recent_names *recent, uint64_t placeholder,
			    struct buffer *frames)
{
	const struct php_layout *layout = walk->layout;
	struct runtime_memory *memory = &walk->memory;
	uint64_t generator = memory_u64(memory, placeholder + EX_THIS), inner;
	size_t first = count_of(frames);
	struct php_frame frame;

	if (generator + layout->at.execute_fake != placeholder)
		return true;

	/* The running generator may just have begun a `yield from` of its own. */
	uint64_t running = first ? ((struct php_frame *)frames->bytes)[first - 1].token : 0;

	for (; generator != running && (inner = memory_u64(memory, generator + GENERATOR_PARENT));
	     generator = inner) {
		if (count_of(frames) - first == MAX_STEPS ||
		    !read_frame(walk, recent, memory_u64(memory, generator + GENERATOR_EXECUTE_DATA), &frame))
			return false;
		frame.has_loop = false;
		frame.is_delegating = true;
		buffer_append(frames, &frame, sizeof(frame));
	}
	if (count_of(frames) > first)
		reverse((struct php_frame *)frames->bytes + first,
			(struct php_frame *)frames->bytes + count_of(frames));
	return true;
}

/* A backtrace links the waiting generators into the chain. They follow the one that they wait for. */
static void note_delegation(struct runtime_memory *memory, const struct buffer *frames,
			    struct php_frame *frame)
{
	const struct php_frame *inner =
		frames->size ? (struct php_frame *)frames->bytes + count_of(frames) - 1 : NULL;

	if (inner && inner->entry == ENTRY_GENERATOR && frame->entry == ENTRY_GENERATOR &&
	    memory_u64(memory, frame->token + GENERATOR_PARENT) == inner->token) {
		frame->has_loop = false;
		frame->is_delegating = true;
	}
}

/* The code of an include or eval() is freed while its frame is still the current one. */
static bool is_finished_include(struct runtime_memory *memory, uint64_t address)
{
	memory->failed = false;
	return (memory_u32(memory, address + EX_CALL_INFO) & (CALL_CODE | CALL_TOP)) == CALL_CODE;
}

bool php_read_frames(struct runtime_walk *walk, uint64_t address, struct buffer *frames)
{
	struct runtime_memory *memory = &walk->memory;
	struct recent_names recent = { 0 };
	struct php_frame frame;
	uint64_t mark = 0; /* an earlier frame, which a cycle comes back to */

	for (size_t step = 1; address && count_of(frames) < MAX_FRAMES; step++) {
		if (address == mark || address % 8 || step > MAX_STEPS || memory->failed)
			return false;
		mark = step & (step - 1) ? mark : address;
		if (!memory_u64(memory, address + EX_FUNC)) {
			if (!read_delegating(walk, &recent, address, frames))
				return false;
		} else if (read_frame(walk, &recent, address, &frame)) {
			/* A fiber is unlinked from its resumer long before it stops, so its stack ends with
			 * it. */
			if (frame.is_internal && !frame.function)
				break;
			note_delegation(memory, frames, &frame);
			buffer_append(frames, &frame, sizeof(frame));
		} else if (step > 1 || !is_finished_include(memory, address)) {
			return false;
		}
		address = memory_u64(memory, address + EX_PREV);
	}
	return !memory->failed && !frames->failed;
}
