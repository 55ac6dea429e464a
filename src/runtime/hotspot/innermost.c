/*
 * Finds a thread's innermost Java frame. The thread is in generated code; or it has left that with an anchor;
 * or it is in a leaf call, which the JVM makes without one, for example to read the clock; or it
 * handles a signal.
 */
#include "runtime/hotspot/frames.h"

enum {
	STATE_IN_VM = 6,
	STATE_IN_JAVA = 8
};

enum {
	MAX_LEAF_FRAMES = 64,
	MAX_TRACED_FRAMES = 3,
	MAX_LEAF_SIZE = 4096,
	MAX_LEAF_SCAN = 64 * WORD,
	MAX_HANDLER_SIZE = 8192, /* of all frames of a signal handler */
	MAX_CONTEXT_SIZE = 16384, /* with the vector registers */
	MAX_WRAPPER_DISTANCE = 1024,
	MAX_ANCHOR_DISTANCE = 4 * WORD /* from the return address of its call */
};

/* The frames of a guess stay only if they lead all the way to the thread's first. */
static bool keep_if(struct java_walk *java, size_t listed, bool is_whole)
{
	if (!is_whole) {
		java->frames->size = listed;
		java->is_at_root = java->memory->failed = false;
	}
	return is_whole;
}

static bool try_leaf_caller(struct java_walk *java, struct frame_place place)
{
	size_t listed = java->frames->size;

	java->segment_start = place.sp;
	return keep_if(java, listed,
		       hotspot_is_generated(java->layout, place.pc) &&
			       trace_follows_native_call(java->walk, place.pc) &&
			       frames_follow(java, place, STOP_LEAF_CALL));
}

static bool is_on_stack(const struct java_walk *java, uint64_t address, uint64_t lowest)
{
	return address >= lowest && address < java->thread.stack_end && !(address % WORD);
}

/* The call stub's frame points to a JavaCallWrapper, which starts with the thread. */
static bool is_entry_frame(const struct java_walk *java, uint64_t link)
{
	uint64_t wrapper = memory_u64(java->memory, link + java->layout->wrapper_slot);

	return is_on_stack(java, wrapper, link) && memory_u64(java->memory, wrapper) == java->thread.address;
}

/* A call may lead to a jump at the end of the calling method, which is then not a frame of its own. */
static bool is_in_own_stub(const struct java_walk *java, const struct code_blob *blob,
			   struct frame_place caller)
{
	return blob->method && caller.pc > blob->start && caller.pc < blob->end &&
	       java->top.pc - blob->address >=
		       memory_u32(java->memory, blob->address + java->layout->vm.nmethod.stubs);
}

/* Native code calls stubs too: the call stub, and those that copy arrays or read fields for JNI. */
static bool follows_indirect_call(const struct java_walk *java, uint64_t address)
{
	uint8_t code[7];

	if (java->walk->arch == ARCH_AARCH64)
		return trace_follows_native_call(java->walk, address);
	memory_read(java->memory, address - sizeof(code), code, sizeof(code));
	for (size_t at = 0; at + 1 < sizeof(code); at++)
		if (code[at] == 0xff && (code[at + 1] & 0x38) == 0x10)
			return true;
	return false;
}

/* Lists all frames; or only a stub's, with `caller` left at the native code that called it. */
static bool follow_generated(struct java_walk *java, struct frame_place *caller)
{
	struct runtime_walk *walk = java->walk;
	struct frame_place place = java->top;
	struct code_blob blob;

	if (hotspot_is_interpreter(java->layout, place.pc))
		return interpreter_add_sampled(java, caller) && frames_follow(java, *caller, STOP_CALL);
	if (!code_blob_find(walk, place.pc, &blob))
		return false;
	if (!frames_trace(java, &blob, place, java->registers, caller))
		return false;
	if (!is_in_own_stub(java, &blob, *caller))
		frames_add_code(java, &blob, place.pc, false);
	if (hotspot_is_generated(java->layout, caller->pc))
		return frames_follow(java, *caller, blob.method ? STOP_CALL : STOP_LEAF_CALL);
	if (blob.method || blob.frame_size || !is_on_stack(java, caller->sp, place.sp) ||
	    !follows_indirect_call(java, caller->pc))
		return false;
	frames_end_segment(java, *caller);
	return true;
}

