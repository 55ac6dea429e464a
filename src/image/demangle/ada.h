/*
 * GNAT's names, such as "stack__push", look like plain C names. So demangle() leaves them to
 * image_demangle().
 */
#pragma once

#include "base/buffer.h"

/* A quick test, like demangle_may_apply(). */
bool demangle_may_be_ada(const char *name);

/* Appends the readable form and returns true, or appends nothing. */
bool demangle_ada(const char *name, struct buffer *out);
