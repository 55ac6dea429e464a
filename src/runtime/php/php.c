/*
 * PHP 8. EG(current_execute_data) starts a chain of frames, which runs through internal functions and
 * generators. Calls between PHP functions stay within one call of execute_ex(), so a segment ends at each
 * frame that C code started.
 *
 * The JIT's code keeps the chain up to date, even where a trace runs through several functions. So it needs
 * no names of its own: the frames take its place, and unwinding goes on at the caller of execute_ex().
 */
#include "runtime/library.h"
#include "runtime/php/jit.h"
#include "runtime/php/lines.h"

struct chain {
	struct runtime_walk *walk;
	const struct php_frame *first, *end;
	struct php_search search;
};

/* Returns the first frame from `from` on that has a loop, or NULL. */
static const struct php_frame *next_with_loop(const struct chain *chain, const struct php_frame *from)
{
	for (; from < chain->end; from++)
		if (from->has_loop)
			return from;
	return NULL;
}

/* From 8.4 on, some internal functions are called without a frame. Returns that of the opline, or NULL. */
static const struct runtime_function *frameless_at(struct runtime_walk *walk, uint64_t opline)
{
	const struct php_layout *layout = walk->layout;
	struct runtime_memory *memory = &walk->memory;
	uint8_t code = opline && layout->frameless_functions ? memory_u8(memory, opline + OP_CODE) : 0;

	if (code < OP_FRAMELESS_FIRST || code > OP_FRAMELESS_LAST)
		return NULL;

	uint64_t table = memory_u64(memory, layout->frameless_functions);

	return php_name_function(
		walk, memory_u64(memory, table + 8ULL * memory_u32(memory, opline + OP_EXTENDED_VALUE)));
}

/* A call of a pattern may fail, so even the JIT's code has saved its opline. */
static bool runs_pattern(struct runtime_walk *walk, const struct php_frame *frame,
			 const struct php_loop *loop)
{
	if (loop->is_sampled)
		return false;
	return php_runs_pattern(walk, frame->is_internal ? frame->function
							 : frameless_at(walk, php_saved_opline(walk, frame)));
}

static bool add_frame(const struct chain *chain, const struct php_frame *frame, const struct php_loop *loop,
		      bool is_in_pattern)
{
	struct runtime_walk *walk = chain->walk;
	bool is_innermost = frame == chain->first, is_sampled = is_innermost && loop->is_sampled;

	/* An internal function's frame is current a little before it is called, and after it has returned. */
	if (!frame->function || (frame->is_internal && is_sampled))
		return true;
	if (frame->is_internal)
		return walk_add_function(walk, frame->function, 0);

	uint64_t opline = is_innermost && !is_in_pattern
				  ? php_current_opline(walk, frame, loop, chain->search.jit.size)
				  : php_saved_opline(walk, frame);
	const struct runtime_function *callee = is_sampled ? NULL : frameless_at(walk, opline);

	if (callee && !walk_add_function(walk, callee, 0))
		return false;
	return walk_add_function(walk, frame->function,
				 opline ? memory_u32(&walk->memory, opline + OP_LINE) : frame->only_line);
}

/* Returns false if the walk is full. */
static bool add_segment(const struct chain *chain, const struct php_frame *frame, const struct php_frame *end,
			const struct php_loop *loop)
{
	bool is_in_pattern = frame == chain->first && runs_pattern(chain->walk, frame, loop);

	while (frame < end && add_frame(chain, frame, loop, is_in_pattern))
		frame++;
	if (is_in_pattern || loop->state == LOOP_IN_JIT)
		walk_end_at_caller(chain->walk, is_in_pattern || loop->is_sampled ? 0 : loop->place,
				   loop->caller);
	else
		walk_end_at_anchor(chain->walk, loop->slot);
	return frame == end;
}

/*
 * A generator becomes current before it is linked to its caller, and until then has the link of its last
 * turn. zend_generator_resume() keeps the true caller, to make that current again.
 */
static bool is_linked(const struct chain *chain, const struct php_frame *caller)
{
	struct runtime_walk *walk = chain->walk;
	uint64_t address = caller < chain->end ? caller->address : 0;
	bool is_kept = walk_is_in_register(walk, address);

	for (uint64_t offset = 0; offset < 64 && !is_kept; offset += 8)
		is_kept = memory_u64(&walk->memory, walk->stack_pointer + offset) == address;
	return address && is_kept;
}

