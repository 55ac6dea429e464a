/*
 * CRuby. Each fiber has an array of control frames, for methods in Ruby and in C alike, which grows
 * downwards. A frame that was called from C is marked, and ends the frames of one call of the
 * interpreter's loop.
 *
 *	thread.h   finds the fiber       place.h   names a frame
 *	tags.h     finds the loops       jit.h     finds the generated code that a loop has called
 *
 * Some walks fail during GC.compact, which locks parts of the heap. A thread that wakes from a sleep and then
 * waits for the GVL may do both in one wait, which gets no label.
 */
#include "runtime/library.h"
#include "runtime/ruby/jit.h"
#include "runtime/ruby/place.h"
#include "runtime/ruby/tags.h"

enum {
	MAX_FRAMES = WALK_MAX_FRAMES + 2,
	MAX_CONTROL_FRAMES = 4 * WALK_MAX_FRAMES,
	HANDLER_START = 96 /* bytes of machine code */
};

struct control_stack {
	struct ruby_frame *frames; /* from the innermost; they are in the walk's scratch[3] */
	size_t count, loops;
	bool is_cut;
	uint64_t top; /* the address of the current control frame */
	bool starts_at_top; /* it was not left out */
};

static bool ends_loop(const struct ruby_frame *frame)
{
	return frame->flags & ENV_FINISHES;
}

/* The frames that are left out stand for no code. The innermost may be half written. */
static bool read_frames(struct runtime_walk *walk, uint64_t context, struct control_stack *stack)
{
	struct runtime_memory *memory = &walk->memory;
	size_t size = ((const struct ruby_layout *)walk->layout)->version.frame_size;
	uint64_t base = memory_u64(memory, context + CONTEXT_STACK),
		 top = memory_u64(memory, context + CONTEXT_FRAME);
	uint64_t end = base + 8 * memory_u64(memory, context + CONTEXT_STACK_WORDS), words[8];

	stack->frames =
		(struct ruby_frame *)buffer_reserve(&walk->scratch[3], MAX_FRAMES * sizeof(*stack->frames));
	if (!stack->frames || top < base || top > end || (end - top) % size)
		return false;
	stack->top = top;
	for (uint64_t at = top; at < end && memory_read(memory, at, words, size); at += size) {
		uint64_t counter = words[FRAME_PC / 8];
		struct ruby_frame frame = { words[FRAME_ISEQ / 8], words[FRAME_ENV / 8], words[size / 8 - 1],
					    counter ? counter - 8 : 0,
					    memory_u32(memory, words[FRAME_ENV / 8]) };

		stack->is_cut = stack->count == MAX_FRAMES || at - top == MAX_CONTROL_FRAMES * size;
		if (stack->is_cut)
			break;
		switch (frame.flags & MAGIC_MASK) {
		case MAGIC_TOP:
			if (!counter) /* an extension is being initialized */
				break;
			/* fall through */
		case MAGIC_METHOD:
		case MAGIC_BLOCK:
		case MAGIC_CLASS:
		case MAGIC_EVAL:
		case MAGIC_RESCUE:
		case MAGIC_CFUNC:
			stack->starts_at_top |= at == top;
			stack->loops += ends_loop(&frame);
			stack->frames[stack->count++] = frame;
			break;
		case MAGIC_IFUNC:
		case MAGIC_DUMMY:
			break;
		default:
			if (at != top)
				return false;
			memory->failed = false;
		}
	}
	return !memory->failed;
}

/* The outermost frame that YJIT has run returns to its exit, which is the first code that it generates. */
static struct ruby_jit find_jit(struct runtime_walk *walk, const struct control_stack *stack)
{
	const struct ruby_layout *layout = walk->layout;
	uint64_t *start = &walk->thread->hints[HINT_CODE_START];
	uint64_t zjit = layout->zjit_entry ? memory_u64(&walk->memory, layout->zjit_entry) : 0;

	for (size_t i = stack->count; i-- && !stack->is_cut;) {
		if (stack->frames[i].iseq && stack->frames[i].jit_return) {
			if (i || !*start)
				*start = stack->frames[i].jit_return;
			break;
		}
	}
	return ruby_jit_around(walk, zjit ?: *start, zjit != 0);
}

/*
 * Generated code calls out only from a frame that it runs, and YJIT marks those. The callee may push
 * another.
 */
static bool may_be_compiled(const struct ruby_jit *jit, const struct ruby_frame *frames, size_t count)
{
	for (size_t i = 0, seen = 0; i < count && seen < 2; i++) {
		if (frames[i].iseq && (jit->is_zjit || frames[i].jit_return))
			return true;
		seen += frames[i].iseq != 0;
	}
	return false;
}

/*
 * A frame's counter points past the current instruction, but at it until that has got under way. The bytecode
 * holds the addresses of the loop's code for each instruction, which tells the two apart.
 */
static void settle_instruction(struct runtime_walk *walk, struct ruby_frame *frame)
{
	if (!frame->iseq || !frame->instruction || !ruby_is_in_binary(walk->layout, walk->program_counter))
		return;
	if (walk->program_counter - memory_u64(&walk->memory, frame->instruction + 8) < HANDLER_START)
		frame->instruction += 8;
	walk->memory.failed = false;
}

/* An innermost frame whose parts do not fit is still being pushed, so the thread is in its caller. */
static bool add_frames(struct runtime_walk *walk, const struct control_stack *stack, size_t first, size_t end)
{
	struct ruby_place place;

	for (size_t i = first; i < end && !walk->is_cut; i++) {
		if (!ruby_place_of(walk, &stack->frames[i], &place)) {
			if (i || !stack->starts_at_top || walk->memory.failed)
				return false;
		} else if (place.function) {
			walk_add_function(walk, place.function, place.line);
		}
	}
	return true;
}

