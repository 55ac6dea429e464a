/* The registers of a thread that is stopped under ptrace. */
#pragma once

#include <sys/types.h>

#include "unwind/frame_state.h"

/* Set `tid`, and zero the rest. */
struct stopped_thread {
	pid_t tid;
	bool has_vectors;
	uint64_t registers[72]; /* the kernel's floating-point state */
};

/*
 * Returns whether the thread has exactly the registers of a sample. It has then run no instruction since,
 * for it would have had to pass the same breakpoint and be stopped there.
 */
bool stopped_thread_is_at(const struct stopped_thread *thread, const struct frame_state *sampled);

/* Suits struct capture_source. */
bool stopped_thread_vector(void *thread, uint32_t number, uint64_t *value);
