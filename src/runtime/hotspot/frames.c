/*
 * Goes from each Java frame to its caller. An interpreted frame has a frame pointer, and a compiled one a
 * fixed size. Native code enters Java through the call stub or an upcall stub, whose frame has the anchor of
 * the Java frames beyond that native code.
 */
#include "runtime/hotspot/frames.h"

static void add(struct java_walk *java, const struct listed_frame *frame)
{
	buffer_append(java->frames, frame, sizeof(*frame));
}

/* Ends of segments are in the list too, and the frame after the last tells the walk that it is full. */
bool frames_are_full(const struct java_walk *java)
{
	return java->frames->failed ||
	       java->frames->size / sizeof(struct listed_frame) > 2ULL * WALK_MAX_FRAMES;
}

void frames_add_code(struct java_walk *java, const struct code_blob *blob, uint64_t address, bool is_return)
{
	add(java, &(struct listed_frame){ LISTED_CODE, is_return, address, .blob = *blob });
}

/* While it collects, JDK 8 keeps the index of the bytecode in place of its address. */
bool frames_add_method(struct java_walk *java, uint64_t method, uint64_t bytecode)
{
	struct listed_frame frame = { LISTED_INTERPRETED };

	if (!method_read_header(java->walk, method, &frame.method))
		return false;
	frame.address = bytecode < frame.method.bytecodes ? bytecode : bytecode - frame.method.bytecodes;
	add(java, &frame);
	return !frame.address || frame.address < frame.method.bytecode_size;
}

bool frames_add_interpreted(struct java_walk *java, uint64_t frame_pointer)
{
	return frames_add_method(java, memory_u64(java->memory, frame_pointer + SLOT_METHOD),
				 memory_u64(java->memory, frame_pointer + java->layout->bytecode_slot));
}

bool frames_add_caller(struct java_walk *java, const struct code_blob *blob, struct frame_place *place)
{
	if (place->pc == blob->deopt_handlers[0] || place->pc == blob->deopt_handlers[1])
		place->pc = memory_u64(java->memory, place->sp + blob->original_pc_slot);
	frames_add_code(java, blob, place->pc, true);
	return place->pc > blob->start && place->pc <= blob->end;
}

void frames_end_segment(struct java_walk *java, struct frame_place caller)
{
	add(java, &(struct listed_frame){ LISTED_END, .address = java->segment_start,
					  .caller = { caller.pc, caller.sp, caller.fp } });
}

struct frame_place frames_caller_at_link(const struct java_walk *java, uint64_t link)
{
	return (struct frame_place){ without_signature(memory_u64(java->memory, link + SLOT_RETURN)),
				     link + LINK_SIZE, memory_u64(java->memory, link) };
}

bool frames_trace(struct java_walk *java, const struct code_blob *blob, struct frame_place place,
		  const struct frame_state *registers, struct frame_place *caller)
{
	uint64_t barrier = java->layout->return_barrier;

	*caller = place;
	if (barrier >= blob->start && barrier < blob->end)
		return continuation_leave(java, caller, false);
	if (!trace_to_caller(java->walk, blob, place, registers, code_blob_is_named(java->walk, blob, "I2C"),
			     caller))
		return false;
	/* These callers are found by their frame pointers, and an adapter moves their stack pointers. */
	if (hotspot_is_interpreter(java->layout, caller->pc) || caller->pc == java->layout->call_stub_return)
		caller->sp = place.sp;
	return true;
}

/* Returns the address of the anchor in an entry frame, or 0 if the frame is of another kind. */
static uint64_t anchor_of_entry(const struct java_walk *java, const struct code_blob *blob,
				struct frame_place place)
{
	const struct hotspot_layout *layout = java->layout;

	if (place.pc == layout->call_stub_return)
		return memory_u64(java->memory, place.fp + layout->wrapper_slot) +
		       layout->vm.anchor.in_wrapper;
	if (!code_blob_is_named(java->walk, blob, "upcall_stub"))
		return 0;

	/* The last field of an UpcallStub says where in its frame the anchor is. */
	uint64_t header_size = memory_u16(java->memory, blob->address + layout->vm.blob.header_size);

	return place.sp + memory_u32(java->memory, blob->address + header_size - WORD);
}

static bool leave_segment(struct java_walk *java, struct frame_place *place, uint64_t anchor)
{
	struct frame_place caller = frames_caller_at_link(java, place->fp);

	if (place->fp < place->sp || anchor < place->sp || anchor >= java->thread.stack_end ||
	    hotspot_is_generated(java->layout, caller.pc))
		return false;
	frames_end_segment(java, caller);
	*place = anchor_read(java, anchor);
	java->segment_start = place->sp;
	java->is_at_root = !place->sp;
	return true;
}

