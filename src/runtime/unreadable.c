/* Runtimes that sonde only recognises, so that it can say why their functions are missing. */
#include "runtime/runtime.h"

const struct runtime perl_runtime = {
	.name = "Perl",
	.symbols = RUNTIME_LIST("Perl_runops_standard"),
	.advice = "only the interpreter's own functions show, and no flag changes that",
};

const struct runtime pypy_runtime = {
	.name = "PyPy",
	.symbols = RUNTIME_LIST("pypy_main_startup"),
	.advice = "to see Python functions, run the program with CPython",
	.has_code = true,
};

const struct runtime openj9_runtime = {
	.name = "OpenJ9",
	.programs = RUNTIME_LIST("libj9vm[0-9]*.so"),
	.advice = "it knows no flag that changes that, so run the program with a JDK that has HotSpot",
	.has_code = true,
};

const struct runtime lua_runtime = {
	.name = "Lua",
	/* Servers such as Redis export its symbols too, and mostly run no script. */
	.programs = RUNTIME_LIST("lua", "lua[0-9]*", "liblua.so*", "liblua[0-9]*", "liblua-[0-9]*"),
	.advice = "only the interpreter's own functions show, and no flag changes that",
};

static const char luajit_advice[] =
	"its compiled code has no names, and no flag changes that; `luajit -jp` is its own profiler";

const struct runtime luajit_runtime = {
	.name = "LuaJIT",
	.programs = RUNTIME_LIST("luajit", "luajit-[0-9]*"),
	.advice = luajit_advice,
	.has_code = true,
};

/* A program with this library may run no script, so only the samples in the library tell. */
const struct runtime libluajit_runtime = {
	.name = "LuaJIT",
	.programs = RUNTIME_LIST("libluajit*"),
	.advice = luajit_advice,
};

const struct runtime deno_runtime = {
	.name = "Deno",
	.programs = RUNTIME_LIST("deno"),
	.advice = "start it with --v8-flags=--perf-prof,--interpreted-frames-native-stack, and sonde reads "
		  "its jitdump",
	.has_code = true,
};

const struct runtime bun_runtime = {
	.name = "Bun",
	.programs = RUNTIME_LIST("bun", "bunx", "bun.exe", "bun-profile"),
	.advice = "start it with BUN_JSC_useJITDump=1 BUN_JSC_jitDumpDirectory=/tmp, and sonde reads its "
		  "jitdump",
	.has_code = true,
};
