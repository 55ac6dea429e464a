/*
 * A type of the profiled program, as far as its values need to be told apart and shown. Typedefs and
 * qualifiers survive only in the name. A pointer's target is read only by image_type_target(), so types
 * have no cycles, though those of a damaged file can nest very deeply. They last as long as their image.
 */
#pragma once

#include "base/common.h"

enum data_kind {
	DATA_UNKNOWN, /* void, only declared, damaged, or of a kind that is not read */
	DATA_INTEGER,
	DATA_BOOL,
	DATA_CHAR,
	DATA_ENUM,
	DATA_POINTER, /* also a reference */
	DATA_FLOAT,
	DATA_COMPLEX,
	DATA_VECTOR,
	DATA_STRUCT, /* also a class */
	DATA_UNION, /* also a Rust enum with fields, which has variants and no members */
	DATA_ARRAY,
};

struct data_member {
	const char *name; /* NULL for an anonymous one and for a base class */
	const struct data_type *type;
	uint64_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bit-field */
	bool is_base;
};

struct data_enumerator {
	const char *name;
	uint64_t value; /* only the type's own bytes of it count */
};

struct data_variant {
	struct data_member fields; /* a struct, and the variant's name */
	uint64_t tag;
	bool is_default; /* it is meant by any tag that no other has */
};

/* The alternatives of a Rust enum. */
struct data_variants {
	struct data_member tag; /* its type is NULL if there is none */
	uint32_t count;
	const struct data_variant *items;
};

struct data_type {
	enum data_kind kind;
	const char *name; /* as a declaration would spell it: "const char *", "size_t", "struct point" */
	uint64_t size;
	uint32_t alignment;
	bool is_signed;
	bool by_reference; /* a C++ class that cannot be copied as bytes, so that calls pass its address */

	uint64_t count; /* of members, enumerators or elements; 0 for an array without a fixed length */
	const struct data_member *members;
	const struct data_enumerator *enumerators;
	const struct data_type *element; /* for an array of several dimensions, the array of the others */
	const struct data_variants *variants; /* or NULL */
	const char *own_name; /* of a struct or union, whatever typedef leads to it; or NULL */

	/* What a pointer points to, or a struct's first template argument. */
	struct dwarf_unit *target_unit;
	uint64_t target_offset;

	/* For a C++ class that is only declared, where that is; see image_type_definition(). */
	struct dwarf_unit *declaration_unit;
	uint64_t declaration_offset;

	uint8_t language; /* enum language, of a struct or union */
	bool has_virtual_base; /* which is not among the members, since only the running program knows its
				  place */
};
