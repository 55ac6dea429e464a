#include "runtime/library.h"
#include "runtime/v8/function.h"
#include "runtime/v8/isolate.h"
#include "runtime/v8/stack.h"

/* Returns false if the walk is full, or has failed. */
static bool add_frame(struct v8_walk *v8, const struct v8_frame *frame, bool has_callee)
{
	uint64_t address = frame->address;
	struct v8_code code;

	/* The deoptimizer makes frames that return to the very start of a builtin. */
	if (v8_is_builtin(v8, address) && v8_find_code(v8, address, NULL, &code))
		address += frame->is_return && address == code.start;
	if (!v8_find_code(v8, address - frame->is_return, &frame->clues, &code)) {
		/* Newer versions keep the wrappers of WebAssembly's imports apart from every module. */
		if (frame->clues.marker == 2ULL * (v8->layout->wasm_marker + 1))
			return true;
		return v8_fail(v8);
	}
	if (code.kind == CODE_INTERPRETER && frame->is_whole && (frame->clues.marker & 1))
		return v8_add_interpreted(v8, frame->clues.owner, frame->bytecode, frame->bytecode_offset);
	if (!v8_describe_code(v8, address - frame->is_return, &frame->clues, &code))
		return false;

	uint64_t exit = (address - code.start - code.first_exit) / (code.exit_size ?: 1);

	if (has_callee && exit < code.exit_count && code.returns[exit] - 1 < code.first_exit)
		address = code.start + code.returns[exit];
	return walk_add_code(v8->walk, address, code.described, frame->is_return);
}

static bool walk_v8(struct runtime_walk *walk)
{
	const struct v8_layout *layout = walk->layout;
	struct v8_walk v8 = { walk, &walk->memory, layout, &layout->version };

	if (!v8_find_isolate(&v8))
		return true;
	if (!v8_enter_isolate(&v8) || !v8_read_stack(&v8, &walk->scratch[0]))
		return false;
	walk_release_thread(walk);

	const struct v8_frame *frames = (const struct v8_frame *)walk->scratch[0].bytes;
	size_t count = walk->scratch[0].size / sizeof(*frames);

	for (size_t i = 0; i < count; i++) {
		bool goes_on = add_frame(&v8, &frames[i], i > 0);

		if (frames[i].is_last && goes_on)
			walk_end_at_caller(walk, frames[i].segment_start, frames[i].caller);
		else if (!goes_on || i + 1 == count)
			walk_end_at_caller(walk, frames[i].segment_start, (struct native_caller){ 0 });
		if (!goes_on)
			break;
	}
	return !v8.has_unchecked_reads || v8_is_unmoved(&v8);
}

#define INTERNAL(pattern) "_ZN*2v88internal" pattern

static const struct runtime_library library = {
	.jit_names = RUNTIME_LIST("JS:*", "Script:*", "Eval:*", "LazyCompile:*", "Function:*",
				  "InterpretedFunction:*"),
	.standard = RUNTIME_LIST("* node:*", "* /usr/share/nodejs/cjs-module-lexer/*"),
	.package_directories = RUNTIME_LIST("node_modules/", "usr/share/nodejs/", "usr/lib/nodejs/",
					    "usr/lib/*-linux-*/nodejs/"),
	.entry_points = RUNTIME_LIST("*/bin/*"),
};

const struct runtime v8_runtime = {
	.name = "Node.js",
	.language = "javascript",
	.symbols = RUNTIME_LIST("v8dbg_SmiTag"),
	.programs = RUNTIME_LIST("node", "nodejs", "npm", "npx", "yarn", "yarnpkg", "pnpm", "pnpx", "corepack", "tsc",
				 "tsx", "ts-node", "libnode.so*"),
	.library = &library,
	.layout_size = sizeof(struct v8_layout),
	.attach = v8_attach,
	.walk = walk_v8,
	.has_code = true,
	.functions = {
		[ROLE_COLLECTOR] = RUNTIME_LIST(
			INTERNAL("4Heap14CollectGarbage*"), INTERNAL("4Heap24PerformGarbageCollection*"),
			INTERNAL("9Scavenger*"), INTERNAL("??Scavenger*"), INTERNAL("20MarkCompactCollector*"),
			INTERNAL("??MinorMark*"), INTERNAL("17ConcurrentMarking*"), INTERNAL("??IncrementalMarking*"),
			INTERNAL("7Sweeper*"), INTERNAL("18ArrayBufferSweeper*"), INTERNAL("9Evacuator*"),
			INTERNAL("17PageEvacuationJob*"), INTERNAL("19PointersUpdatingJob*"),
			INTERNAL("15MemoryAllocator8Unmapper*"), "_ZN5cppgc8internal*"),
		[ROLE_COMPILER] = RUNTIME_LIST(
			INTERNAL("8compiler*"), INTERNAL("8Compiler*"), INTERNAL("6maglev*"), INTERNAL("8baseline*"),
			INTERNAL("6Parser*"), INTERNAL("7parsing*"), INTERNAL("11interpreter17BytecodeGenerator*"),
			INTERNAL("27OptimizingCompileDispatcher*"), INTERNAL("29OptimizingCompileTaskExecutor*"),
			INTERNAL("??OptimizedCompilationJob*"), INTERNAL("21BackgroundCompileTask*"),
			INTERNAL("11Deoptimizer*"), INTERNAL("10RegExpImpl7Compile*"),
			INTERNAL("4wasm19WasmCompilationUnit*"), INTERNAL("4wasm*ExecuteCompilationUnits*")),
	},
};
