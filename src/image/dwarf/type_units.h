/*
 * Types that lie in units of their own, as with -fdebug-types-section, and are referred to by a signature.
 * DWARF 5 has those units in .debug_info, DWARF 4 in .debug_types. A package has a table of them, and any
 * other file is indexed when it first meets a signature.
 */
#pragma once

#include "image/dwarf/unit.h"

/* The type's entry, or nowhere. */
struct dwarf_place dwarf_type_by_signature(struct dwarf_file *file, uint64_t signature);

/* Accepts NULL. */
void dwarf_type_units_free(struct dwarf_type_units *types);
