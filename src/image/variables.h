/* Global and thread-local variables, and their fields. The ownership rules of image/image.h apply. */
#pragma once

#include "base/buffer.h"
#include "image/data_type.h"
#include "image/image.h"

struct variable {
	const char *name; /* not demangled; NULL where there is no variable */
	uint64_t start, size; /* an ELF address, or an offset from the thread pointer */
	const struct data_type *type; /* or NULL */
	const char *source_name; /* as it was declared; or NULL */
};

/* Where an image lay in a process. */
struct image_layout {
	uint64_t bias; /* runtime addresses less ELF addresses */
	uint64_t start, end; /* runtime addresses of all its segments, with the .bss */
};

/* From one of its executable mappings. False if no segment fits that. */
MUST_USE bool image_layout(const struct image *image, struct runtime_address start, struct file_offset offset,
			   uint64_t size, struct image_layout *layout);

MUST_USE struct error *image_variable_at(struct image *image, struct elf_address address,
					 struct variable *variable);

/* For an x86-64 program, whose own thread-local variables end at the thread pointer. */
MUST_USE struct error *image_thread_variable_at(struct image *image, uint64_t offset,
						struct variable *variable);

/* Whether its insides are its library's business, as with an atomic or a mutex. */
bool data_type_is_opaque(const struct data_type *type);

/* The innermost part of a value that a programmer would name. */
struct data_field {
	uint64_t offset, size;
	uint64_t folded_offset; /* as if every index were 0 */
	const struct data_type *type; /* NULL for padding */
};

/*
 * Appends the way there, as in ".slots[3].hits", to `path` unless that is NULL. `folded` leaves indexes out.
 */
struct data_field data_field_at(const struct data_type *type, uint64_t offset, bool folded,
				struct buffer *path);
