/* Where one build of CPython keeps what a walk reads. An offset of 0 marks a member that it lacks. */
#pragma once

#include "runtime/attach.h"

/* What is the same in every version, on x86-64 and on aarch64. */
enum {
	PYTHON_OLDEST_MINOR = 9,
	PYTHON_NEWEST_MINOR = 15,
	PYTHON_STATE_PREV = 0, /* of PyThreadState */
	PYTHON_STATE_NEXT = 8,
	PYTHON_STATE_INTERP = 16,
	PYTHON_MAX_STATE_SIZE = 512, /* of the part that is read */
	PYTHON_CHUNK_SIZE = 8, /* of _PyStackChunk */
	PYTHON_CHUNK_DATA = 24, /* a thread's first chunk leaves the first word unused */
	PYTHON_OWNER_THREAD = 0, /* enum _frameowner */
	PYTHON_OWNER_GENERATOR = 1,
	PYTHON_OWNER_ENTRY = 3,
	/*
	 * From the GIL's first condition variable, this covers the futexes of both variables and both
	 * mutexes, whether a mutex has 40 bytes or, as on aarch64, 48.
	 */
	PYTHON_GIL_FUTEXES_SIZE = 176
};

/* The members have the names of CPython's. */
struct python_offsets {
	struct {
		uint32_t interpreters_head;
		uint32_t gil; /* until 3.11: the lock itself */
	} runtime;
	struct {
		uint32_t next; /* 0 is a real offset here */
		uint32_t threads_head;
		uint32_t gil; /* since 3.12: a pointer */
	} interpreter;
	struct {
		uint32_t cond;
	} gil;
	struct {
		uint32_t frame; /* the innermost; 3.11 and 3.12 have it in the cframe */
		uint32_t cframe; /* 3.10 to 3.12 */
		uint32_t thread_id, id, gilstate_counter;
		uint32_t datastack_chunk, datastack_top;
		uint32_t current_executor; /* since 3.14 */
	} state;
	struct {
		uint32_t current_frame, previous; /* 0 is a real offset of the first in 3.12 */
	} cframe;
	/* PyFrameObject until 3.10, then _PyInterpreterFrame. 0 is a real offset of `code`. */
	struct {
		uint32_t previous, code;
		uint32_t instruction; /* f_lasti, prev_instr or instr_ptr */
		uint32_t localsplus;
		uint32_t generator, saved_stack; /* until 3.10: f_gen; f_stacktop or f_stackdepth */
		uint32_t state; /* 3.10 */
		uint32_t owner;
		uint32_t is_entry; /* 3.11 */
		uint32_t tlbc_index;
	} frame;
	struct {
		uint32_t filename;
		uint32_t name; /* co_qualname where there is one */
		uint32_t linetable, firstlineno, firsttraceable, code_adaptive, tlbc;
	} code;
	struct {
		uint32_t type, size; /* ob_type and ob_size */
	} object;
	struct {
		uint32_t sval;
	} bytes;
	struct {
		uint32_t length, state;
		uint32_t kind_bit; /* in `state`: the three bits of `kind`, then `compact` and `ascii` */
		uint32_t ascii_size, compact_size; /* of PyASCIIObject and PyCompactUnicodeObject */
	} unicode;
};

struct python_layout {
	uint64_t runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	uint64_t loop; /* and of _PyEval_EvalFrameDefault */
	uint32_t minor;
	bool is_free_threaded;
	struct python_offsets offsets;
};

/* Sets `offsets`, for which the rest of the layout must be set. Returns false if they make no sense. */
bool python_find_offsets(struct runtime_memory *memory, struct python_layout *layout);

enum attach_result python_attach(struct runtime_attachment *attachment);

/* Returns the name of something in which the process differs from the layout, or NULL. */
const char *python_find_mismatch(struct runtime_attachment *attachment, const struct python_layout *layout);
