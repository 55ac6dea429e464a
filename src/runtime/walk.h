/*
 * One walk of one thread's frames, from the innermost outwards.
 *
 * The thread is meant to stand still, and loses all the time that the walk takes. But it may run on, and its
 * siblings do. The recorder finds out later whether the thread ran, and then drops the frames. Facts stay, so
 * a fact must be right whenever its key matches: the key has to change with what the fact was read from, as
 * when code is freed and its address reused.
 *
 * Frames come in segments, and each segment says where it stands among the native frames:
 *
 *	an interpreter in C      frames, then walk_end_at_anchor() for each call of its loop
 *	generated machine code   frames, then walk_end_at_caller() for each return to native code
 */
#pragma once

#include "runtime/instance.h"
#include "unwind/frame_state.h"

enum {
	WALK_MAX_FRAMES = 3800,
	WALK_MAX_TEXT = 4096, /* of a symbol or a file's name */
	WALK_MAX_CODE_SIZE = 2 << 20,
	WALK_RECENT_FACTS = 4096
};

struct runtime_frame {
	const struct runtime_function *function; /* NULL for machine code */
	const struct runtime_code *code; /* or NULL */
	uint64_t address;
	uint32_t line;
	bool is_return;
};

/* The state of a native frame to which generated code returns. */
struct native_caller {
	uint64_t return_address; /* 0 if it is not known */
	uint64_t stack_pointer, frame_pointer;
};

struct runtime_segment {
	uint32_t first, count; /* of the walk's frames */
	bool is_machine;
	uint64_t place; /* the anchor; or the stack pointer of its first machine frame */
	struct native_caller caller;
};

struct recent_fact {
	uint64_t instance;
	struct interned key;
	const void *value;
};

struct runtime_walk {
	const void *layout;
	enum arch arch;
	struct runtime_memory memory;
	struct runtime_thread *thread;
	/* The user registers. A thread that was found blocked has no frame pointer. */
	uint64_t program_counter, stack_pointer, frame_pointer;
	struct frame_state registers; /* all that are known, by DWARF number; it has no stack */
	struct buffer scratch[4]; /* for the runtime; empty at the start of each walk */

	/* The runtime leaves the rest alone. */
	struct runtime_instance *instance;
	VECTOR(struct runtime_frame) frames;
	VECTOR(struct runtime_segment) segments;
	bool is_cut, lacks_memory;
	/* As for walk_read_file(). It is NULL where there is only memory, as in a saved image. */
	bool (*read_file)(int32_t tid, const char *path, size_t max_size, struct buffer *out);
	clockid_t clock;
	uint64_t released; /* or 0 */
	struct recent_fact recent[WALK_RECENT_FACTS];
};

/* Returns NULL without memory. One thread at a time uses the result, for any number of walks. */
MUST_USE struct runtime_walk *walk_create(enum arch arch, clockid_t clock);

/* Accepts NULL. */
void walk_destroy(struct runtime_walk *walk);

/* Sets the registers, and drops the frames of earlier walks. */
void walk_begin(struct runtime_walk *walk, const struct frame_state *registers);

/* Adds the thread's frames in one runtime. Returns false if they cannot be established. */
MUST_USE bool walk_run(struct runtime_walk *walk, struct runtime_instance *instance,
		       struct runtime_thread *thread, struct remote_memory memory);

/* The rest is for runtimes. */

enum {
	WALK_LINK_REGISTER = 30 /* of aarch64 */
};

/* A register of the sampled thread by its DWARF number, or 0 if it is not known. */
static inline uint64_t walk_register(const struct runtime_walk *walk, unsigned number)
{
	uint64_t value = 0;

	frame_state_register(&walk->registers, number, &value);
	return value;
}

bool walk_is_in_register(const struct runtime_walk *walk, uint64_t value);

/* A return address without the signature of aarch64's pointer authentication. */
static inline uint64_t walk_code_address(const struct runtime_walk *walk, uint64_t word)
{
	return walk->arch == ARCH_AARCH64 ? word & ((1ULL << 48) - 1) : word;
}

/*
 * These two return false if the walk is full. The runtime then ends the segment, and returns true: the stack
 * counts as too deep. `function` may be NULL from a failed walk_function(), which fails the walk. `line` is 0
 * if it is not known.
 */
bool walk_add_function(struct runtime_walk *walk, const struct runtime_function *function, uint32_t line);

/* `code` is NULL for an address in a binary. `is_return` is false where the thread was interrupted. */
bool walk_add_code(struct runtime_walk *walk, uint64_t address, const struct runtime_code *code,
		   bool is_return);

/*
 * The frames since the last segment run in one call of the interpreter's loop. `anchor` is an address within
 * that call's native frame. With 0, the segment goes to the next native function that has ROLE_LOOP.
 */
void walk_end_at_anchor(struct runtime_walk *walk, uint64_t anchor);

/*
 * The frames since the last segment replace the native ones from `stack_pointer` up to `caller`, where
 * unwinding goes on. A `stack_pointer` of 0 says that the first of them is the sampled frame itself.
 */
void walk_end_at_caller(struct runtime_walk *walk, uint64_t stack_pointer, struct native_caller caller);

/*
 * Says that all is read for which the thread had to stand still. What follows, such as decoding large code
 * that cannot change unnoticed, may take as long as it needs.
 */
void walk_release_thread(struct runtime_walk *walk);

/*
 * Appends a regular file of at most `max_size` bytes, by the absolute path that the process would use. This
 * releases the thread. A failure does not fail the walk.
 */
MUST_USE bool walk_read_file(struct runtime_walk *walk, const char *path, size_t max_size,
			     struct buffer *out);

/*
 * Returns memory that starts zeroed, and that each walk of this thread may change; or NULL without memory. A
 * runtime always asks for the same size. Like the hints, it may be that of an earlier thread.
 */
void *walk_thread_cache(struct runtime_walk *walk, size_t size);

/* Returns the value that some walk of this instance kept for the key, or NULL. Keys have no padding. */
const void *walk_recall(struct runtime_walk *walk, const void *key, size_t key_size);

/*
 * These return copies that last as long as the instance and are aligned to 8, or NULL without memory. If
 * another walk has kept a value for the key meanwhile, the first returns that one.
 */
const void *walk_remember(struct runtime_walk *walk, const void *key, size_t key_size, const void *value,
			  size_t value_size);
const void *walk_keep(struct runtime_walk *walk, const void *bytes, size_t size);
const char *walk_keep_text(struct runtime_walk *walk, const char *text);

/* For a fact that is a pointer to what is kept already. A NULL one is not remembered. */
const void *walk_recall_pointer(struct runtime_walk *walk, const void *key, size_t key_size);
const void *walk_remember_pointer(struct runtime_walk *walk, const void *key, size_t key_size,
				  const void *pointer);

/* Like walk_keep(), with the texts. NULL too for a text longer than WALK_MAX_TEXT. */
const struct runtime_function *walk_function(struct runtime_walk *walk, struct runtime_function function);

/* Returns the function that is kept for the key, which is walk_function()'s copy the first time. */
const struct runtime_function *walk_intern_function(struct runtime_walk *walk, const void *key,
						    size_t key_size, struct runtime_function function);

/* Like walk_keep(), with all that `code` points to. Its `bytes` are sonde's own copy, and must be set. */
const struct runtime_code *walk_keep_code(struct runtime_walk *walk, const struct sonde_jit_code *code);
