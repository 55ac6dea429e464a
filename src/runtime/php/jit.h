#pragma once

#include "runtime/php/layout.h"
#include "runtime/walk.h"

/* Where opcache's JIT puts its code; empty without one. That is settled before any PHP code runs. */
struct php_range php_jit_buffer(struct runtime_walk *walk);
