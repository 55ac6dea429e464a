/*
 * The frames of CPython 3.11 and later, where one call of the loop runs many.
 *
 *	3.11   each call has a cframe on the C stack, which points to its innermost frame
 *	3.12   likewise, and its frames end in an entry frame, which is on the C stack too
 *	later  only the entry frame
 *
 * A call links itself in with several stores, and between them the chain leads to whatever the C stack held
 * before. So all that is redundant is checked, and a chain that does not end as it should fails the walk.
 */
#include "runtime/python/frames.h"
#include "runtime/python/layout.h"

enum {
	REFERENCE_TAGS = 3, /* the low bits of a _PyStackRef */
	TLBC_ENTRIES = 8 /* of _PyCodeArray */
};

struct chain {
	struct runtime_walk *walk;
	struct runtime_memory *memory;
	const struct python_layout *layout;
	const struct python_offsets *offsets;
	uint64_t frame; /* the next to be read */
	uint64_t anchor; /* the last one; they rise */
	size_t placed; /* the number of frames that have their anchor */
	uint64_t chunk, chunk_size, top; /* of the data stack; `top` falls with each frame in that chunk */
	bool is_compiled; /* the innermost frame runs the JIT's code */
	bool is_starting; /* the innermost frame has not begun to run */
	struct python_cycle_check cycle;
};

static bool end_segment(struct chain *chain, uint64_t anchor)
{
	size_t count;
	struct python_frame *frames = python_frames(chain->walk, &count);

	if (anchor && anchor < chain->anchor)
		return false;
	chain->anchor = anchor ?: chain->anchor;
	for (; chain->placed < count; chain->placed++) {
		frames[chain->placed].anchor = anchor;
		frames[chain->placed].ends_segment = chain->placed == count - 1;
	}
	return true;
}

/* A frame above the top of the data stack, or above its callee, has returned. */
static bool is_live(struct chain *chain, uint8_t owner)
{
	if (owner != PYTHON_OWNER_THREAD || chain->frame - chain->chunk >= chain->chunk_size)
		return owner <= PYTHON_OWNER_GENERATOR;
	if (chain->frame >= chain->top)
		return false;
	chain->top = chain->frame;
	return true;
}

/* In a free-threaded build, a thread may run a copy of the bytecode that is its own. */
static int64_t instruction_offset(const struct chain *chain, uint64_t code)
{
	const struct python_offsets *offsets = chain->offsets;
	struct runtime_memory *memory = chain->memory;
	uint64_t start = code + offsets->code.code_adaptive;
	uint64_t copy = offsets->code.tlbc ? memory_u32(memory, chain->frame + offsets->frame.tlbc_index) : 0;

	if (copy)
		start = memory_u64(memory,
				   memory_u64(memory, code + offsets->code.tlbc) + TLBC_ENTRIES + 8 * copy);
	return (int64_t)(memory_u64(memory, chain->frame + offsets->frame.instruction) - start);
}

static bool add_frame(struct chain *chain, uint8_t owner)
{
	uint64_t code = memory_u64(chain->memory, chain->frame + chain->offsets->frame.code) &
			~(uint64_t)REFERENCE_TAGS;
	int64_t offset = instruction_offset(chain, code);
	struct python_frame frame = { code, .offset = (int32_t)offset,
				      .may_be_incomplete = owner != PYTHON_OWNER_GENERATOR };

	if (!is_live(chain, owner) || offset < -2 || offset > INT32_MAX / 2 || offset % 2)
		return false;
	frame.is_compiled = chain->cycle.steps == 1 && chain->is_compiled;
	chain->is_starting |= chain->cycle.steps == 1 && offset <= 0;
	buffer_append(&chain->walk->scratch[PYTHON_SCRATCH_FRAMES], &frame, sizeof(frame));
	return true;
}

