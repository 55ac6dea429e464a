/*
 * A value as a debugger would print it. The text holds names from the binary, so a view must still escape it.
 */
#pragma once

#include "analysis/values/histogram.h"
#include "arguments/scalars.h"

void value_append(struct buffer *out, const struct data_type *type, const struct value_count *value);

/* "int submit(int size, const char *name)". */
void value_append_signature(struct buffer *out, const char *name, const struct routine *routine);

/* "const char *name". */
void value_append_declaration(struct buffer *out, const struct data_type *type, const char *name);