/* On x86-64 a handler returns to a trampoline, with the interrupted registers above that address. */
static bool is_signal_return(const struct java_walk *java, uint64_t address)
{
	static const char code[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15, %rax; syscall */

	return java->walk->arch == ARCH_X86_64 &&
	       hotspot_text_starts(java->memory, address, code, sizeof(code) - 1);
}

static bool follow_interrupted(struct java_walk *java, uint64_t context)
{
	const struct frame_convention *convention = frame_convention(java->walk->arch);
	struct frame_state registers = { 0 };
	struct frame_place caller;

	for (unsigned number = 0; number <= convention->program_counter; number++)
		frame_state_set(
			&registers, number,
			memory_u64(java->memory, context + convention->signal_registers +
							 (uint64_t)convention->signal_slot[number] * WORD));

	struct java_walk below = *java;

	below.registers = &registers;
	below.top = (struct frame_place){ registers.registers[convention->program_counter],
					  registers.registers[convention->stack_pointer],
					  registers.registers[convention->frame_pointer] };
	below.segment_start = below.top.sp;
	return hotspot_is_generated(java->layout, below.top.pc) && follow_generated(&below, &caller) &&
	       below.is_at_root;
}

/* Follows a native function to its return. */
static bool trace_native(struct java_walk *java, struct frame_place place,
			 const struct frame_state *registers, struct frame_place *caller)
{
	const struct code_blob around = { .start = place.pc - MAX_LEAF_SIZE,
					  .end = place.pc + MAX_LEAF_SIZE };
	bool returns = trace_to_caller(java->walk, &around, place, registers, false, caller);

	java->memory->failed = false;
	return returns;
}

/*
 * The JVM's own code keeps frame pointers, but a function without one may leave that of a Java frame. On
 * aarch64, the link lies at the bottom of a native frame, and so does not say where the caller's starts.
 */
static bool follow_links(struct java_walk *java, struct frame_place native)
{
	size_t listed = java->frames->size;

	for (int left = MAX_LEAF_FRAMES; left && is_on_stack(java, native.fp, native.sp); left--) {
		struct frame_place callee = { native.pc, native.fp, native.fp }, traced;

		native = frames_caller_at_link(java, callee.fp);
		if (!hotspot_is_generated(java->layout, native.pc)) {
			if (is_entry_frame(java, callee.fp))
				break;
			if (is_signal_return(java, native.pc))
				return keep_if(java, listed, follow_interrupted(java, native.sp));
		} else if (java->walk->arch == ARCH_X86_64 ||
			   hotspot_is_interpreter(java->layout, native.pc)) {
			return try_leaf_caller(java, native);
		} else {
			return trace_native(java, callee, NULL, &traced) && traced.pc == native.pc &&
			       try_leaf_caller(java, traced);
		}
	}
	return false;
}

/* The frame pointer was either saved beside the return address, or left alone. */
static bool scan_stack(struct java_walk *java, struct frame_place native)
{
	for (uint64_t slot = native.sp; slot < min_u64(native.sp + MAX_LEAF_SCAN, java->thread.stack_end);
	     slot += WORD) {
		struct frame_place place = { memory_u64(java->memory, slot), slot + WORD, native.fp };
		uint64_t saved = slot > native.sp ? memory_u64(java->memory, slot - WORD) : 0;

		if (is_on_stack(java, saved, place.sp) &&
		    !(is_on_stack(java, place.fp, place.sp) && place.fp < saved))
			place.fp = saved;
		if (try_leaf_caller(java, place))
			return true;
	}
	return false;
}

/* The thread is in the trampoline, or in a handler that has not yet made its frame or has removed it. */
static bool follow_handler_edge(struct java_walk *java, struct frame_place native)
{
	uint64_t context = 0;

	for (uint64_t pushed = 0; pushed <= WORD && !context; pushed += WORD)
		if (is_signal_return(java, memory_u64(java->memory, native.sp + pushed)))
			context = native.sp + pushed + WORD;
	/* Its instructions start at 0 and 7, and the system call ends at 9. */
	if (is_signal_return(java, native.pc) || is_signal_return(java, native.pc - 7) ||
	    is_signal_return(java, native.pc - 9))
		context = native.sp;

	size_t listed = java->frames->size;

	return context && keep_if(java, listed, follow_interrupted(java, context));
}

/*
 * A handler has called code without frame pointers, such as printf(). Its context is the outermost, since
 * the handler's own frames may still hold those of earlier signals.
 */
static bool scan_for_context(struct java_walk *java, struct frame_place native)
{
	const struct frame_convention *convention = frame_convention(java->walk->arch);
	uint64_t counter = (uint64_t)convention->signal_slot[convention->program_counter] * WORD;
	uint64_t stack = (uint64_t)convention->signal_slot[convention->stack_pointer] * WORD;
	uint64_t end = min_u64(native.sp + MAX_HANDLER_SIZE,
			       java->thread.stack_end - convention->signal_registers - counter - WORD);
	size_t listed = java->frames->size;

	for (uint64_t context = end & -(uint64_t)WORD; context > native.sp && !java->memory->failed;
	     context -= WORD) {
		uint64_t registers = context + convention->signal_registers;

		if (hotspot_is_generated(java->layout, memory_u64(java->memory, registers + counter)) &&
		    memory_u64(java->memory, registers + stack) - context < MAX_CONTEXT_SIZE &&
		    is_signal_return(java, memory_u64(java->memory, context - WORD)))
			return keep_if(java, listed, follow_interrupted(java, context));
	}
	return keep_if(java, listed, false);
}

/* Whether the native frames' links lead to the call for which the anchor was made. */
static bool leads_to_anchor(const struct java_walk *java, struct frame_place native,
			    struct frame_place anchor)
{
	for (int left = MAX_LEAF_FRAMES; left && is_on_stack(java, native.fp, native.sp); left--) {
		native = frames_caller_at_link(java, native.fp);
		if (hotspot_is_generated(java->layout, native.pc))
			return anchor.sp - native.sp <= MAX_ANCHOR_DISTANCE;
	}
	return false;
}

/*
 * Just before and after the JVM calls Java code, the thread's anchor is only in that call's JavaCallWrapper.
 */
static bool follow_wrapper(struct java_walk *java, struct frame_place native)
{
	uint64_t end = min_u64(native.sp + MAX_WRAPPER_DISTANCE, java->thread.stack_end);
	size_t listed = java->frames->size;

	for (uint64_t wrapper = native.sp; wrapper < end && !java->memory->failed; wrapper += WORD) {
		if (memory_u64(java->memory, wrapper) != java->thread.address)
			continue;

		struct frame_place anchor = anchor_read(java, wrapper + java->layout->vm.anchor.in_wrapper);

		if (anchor.sp > wrapper && leads_to_anchor(java, native, anchor)) {
			java->segment_start = anchor.sp;
			return keep_if(java, listed, frames_follow(java, anchor, STOP_CALL));
		}
	}
	return keep_if(java, listed, false);
}

static bool follow_leaf_call(struct java_walk *java, struct frame_place native)
{
	struct frame_place caller = native;

	if (java->walk->arch == ARCH_X86_64)
		return follow_handler_edge(java, native) || follow_links(java, native) ||
		       follow_wrapper(java, native) || scan_stack(java, native) ||
		       scan_for_context(java, native);
	/* The innermost functions may have no link. */
	for (int depth = 0; depth < MAX_TRACED_FRAMES &&
			    trace_native(java, caller, depth ? NULL : &java->walk->registers, &caller);
	     depth++)
		if (hotspot_is_generated(java->layout, caller.pc))
			return try_leaf_caller(java, caller) || follow_links(java, native);
	return follow_links(java, native);
}

static bool follow_native(struct java_walk *java, struct frame_place native)
{
	struct frame_place anchor = anchor_read(java, java->thread.address + java->layout->vm.thread.anchor);

	if (anchor.sp) {
		java->segment_start = anchor.sp;
		return frames_follow(java, anchor, STOP_CALL);
	}

	uint32_t state = memory_u32(java->memory, java->thread.address + java->layout->vm.thread.state);

	/* A thread that is no JavaThread may end before these fields. */
	java->memory->failed = false;
	if (state == STATE_IN_VM)
		follow_wrapper(java, native);
	return state != STATE_IN_JAVA || follow_leaf_call(java, native);
}

bool innermost_follow(struct java_walk *java)
{
	struct frame_place native = java->top;

	if (!hotspot_is_generated(java->layout, native.pc))
		return follow_native(java, native);
	return follow_generated(java, &native) &&
	       (hotspot_is_generated(java->layout, native.pc) || follow_native(java, native));
}
