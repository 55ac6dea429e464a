/* What takes a look at all the structs of a unit. Each unit is read once, when it is first needed. */
#pragma once

#include "base/interner.h"
#include "image/dwarf/tree.h"

/* Zeroed, it is ready. */
struct dwarf_structs {
	MAP(struct interner) embedded; /* by unit: the names of the structs that lie in others */

	/* A class goes by a hash of its name and of the namespaces and classes around it. */
	struct interner named_units;
	MAP(uint64_t) declarations; /* by place */
	MAP(struct dwarf_place) definitions;
	size_t units_searched;
};

/* Whether a struct of that name is a member or a base of another. NULL stands for no name. */
bool dwarf_is_embedded(struct dwarf_structs *structs, struct dwarf_unit *unit, const char *name);

/*
 * Compilers describe a C++ class only in the unit that has its virtual table or a constructor, and declare it
 * in the others. The standard library's strings and streams are in no unit of a program, and are not sought.
 */
struct dwarf_place dwarf_definition_of(struct dwarf_structs *structs, struct dwarf_file *file,
				       struct dwarf_place declaration);

void dwarf_structs_free(struct dwarf_structs *structs);