static bool add_segments(struct chain *chain)
{
	struct runtime_walk *walk = chain->walk;
	const struct php_layout *layout = walk->layout;

	for (const struct php_frame *frame = chain->first, *end; frame < chain->end; frame = end) {
		const struct php_frame *top = next_with_loop(chain, frame);
		struct php_loop loop = { LOOP_MISSING };

		for (end = frame + 1; end < chain->end && (!top || end <= top || end->is_delegating);)
			end++;
		if (top)
			loop = php_search_next(walk, &chain->search, top, next_with_loop(chain, end));

		/* The function that starts a frame runs while that is current, before and after the loop. */
		if (top == chain->first && !loop.state && chain->search.end &&
		    php_range_has(layout->entries[top->entry], walk->program_counter)) {
			if (top->entry == ENTRY_GENERATOR && !is_linked(chain, end))
				return false;
			chain->first = end;
			continue;
		}
		if (top && !loop.state)
			chain->search.end = 0;
		if (!add_segment(chain, frame, end, &loop))
			break;
	}
	return true;
}

/*
 * A callback's caller is current again while the callback's JIT code frees its variables. Only the callback's
 * frame leads to that loop, so it still counts.
 */
static void add_leaving_callback(struct runtime_walk *walk, struct php_search search, uint64_t current,
				 struct buffer *frames)
{
	struct runtime_memory *memory = &walk->memory;
	uint64_t address = php_frame_register(walk);
	struct php_frame frame;

	if (!search.jit.size || memory->failed || address == current || address % 8)
		return;
	if (memory_u64(memory, address + EX_PREV) == current &&
	    memory_u32(memory, address + EX_CALL_INFO) & CALL_TOP && php_read_frame(walk, address, &frame) &&
	    frame.has_loop && php_search_next(walk, &search, &frame, NULL).state == LOOP_IN_JIT)
		buffer_append(frames, &frame, sizeof(frame));
	memory->failed = false;
}

static bool php_walk(struct runtime_walk *walk)
{
	const struct php_layout *layout = walk->layout;
	uint64_t current =
		memory_u64(&walk->memory, layout->executor_globals + layout->at.current_execute_data);
	struct buffer *frames = &walk->scratch[1];

	if (!current)
		return true;

	struct chain chain = { walk, .search = php_search_begin(walk, php_jit_buffer(walk)) };

	add_leaving_callback(walk, chain.search, current, frames);
	if (!php_read_frames(walk, current, frames))
		return false;
	if (!frames->size)
		return true;
	chain.first = (const struct php_frame *)frames->bytes;
	chain.end = chain.first + frames->size / sizeof(*chain.first);
	return add_segments(&chain);
}

static const struct runtime_library library = {
	.standard_directories = RUNTIME_LIST("lib*/php/"),
	.package_directories = RUNTIME_LIST("vendor/", "usr/share/php/"),
	.entry_points = RUNTIME_LIST("*/bin/*"),
};

const struct runtime php_runtime = {
	.name = "PHP",
	.language = "php",
	.symbols = RUNTIME_LIST("zend_activate_modules"),
	.programs = RUNTIME_LIST("php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so*", "mod_php*.so"),
	.library = &library,
	.layout_size = sizeof(struct php_layout),
	.attach = php_attach,
	.walk = php_walk,
	.functions = {
		[ROLE_LOOP] = RUNTIME_LIST("execute_ex", "execute_ex.*"),
		[ROLE_DISPATCH] = RUNTIME_LIST("ZEND_*_HANDLER*", "zend_execute", "zend_call_function", "zend_call_known_*",
					       "_call_user_function_impl", "zend_generator_resume", "execute_internal",
					       "dtrace_execute_*", "zif_*", "zim_*", "zflf_*"),
		[ROLE_COLLECTOR] = RUNTIME_LIST("zend_gc_collect_cycles"),
		[ROLE_COMPILER] = RUNTIME_LIST("compile_file", "compile_filename", "compile_string", "zend_optimize_script"),
	},
	.trampolines = RUNTIME_LIST("JIT$*", "TRACE-[0-9]*", "ESCAPE-[0-9]*", "jit$$*"),
};
