/* The two kinds of generated code in PHP. Neither has names or unwind information. */
#pragma once

#include "runtime/php/layout.h"
#include "runtime/walk.h"

/* Where opcache's JIT puts its code; empty without one. That is settled before any PHP code runs. */
struct php_range php_jit_buffer(struct runtime_walk *walk);

/* Whether the thread runs a pattern that PCRE has compiled. `innermost` may be NULL. */
bool php_runs_pattern(struct runtime_walk *walk, const struct runtime_function *innermost);