/* Returns where the frames of the loop that runs frame `first` end. */
static size_t end_of_loop(const struct control_stack *stack, size_t first)
{
	while (first < stack->count && !ends_loop(&stack->frames[first++]))
		;
	return first;
}

static bool add_loops(struct runtime_walk *walk, const struct ruby_thread *thread,
		      struct control_stack *stack)
{
	struct ruby_jit jit = find_jit(walk, stack);
	bool is_in_jit = ruby_jit_contains(&jit, walk->program_counter);
	uint64_t low = walk->stack_pointer;

	if (is_in_jit && stack->starts_at_top && ruby_jit_is_pushing(&jit, stack->top)) {
		stack->loops -= ends_loop(stack->frames++);
		stack->count--;
	}

	struct ruby_tags tags = ruby_tags_read(walk, thread, stack->is_cut ? SIZE_MAX : stack->loops);

	/* A loop that is being left has a tag and no frames. One that is being entered has it the other way
	 * round. */
	bool is_exact = stack->is_cut || !tags.count || tags.count == stack->loops;
	size_t loop = !is_exact && tags.count > stack->loops;

	for (size_t first = 0, end; first < stack->count && !walk->is_cut; first = end, loop++) {
		end = end_of_loop(stack, first);

		size_t running = first;

		if (!first && !is_exact && !loop) {
			running = end;
			end = end_of_loop(stack, end);
		}

		uint64_t tag = loop < tags.count ? tags.loops[loop].address : 0;
		bool may_be_jit = (!first && is_in_jit) ||
				  may_be_compiled(&jit, stack->frames + running, end - running);
		struct ruby_jit_frames machine, outer;
		bool is_jit = may_be_jit && tag && ruby_jit_find_frames(&jit, low, tag, &machine);

		/* Generated code that is leaving its loop counts for the caller, and so does the caller's own
		 * code. */
		if (is_jit && is_in_jit && !first && loop &&
		    ruby_jit_find_frames(&jit, tags.loops->address, tag, &outer))
			machine.caller = outer.caller;

		/* Generated code writes the counter only before a call that pushes a frame or may raise. */
		if (!first && stack->starts_at_top) {
			if (is_jit || is_in_jit || (may_be_jit && !tag))
				stack->frames->instruction = 0;
			settle_instruction(walk, stack->frames);
		}
		if (!add_frames(walk, stack, first, end))
			return false;
		if (is_jit)
			walk_end_at_caller(walk, machine.stack_pointer, machine.caller);
		else
			walk_end_at_anchor(walk,
					   tag || ends_loop(&stack->frames[end - 1]) ? tag : tags.outermost);
		low = tag ?: low;
	}
	return !stack->is_cut || walk->is_cut;
}

static bool walk_ruby(struct runtime_walk *walk)
{
	static const struct runtime_function lock_wait = { "[GVL wait]", .is_label = true,
							   .is_gil_wait = true };
	struct control_stack stack = { 0 };
	struct ruby_thread thread;

	if (!ruby_thread_find(walk, &thread))
		return true;
	if (!read_frames(walk, thread.context, &stack))
		return false;
	if (ruby_thread_waits_for_lock(walk, &thread))
		walk_add_function(walk, ruby_function(walk, lock_wait), 0);
	return add_loops(walk, &thread, &stack);
}

static const struct runtime_library library = {
	.standard = RUNTIME_LIST("*:<internal:*>"),
	.standard_directories = RUNTIME_LIST("lib*/ruby/[0-9]*/", "lib/*-linux-*/ruby/[0-9]*/"),
	.package_directories = RUNTIME_LIST("gems/", "vendor_ruby/", "site_ruby/"),
	.entry_points = RUNTIME_LIST("*/exe/*", "*/bin/*"),
};

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.language = "ruby",
	.symbols = RUNTIME_LIST("ruby_run_node"),
	.programs = RUNTIME_LIST("ruby", "ruby[0-9]*", "libruby*"),
	.library = &library,
	.layout_size = sizeof(struct ruby_layout),
	.attach = ruby_attach,
	.walk = walk_ruby,
	.sleeps = RUNTIME_LIST("rb::Kernel[#.]sleep"),
	.functions = {
		[ROLE_LOOP] = RUNTIME_LIST("rb_vm_exec", "vm_exec", "rb_vm_exec.*", "vm_exec.*"),
		[ROLE_DISPATCH] = RUNTIME_LIST("vm_exec_core*", "vm_exec_loop*", "vm_sendish*", "vm_call*", "rb_vm_call*",
					       "vm_invoke_*", "rb_vm_invoke*", "vm_yield*", "rb_vm_yield*", "rb_yield*",
					       "rb_ec_yield*", "invoke_*block*", "invoke_bmethod*", "rb_call0*",
					       "rb_funcall*", "rb_vm_send*", "rb_vm_opt_send_without_block*",
					       "call_cfunc_*", "ractor_safe_call_cfunc_*", "builtin_invoker*",
					       "jit_exec*", "mjit_exec*"),
		[ROLE_COLLECTOR] = RUNTIME_LIST("gc_start*", "gc_continue*", "gc_rest*", "gc_marks*", "gc_sweep*",
						"gc_compact*", "garbage_collect*", "rb_gc_start", "rb_gc_impl_start*"),
		[ROLE_COMPILER] = RUNTIME_LIST("rb_yjit_compile_iseq*", "rb_zjit_compile_iseq*", "*branch_stub_hit*",
					       "*entry_stub_hit*", "*function_stub_hit*"),
	},
	.trampolines = RUNTIME_LIST("\\[JIT\\] *", "zjit::*"),
};
