/* From the views of an address to the names of an access, or to the type of the pointer that it loads. */
#pragma once

#include "analysis/types/views.h"

/* What is known of the accesses of one instruction. All but `doubt` may be zero. */
struct access_type {
	enum type_doubt doubt; /* there is a field unless this is set */
	const char *outer_name; /* of `outer`; else of the type that the pointer leads to */
	const char *field, *type; /* "order.price" and "double" */
	uint64_t offset_in_field, field_size;

	const struct data_type *outer; /* the outermost struct that is the program's own */
	uint64_t offset; /* in that, as if every index were 0 */
	uint64_t exact_offset; /* with the indexes; the same as `offset` if one is not known */
	bool is_indexed; /* one is not known */
};

/* The function and the instruction of an access. */
struct access_site {
	struct type_reader *reader;
	const struct claims *claims;
	const struct routine *function;
	uint64_t address;
};

struct access_type verdict_on_access(const struct access_site *site, const struct meaning *address,
				     unsigned size);

/* What the word at the address points to. */
struct meaning verdict_on_load(const struct access_site *site, const struct meaning *address);

/* For the byte at `offset` in a struct. */
struct access_type verdict_on_member(struct type_reader *reader, const struct data_type *outer,
				     uint64_t offset);
