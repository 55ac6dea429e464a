/* Every runtime that sonde knows. A new one needs its directory, and a line in each of the two lists. */
#include "runtime/runtime.h"

extern const struct runtime python_runtime;
extern const struct runtime hotspot_runtime;
extern const struct runtime ruby_runtime;
extern const struct runtime v8_runtime;
extern const struct runtime php_runtime;
extern const struct runtime openj9_runtime;
extern const struct runtime perl_runtime;
extern const struct runtime pypy_runtime;
extern const struct runtime lua_runtime;
extern const struct runtime luajit_runtime;
extern const struct runtime libluajit_runtime;
extern const struct runtime deno_runtime;
extern const struct runtime bun_runtime;

const struct runtime *const runtime_table[] = {
	&python_runtime,    &hotspot_runtime, &ruby_runtime, &v8_runtime,  &php_runtime,
	&openj9_runtime,    &perl_runtime,    &pypy_runtime, &lua_runtime, &luajit_runtime,
	&libluajit_runtime, &deno_runtime,    &bun_runtime,  NULL,
};
