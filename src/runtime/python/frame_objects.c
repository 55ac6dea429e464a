/*
 * The frames of CPython 3.9 and 3.10, which are objects. Each runs in a call of the loop that is its own, but
 * for a generator that only passes on what is thrown into it. In 3.10 each call has a cframe on the C stack,
 * though nothing links that to its frame. 3.9 has nothing there that would serve as an anchor.
 *
 * 3.9 itself loses the callers while throw() passes through a `yield from` or an `await`, so a walk fails
 * there.
 */
#include "runtime/python/frames.h"
#include "runtime/python/layout.h"

enum {
	STATE_EXECUTING = 0, /* of f_state */
	MAX_STACK_COPY = 64 << 10, /* beyond it, no native frame has an address that an anchor could match */
	MAX_INSTRUCTION = 1 << 29
};

/* A frame that runs has its value stack's depth in a register, and marks the saved one as invalid. */
static bool has_loop(struct runtime_walk *walk, uint64_t frame)
{
	const struct python_layout *layout = walk->layout;
	uint64_t saved = frame + layout->offsets.frame.saved_stack;

	return !memory_u64(&walk->memory, frame + layout->offsets.frame.generator) ||
	       (layout->minor == 9 ? !memory_u64(&walk->memory, saved)
				   : memory_i32(&walk->memory, saved) < 0);
}

static bool add_frame(struct runtime_walk *walk, uint64_t frame, bool is_innermost)
{
	const struct python_layout *layout = walk->layout;
	uint64_t code = memory_u64(&walk->memory, frame + layout->offsets.frame.code);
	int32_t instruction = memory_i32(&walk->memory, frame + layout->offsets.frame.instruction);

	if (instruction < -2 || instruction > MAX_INSTRUCTION)
		return false;
	buffer_append(&walk->scratch[PYTHON_SCRATCH_FRAMES],
		      &(struct python_frame){ code,
					      .offset = layout->minor == 9 ? instruction : 2 * instruction,
					      .ends_segment = is_innermost || has_loop(walk, frame) },
		      sizeof(struct python_frame));
	return true;
}

/* A frame without a loop joins the segment of its caller. */
static size_t count_segments(const struct python_frame *frames, size_t count)
{
	size_t segments = 0;

	for (size_t i = 0; i < count; i++)
		segments += frames[i].ends_segment;
	return segments;
}

/*
 * Returns the cframe at which it stopped, or 0 if the chain is broken. The last one is part of the state, and
 * its link is never initialized.
 */
static uint64_t read_cframes(struct runtime_walk *walk, uint64_t state, struct buffer *loops)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	uint64_t cframe = memory_u64(&walk->memory, state + offsets->state.cframe);

	loops->size = 0;
	for (uint64_t below = walk->stack_pointer; !python_is_in_state(state, cframe);
	     cframe = memory_u64(&walk->memory, cframe + offsets->cframe.previous)) {
		if (cframe < below || walk->memory.failed)
			return 0;
		if (loops->size && cframe - walk->stack_pointer > MAX_STACK_COPY)
			break;
		buffer_append(loops, &cframe, sizeof(cframe));
		below = cframe + 1;
	}
	return loops->failed ? 0 : cframe;
}

/*
 * Pairs frames and cframes from the inside. The loop links its cframe before its frame, and unlinks it before
 * too; the two counts show that. A greenlet has one more cframe, at the outer end.
 */
static bool set_anchors(struct runtime_walk *walk, uint64_t state, size_t first)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	struct buffer *loops = &walk->scratch[PYTHON_SCRATCH_EXTRA];
	uint64_t end = read_cframes(walk, state, loops);
	uint64_t innermost = memory_u64(&walk->memory, state + offsets->state.frame);
	bool is_executing = memory_u8(&walk->memory, innermost + offsets->frame.state) == STATE_EXECUTING;
	size_t count, next = 0, loop_count = loops->size / sizeof(uint64_t);
	struct python_frame *frames = python_frames(walk, &count);
	size_t segments = count_segments(frames + first, count - first);

	if (!end || (!python_is_in_state(state, end) && (!is_executing || python_is_in_prologue(walk))))
		return end;
	if (loop_count > segments && python_is_in_prologue(walk))
		next++;
	else if (loop_count < segments && !is_executing)
		frames[first++].anchor = walk->stack_pointer;
	for (size_t i = first; i < count && next < loop_count; i++) {
		frames[i].anchor = load_u64(loops->bytes + next * sizeof(uint64_t), false);
		next += frames[i].ends_segment;
	}
	return true;
}

/* A generator that passes on an exception is linked in before it has a caller; in 3.9 it gets none. */
bool python_read_frame_objects(struct runtime_walk *walk, uint64_t state)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	uint64_t innermost = memory_u64(&walk->memory, state + offsets->state.frame);
	struct python_cycle_check cycle = { 0 };
	size_t first;

	python_frames(walk, &first);
	for (uint64_t frame = innermost, caller; frame && python_has_room(walk); frame = caller) {
		caller = memory_u64(&walk->memory, frame + offsets->frame.previous);
		if (python_is_cycle(&cycle, frame) || (!caller && !has_loop(walk, frame)) ||
		    !add_frame(walk, frame, frame == innermost))
			return false;
	}
	return !innermost || !offsets->state.cframe || set_anchors(walk, state, first);
}
