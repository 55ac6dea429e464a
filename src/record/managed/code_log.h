/*
 * Stores the generated code that walks saw, as if each process had announced it in a jitdump at the time of
 * the sample. The log knows what a reader will find at each address and time, and stores only what differs.
 *
 * Samples come in nearly rising time. So the log also keeps the code that was displaced last, against which
 * it holds a late sample.
 */
#pragma once

#include "format/jit_chunk.h"
#include "runtime/instance.h"

/* Zeroed, it is ready. */
struct code_log {
	VECTOR(struct logged_process) processes; /* by pid */
	uint64_t load_count;
	struct jit_codec codec;
};

/* Says that a sample of `time` has a frame in `code`, which is not needed afterwards. */
MUST_USE struct error *code_log_note(struct code_log *log, int32_t pid, uint64_t time,
				     const struct runtime_code *code);

/* Appends the chunks that must come before the samples that were noted. */
MUST_USE struct error *code_log_flush(struct code_log *log, struct buffer *out);

/* The process has exited or called exec. What was noted of it is still flushed. */
void code_log_forget(struct code_log *log, int32_t pid);

/* Leaves the log empty and ready, as for a new segment. */
void code_log_free(struct code_log *log);