static bool pass_interpreted(struct java_walk *java, struct frame_place *place)
{
	uint64_t link = place->fp;

	if (link < place->sp || link >= java->thread.stack_end || !frames_add_interpreted(java, link))
		return false;
	*place = frames_caller_at_link(java, link);
	/* The interpreter puts a method's variables between the frame and its caller's. */
	if (!hotspot_is_interpreter(java->layout, place->pc))
		place->sp = memory_u64(java->memory, link + SLOT_SENDER_SP);
	return true;
}

static bool pass_code(struct java_walk *java, struct frame_place *place, enum frame_stop *stop)
{
	uint64_t return_address = place->pc, anchor;
	struct code_blob blob;

	if (!code_blob_find_return(java->walk, place->pc, &blob) || !frames_add_caller(java, &blob, place))
		return false;
	if (!blob.method && (*stop == STOP_CALL || place->pc == java->layout->call_stub_return) &&
	    (anchor = anchor_of_entry(java, &blob, *place))) {
		*stop = STOP_CALL;
		return leave_segment(java, place, anchor);
	}
	if (*stop == STOP_LEAF_CALL && place->pc == return_address) {
		*stop = blob.method ? STOP_CALL : STOP_LEAF_CALL;
		return frames_trace(java, &blob, *place, NULL, place);
	}
	*stop = STOP_CALL;
	/* While this blob has a frame pointer in the anchor, the frames beyond it are half made. */
	if (!blob.frame_size || (place->fp && code_blob_is_named(java->walk, &blob, "Deoptimization")))
		return false;
	*place = frames_caller_at_link(java, place->sp + blob.frame_size - LINK_SIZE);
	return true;
}

bool frames_follow(struct java_walk *java, struct frame_place place, enum frame_stop stop)
{
	while (!frames_are_full(java)) {
		uint64_t last = place.sp;
		bool is_sound;

		if (place.sp < java->walk->stack_pointer || place.sp >= java->thread.stack_end ||
		    place.sp % WORD)
			return false;
		if (hotspot_is_interpreter(java->layout, place.pc)) {
			is_sound = stop == STOP_LEAF_CALL && interpreter_has_left_frame(java, place.pc)
					   ? interpreter_finish_exit(java, place, NULL, &place)
					   : pass_interpreted(java, &place);
			stop = STOP_CALL;
		} else if (place.pc && place.pc == java->layout->return_barrier) {
			is_sound = continuation_leave(java, &place, true);
			stop = STOP_CALL;
		} else {
			is_sound = pass_code(java, &place, &stop);
		}
		if (!is_sound || java->memory->failed)
			return false;
		if (java->is_at_root)
			return true;
		if (place.sp < last)
			return false;
	}
	frames_end_segment(java, (struct frame_place){ 0 });
	return true;
}

static bool name_frame(struct runtime_walk *walk, const struct listed_frame *frame, uint64_t epoch)
{
	if (frame->kind == LISTED_INTERPRETED) {
		const struct java_method *method = method_find(walk, &frame->method, epoch);

		if (method)
			walk_add_function(walk, method->function, method_line_at(method, frame->address));
		return method;
	}

	const struct runtime_code *code =
		frame->blob.method ? nmethod_code(walk, &frame->blob, epoch)
				   : stub_code(walk, &frame->blob, frame->address - frame->is_return);

	if (code)
		walk_add_code(walk, frame->address, code, frame->is_return);
	return code;
}

bool hotspot_walk(struct runtime_walk *walk)
{
	struct java_walk java = { .walk = walk,
				  .layout = walk->layout,
				  .memory = &walk->memory,
				  .thread = java_thread_find(walk),
				  .top = { walk->program_counter, walk->stack_pointer, walk->frame_pointer },
				  .registers = &walk->registers,
				  .frames = &walk->scratch[0] };

	if (!java.thread.address)
		return !hotspot_is_generated(java.layout, walk->program_counter);

	uint64_t epoch = hotspot_epoch(walk);

	if (!innermost_follow(&java) || java.frames->failed)
		return false;
	/* Only the count of unloaded classes can show afterwards that the methods were still there. */
	if (epoch != ABSENT)
		walk_release_thread(walk);

	const struct listed_frame *frames = (const void *)java.frames->bytes;
	size_t count = java.frames->size / sizeof(*frames);

	for (size_t i = 0; i < count; i++) {
		if (frames[i].kind == LISTED_END)
			walk_end_at_caller(walk, frames[i].address,
					   walk->is_cut ? (struct native_caller){ 0 } : frames[i].caller);
		else if (!walk->is_cut && !name_frame(walk, &frames[i], epoch))
			return false;
	}
	/* A method that had to be read has left its content in the last buffer. */
	return !walk->scratch[ARRAY_SIZE(walk->scratch) - 1].size || hotspot_epoch_is_unchanged(walk);
}
