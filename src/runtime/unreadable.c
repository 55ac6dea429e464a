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
};

const struct runtime openj9_runtime = {
	.name = "OpenJ9",
	.programs = RUNTIME_LIST("libj9vm[0-9]*.so"),
	.advice = "to see Java methods, run the program with a JDK that has HotSpot",
};

const struct runtime lua_runtime = {
	.name = "Lua",
	/* Servers such as Redis export its symbols too, and mostly run no script. */
	.programs = RUNTIME_LIST("lua", "lua[0-9]*", "liblua.so*", "liblua[0-9]*", "liblua-[0-9]*"),
	.advice = "only the interpreter's own functions show, and no flag changes that",
};
