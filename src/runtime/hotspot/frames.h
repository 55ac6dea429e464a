/*
 * A walk of a Java thread has two parts. While the thread stands still, its frames are only listed. Then the
 * list is turned into methods and code, which may take long the first time.
 */
#pragma once

#include "runtime/hotspot/method.h"
#include "runtime/hotspot/trace.h"

enum listed_kind {
	LISTED_INTERPRETED,
	LISTED_CODE,
	LISTED_END /* of a segment */
};

struct listed_frame {
	enum listed_kind kind;
	bool is_return;
	uint64_t
		address; /* the index of the bytecode; the address in the code; the segment's stack pointer */
	union {
		struct method_header method;
		struct code_blob blob;
		struct native_caller caller;
	};
};

struct java_thread {
	uint64_t address; /* of its JavaThread; 0 if it has none */
	uint64_t stack_end;
};

struct java_walk {
	struct runtime_walk *walk;
	const struct hotspot_layout *layout;
	struct runtime_memory *memory;
	struct java_thread thread;
	/* Of the sampled frame; or, below a signal handler, of the interrupted one. */
	struct frame_place top;
	const struct frame_state *registers;
	struct buffer *frames; /* of struct listed_frame */
	uint64_t segment_start; /* the stack pointer of the segment that is being listed */
	bool is_at_root;
};

/* How a frame was left for the one before it in the list. */
enum frame_stop {
	STOP_CALL, /* in a call of a method, or at an anchor: the frame has its usual size */
	STOP_LEAF_CALL /* in a call of a stub or of native code, for which it may have pushed registers */
};

/* Slots of an interpreted frame, from its frame pointer. */
enum {
	SLOT_RETURN = WORD,
	SLOT_SENDER_SP = -WORD,
	SLOT_METHOD = -3 * WORD,
	LINK_SIZE = 2 * WORD /* the saved frame pointer and the return address */
};

bool hotspot_walk(struct runtime_walk *walk);

/* The rest returns false if the frames make no sense. */

/* thread.c */
struct java_thread java_thread_find(struct runtime_walk *walk);
/* The last Java frame of a thread that has left Java code. Its `sp` is 0 if there is none. */
struct frame_place anchor_read(const struct java_walk *java, uint64_t anchor);

/* frames.c */
bool frames_are_full(const struct java_walk *java);
void frames_add_code(struct java_walk *java, const struct code_blob *blob, uint64_t address, bool is_return);
/* `bytecode` is its address, or 0 for the first. */
bool frames_add_method(struct java_walk *java, uint64_t method, uint64_t bytecode);
bool frames_add_interpreted(struct java_walk *java, uint64_t frame_pointer);
/* Adds the compiled frame at a return address, which may have been replaced to deoptimize the frame. */
bool frames_add_caller(struct java_walk *java, const struct code_blob *blob, struct frame_place *place);
struct frame_place frames_caller_at_link(const struct java_walk *java, uint64_t link);
void frames_end_segment(struct java_walk *java, struct frame_place caller);
/* Lists the frame at a return address, and all beyond it. */
bool frames_follow(struct java_walk *java, struct frame_place place, enum frame_stop stop);
/* Finds the caller of a stub or a compiled method. `registers` are NULL at a return address. */
bool frames_trace(struct java_walk *java, const struct code_blob *blob, struct frame_place place,
		  const struct frame_state *registers, struct frame_place *caller);

/* innermost.c: lists all frames. */
bool innermost_follow(struct java_walk *java);

/* interpreter.c. The first lists the sampled frame, unless that is gone. */
bool interpreter_add_sampled(struct java_walk *java, struct frame_place *caller);
/* Whether the code at `pc` has removed its frame, for a return or an exception; and where it then goes. */
bool interpreter_has_left_frame(const struct java_walk *java, uint64_t pc);
bool interpreter_finish_exit(struct java_walk *java, struct frame_place place,
			     const struct frame_state *registers, struct frame_place *caller);

/*
 * continuation.c. `place` is at the return barrier of a virtual thread, or in its stubs. It is moved to the
 * carrier's innermost frame, after the frames that are in the heap are listed, if `with_frozen`.
 */
bool continuation_leave(struct java_walk *java, struct frame_place *place, bool with_frozen);
