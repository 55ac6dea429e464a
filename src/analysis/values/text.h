/*
 * A value as a debugger would print it. The text holds names from the binary, so a view must still escape it.
 */
#pragma once

#include "analysis/values/histogram.h"
#include "base/buffer.h"

/* The type of a register's contents, which are printed in hex. */
extern const struct data_type value_register_type;

/* A bit for each byte of the type that is not padding; 0 if its values cannot be shown. */
uint32_t value_shown_bytes(const struct data_type *type);

/* Clears the bits next to bit-fields, so that equal values have equal bytes. */
void value_clear_spare_bits(const struct data_type *type, struct datum *datum);

/* Of a scalar of at most 8 bytes, extended as its type says. */
uint64_t value_number(const struct data_type *type, const struct datum *datum);

void value_append(struct buffer *out, const struct data_type *type, const struct value_count *value);
void value_append_number(struct buffer *out, const struct data_type *type, uint64_t number);

/* "int submit(int size, const char *name)". */
void value_append_signature(struct buffer *out, const char *name, const struct routine *routine);

/* "const char *name". */
void value_append_declaration(struct buffer *out, const struct data_type *type, const char *name);
