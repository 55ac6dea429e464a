#include "runtime/python/walk.h"

#include <linux/futex.h>

#include "runtime/libc_thread.h"
#include "runtime/python/code.h"
#include "runtime/python/frames.h"
#include "runtime/python/layout.h"
#include "runtime/python/states.h"

static uint64_t gil_of(struct runtime_walk *walk, uint64_t state)
{
	const struct python_layout *layout = walk->layout;

	if (layout->offsets.runtime.gil)
		return layout->runtime + layout->offsets.runtime.gil;
	return memory_u64(&walk->memory, memory_u64(&walk->memory, state + PYTHON_STATE_INTERP) +
						 layout->offsets.interpreter.gil);
}

/* The first two arguments of futex() are in the same registers as those of a function, and stay there. */
static bool waits_for_gil(struct runtime_walk *walk, const struct python_states *states)
{
	const struct python_layout *layout = walk->layout;
	const uint8_t *arguments = frame_convention(walk->arch)->arguments;
	uint64_t futex, operation;

	if (frame_state_register(&walk->registers, arguments[0], &futex) ||
	    frame_state_register(&walk->registers, arguments[1], &operation))
		return false;
	operation = (uint32_t)operation & ~(uint32_t)FUTEX_CLOCK_REALTIME;
	if (operation != FUTEX_WAIT_PRIVATE && operation != FUTEX_WAIT_BITSET_PRIVATE)
		return false;
	for (size_t i = 0; i < states->count; i++)
		if (futex - (gil_of(walk, states->addresses[i]) + layout->offsets.gil.cond) <
		    PYTHON_GIL_FUTEXES_SIZE)
			return true;
	return false;
}

/* Interpreters call each other, so a further state's frames go among the others by their anchors. */
static void merge_frames(struct runtime_walk *walk, size_t first)
{
	size_t count;
	struct python_frame *frames = python_frames(walk, &count);

	for (size_t i = first, at = 0; first && i < count && frames[i].anchor; i++, at++) {
		struct python_frame frame = frames[i];

		while (at < i && frames[at].anchor <= frame.anchor)
			at++;
		memmove(frames + at + 1, frames + at, (i - at) * sizeof(frame));
		frames[at] = frame;
	}
}

static bool read_frames(struct runtime_walk *walk, const struct python_states *states)
{
	const struct python_layout *layout = walk->layout;

	for (size_t i = 0, first; i < states->count; i++) {
		python_frames(walk, &first);
		if (!(layout->minor < 11 ? python_read_frame_objects
					 : python_read_interpreter_frames)(walk, states->addresses[i]))
			return false;
		merge_frames(walk, first);
	}
	return !walk->memory.failed;
}

bool python_walk(struct runtime_walk *walk)
{
	static const struct runtime_function gil_wait = { "[GIL wait]", .is_label = true,
							  .is_gil_wait = true };
	struct python_states states;

	if (libc_thread_is_outdated(walk) || !python_find_states(walk, &states) ||
	    !read_frames(walk, &states))
		return false;
	if (waits_for_gil(walk, &states))
		walk_add_function(walk, walk_intern_function(walk, "GIL", 3, gil_wait), 0);
	return python_add_frames(walk);
}
