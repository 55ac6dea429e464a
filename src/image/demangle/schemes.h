/* The schemes beside those of C++ and Rust. Each appends the readable form, or returns false. */
#pragma once

#include "base/buffer.h"

/* On failure it may have appended a part. It gives up once the result would be longer than `limit`. */
bool demangle_d(const char *name, bool with_parameters, size_t limit, struct buffer *out);

bool demangle_ocaml(const char *name, struct buffer *out);
