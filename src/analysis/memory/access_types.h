/*
 * The type and field of each access outside the global variables, whose addresses name them. Each distinct
 * instruction is asked about once, and each function is studied once; analysis/types/inference.h says how.
 */
#pragma once

#include "analysis/memory/accesses.h"

/* After accesses_finish(): gives the accessors their types, and counts those. It does its work once. */
MUST_USE struct error *accesses_find_types(struct accesses *accesses);

/* Only for the accessors with these numbers, and without counting. */
MUST_USE struct error *accesses_find_some_types(struct accesses *accesses, const u32_vector *accessors);

/* Never NULL. It is empty for a global, and before accesses_find_types(). */
const struct access_type *access_type_of(const struct accesses *accesses, const struct access *access);

/* What lies at `offset` in the outer struct of an accessor's type. */
MUST_USE struct error *accessor_neighbour(struct accesses *accesses, const struct accessor *accessor,
					  uint64_t offset, struct access_type *neighbour);

struct struct_place {
	const struct data_type *type; /* the outermost struct, or NULL. It lasts as long as the engine. */
	const char *name; /* as in "order.price". Equal names are equal pointers. */
	const struct object *object; /* whose DWARF has it */
	uint64_t offset; /* of the access in it, as if every index were 0 */
	uint64_t exact_offset; /* with the indexes, unless `is_indexed` */
	bool is_indexed; /* by a number that is not known */
};

/* For globals too. */
MUST_USE struct error *access_struct_place(struct accesses *accesses, const struct access *access,
					   struct struct_place *place);
