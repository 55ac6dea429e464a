/*
 * The strings, slices and vectors of C, C++, Rust and Go. They are known by the names of their types and
 * members, and their layouts come from the DWARF wherever it has them.
 */
#pragma once

#include "image/routine.h"

enum container_kind {
	CONTAINER_NONE,
	CONTAINER_C_STRING, /* a pointer to characters that end at a NUL */
	CONTAINER_CHAR_ARRAY, /* likewise in place */
	CONTAINER_COUNTED, /* a pointer and a length */
	CONTAINER_BOUNDED, /* pointers to the start and the end */
	CONTAINER_LIBCXX_STRING, /* short strings are in place, and the lowest bit tells */
	CONTAINER_SHARED_STRING /* libstdc++'s before C++11, whose length is ahead of the characters */
};

struct container {
	enum container_kind kind;
	uint64_t pointer, length; /* the offsets of those two members */
	const struct data_type *element;
	bool is_text; /* its elements are characters or bytes */
};

MUST_USE struct error *container_of_type(struct image *image, const struct data_type *type,
					 struct container *container);

/* Finds the pointer in a std::unique_ptr or std::shared_ptr. */
bool container_smart_pointer(const struct data_type *type, struct data_member *pointer);

/* Finds a member as the language would, also in base classes and anonymous members. */
bool type_find_member(const struct data_type *type, const char *name, struct data_member *found);
