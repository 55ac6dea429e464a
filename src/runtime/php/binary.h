/* What PHP's binary says of itself, as it lies in the process. A fact that cannot be had is left zero. */
#pragma once

#include "runtime/php/layout.h"

/* An exported function, up to the next one that has unwind information. */
struct php_range php_binary_function(const struct runtime_attachment *attachment, const char *name);

struct php_loop_frame php_binary_frame(const struct runtime_attachment *attachment, uint64_t function);

/* The small number that an exported function returns. */
unsigned php_binary_constant(const struct runtime_attachment *attachment, const char *name);
