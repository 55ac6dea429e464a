/* C++ and Rust names as perf shows them. Safe from any thread. */
#pragma once

#include "base/buffer.h"

/* Appends the readable form of `name` and returns true, or appends nothing if it is not a mangled name. */
bool demangle(const char *name, struct buffer *out);

/* Likewise, with the parameters that tell C++ overloads apart. */
bool demangle_signature(const char *name, struct buffer *out);