/* Reads a frame and moves on to its caller. `is_entry` says whether a call of the loop began with it. */
static bool step(struct chain *chain, bool *is_entry)
{
	const struct python_offsets *offsets = chain->offsets;
	uint8_t owner = memory_u8(chain->memory, chain->frame + offsets->frame.owner);
	bool is_shim = !offsets->frame.is_entry && owner == PYTHON_OWNER_ENTRY;

	if (chain->memory->failed || python_is_cycle(&chain->cycle, chain->frame) ||
	    (!is_shim && !add_frame(chain, owner)))
		return false;
	*is_entry = offsets->frame.is_entry ? memory_u8(chain->memory, chain->frame + offsets->frame.is_entry)
					    : is_shim;
	chain->frame = memory_u64(chain->memory, chain->frame + offsets->frame.previous);
	return true;
}

/* The last cframe is part of the state, and has frames only while C code throws into a generator. */
static bool follow_cframes(struct chain *chain, uint64_t state, uint64_t cframe)
{
	const struct python_offsets *offsets = chain->offsets;
	struct runtime_memory *memory = chain->memory;

	chain->frame = memory_u64(memory, cframe + offsets->cframe.current_frame);
	while (cframe && python_has_room(chain->walk)) {
		uint64_t outer = memory_u64(memory, cframe + offsets->cframe.previous);
		uint64_t end = outer ? memory_u64(memory, outer + offsets->cframe.current_frame) : 0;
		bool is_entry = true;

		if (!outer && !python_is_in_state(state, cframe))
			return false;
		while (chain->frame != end && python_has_room(chain->walk))
			if (!step(chain, &is_entry))
				return false;
		if (memory->failed || (chain->frame == end && outer && !is_entry) ||
		    !end_segment(chain, outer ? cframe : 0))
			return false;
		cframe = outer;
	}
	return true;
}

/* Since 3.15 the last frame is part of the state, and looks like an entry frame. */
static bool follow_entry_frames(struct chain *chain, uint64_t state)
{
	bool is_entry = true;

	chain->frame = memory_u64(chain->memory, state + chain->offsets->state.frame);
	while (chain->frame && python_has_room(chain->walk)) {
		uint64_t frame = chain->frame;

		if (!step(chain, &is_entry))
			return false;
		if (is_entry && !end_segment(chain, python_is_in_state(state, frame) ? 0 : frame))
			return false;
	}
	return (is_entry || chain->frame) && end_segment(chain, 0);
}

/*
 * While a frame or a call links itself in, a stale pointer can end the chain early in a way that looks right.
 * The frames that it missed are then left over in the data stack. At other times that is no fault: C code
 * pushes a frame before it calls the loop.
 */
static bool is_whole(const struct chain *chain)
{
	return !(chain->is_starting || python_is_in_prologue(chain->walk)) || !python_has_room(chain->walk) ||
	       chain->top <= chain->chunk + PYTHON_CHUNK_DATA + 8;
}

bool python_read_interpreter_frames(struct runtime_walk *walk, uint64_t state)
{
	const struct python_layout *layout = walk->layout;
	const struct python_offsets *offsets = &layout->offsets;
	struct runtime_memory *memory = &walk->memory;
	struct chain start = { walk, memory, layout, offsets, .anchor = walk->stack_pointer };

	python_frames(walk, &start.placed);
	start.chunk = memory_u64(memory, state + offsets->state.datastack_chunk);
	start.chunk_size = start.chunk ? memory_u64(memory, start.chunk + PYTHON_CHUNK_SIZE) : 0;
	start.top = memory_u64(memory, state + offsets->state.datastack_top);
	start.is_compiled = offsets->state.current_executor &&
			    memory_u64(memory, state + offsets->state.current_executor);

	struct chain chain = start;

	if (!offsets->state.cframe)
		return follow_entry_frames(&chain, state) && is_whole(&chain);

	uint64_t cframe = memory_u64(memory, state + offsets->state.cframe);
	uint64_t outer = memory_u64(memory, cframe + offsets->cframe.previous);

	if (memory->failed)
		return false;
	if (follow_cframes(&chain, state, cframe))
		return is_whole(&chain);
	if (!outer || !python_is_in_prologue(walk) || !walk_is_in_register(walk, outer))
		return false;

	/* The call has linked its cframe, but not yet its frame. The register shows that `outer` is not
	 * stale. */
	memory->failed = false;
	walk->scratch[PYTHON_SCRATCH_FRAMES].size = start.placed * sizeof(struct python_frame);
	return follow_cframes(&start, state, outer) && is_whole(&start);
}
