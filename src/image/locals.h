/*
 * All variables and parameters of a function, with those of the calls inlined in it, and where each is. The
 * ownership rules of image/image.h apply. Not for the kernel, whose addresses have a bias.
 */
#pragma once

#include "base/vector.h"
#include "image/routine.h"

struct code_range {
	uint64_t start, end; /* ELF addresses */
};

/* One variable over one range of code. An empty range is the moment between two instructions. */
struct local {
	struct code_range range;
	const char *name; /* or NULL */
	const struct data_type *type;
	struct location location;
	uint32_t inline_depth; /* 0 for the function's own */
};

struct locals {
	VECTOR(struct code_range) parts; /* of the function's code, by address */
	VECTOR(struct local) items;
};

/* `function` has no host. `locals` starts zeroed, and is to be freed also after an error. */
MUST_USE struct error *image_locals(struct image *image, const struct routine *function,
				    struct locals *locals);

/* Sets `*is_embedded` if a struct of the function's compilation unit has a member or a base of that type. */
MUST_USE struct error *image_type_is_embedded(struct image *image, const struct routine *function,
					      const struct data_type *type, bool *is_embedded);

/* Replaces a class that is only declared by its definition, if some unit has that. */
MUST_USE struct error *image_type_definition(struct image *image, const struct data_type **type);

static inline void locals_free(struct locals *locals)
{
	vector_free(&locals->parts);
	vector_free(&locals->items);
}
