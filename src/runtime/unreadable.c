/* Runtimes that sonde only recognises, so that it can say why their functions are missing. */
#include "runtime/runtime.h"

const struct runtime perl_runtime = {
	.name = "Perl",
	.symbols = RUNTIME_LIST("Perl_runops_standard"),
	.advice = "only the interpreter's own functions show, and no flag changes that",
};

const struct runtime lua_runtime = {
	.name = "Lua",
	.symbols = RUNTIME_LIST("lua_newstate"),
	.advice = "only the interpreter's own functions show, and no flag changes that",
};
