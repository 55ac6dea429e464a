/* Values that fit in a datum: scalars, and small structs and arrays of them. Their text is a debugger's. */
#pragma once

#include "base/buffer.h"
#include "unwind/location.h"

/* The type of a register's contents, which are printed in hex. */
extern const struct data_type value_register_type;

/* A bit for each byte of the type that is not padding; 0 if its values cannot be shown. */
uint32_t value_shown_bytes(const struct data_type *type);

/* Clears the bits next to bit-fields, so that equal values have equal bytes. */
void value_clear_spare_bits(const struct data_type *type, struct datum *datum);

/* Of a scalar of at most 8 bytes, extended as its type says. */
uint64_t value_number(const struct data_type *type, const struct datum *datum);

void value_append_datum(struct buffer *out, const struct data_type *type, const struct datum *datum);
void value_append_number(struct buffer *out, const struct data_type *type, uint64_t number);
