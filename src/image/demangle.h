/* Names of C++, Rust and OCaml as perf shows them, and those of D and Ada likewise. Safe from any thread. */
#pragma once

#include "base/buffer.h"

/* A quick test: false for most names that demangle() leaves alone. */
bool demangle_may_apply(const char *name);

/* Appends the readable form of `name` and returns true, or appends nothing if it is not a mangled name. */
bool demangle(const char *name, struct buffer *out);

/* The readable form, which lasts until the next use of `scratch`; or `name` itself. */
const char *demangled(const char *name, struct buffer *scratch);

/* Like demangle(), with the parameters that tell overloads apart. */
bool demangle_signature(const char *name, struct buffer *out);
