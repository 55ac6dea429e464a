/* C++ and Rust names as perf shows them. Safe from any thread. */
#pragma once

#include "base/buffer.h"

/* Appends the readable form of `name` and returns true, or appends nothing if it is not a mangled name. */
bool demangle(const char *name, struct buffer *out);

/* The readable form, which lasts until the next use of `scratch`; or `name` itself. */
const char *demangled(const char *name, struct buffer *scratch);

/* Like demangle(), with the parameters that tell C++ overloads apart. */
bool demangle_signature(const char *name, struct buffer *out);
