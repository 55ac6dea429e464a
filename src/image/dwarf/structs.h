/* What takes a look at all the structs of a unit. Each unit is read once, when it is first asked about. */
#pragma once

#include "base/interner.h"
#include "image/dwarf/tree.h"

/* Zeroed, it is ready. */
struct dwarf_structs {
	MAP(struct interner) first_members; /* by unit: the names of the structs that start others */
};

/* Whether a struct of that name is the first member or the first base of another. NULL stands for no name. */
bool dwarf_is_extended(struct dwarf_structs *structs, struct dwarf_unit *unit, const char *name);

void dwarf_structs_free(struct dwarf_structs *structs);
