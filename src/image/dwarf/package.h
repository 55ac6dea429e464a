/*
 * A .dwp package: the .dwo files of a program, joined. Its two hash tables lead from the id of a split unit,
 * or the signature of a type, to that unit's share of each section. GNU's version 2 and DWARF 5's are read.
 */
#pragma once

#include "image/dwarf/file.h"

enum package_index {
	PACKAGE_UNITS,
	PACKAGE_TYPES
};

/* Takes over `elf`, which may be NULL. Gives NULL unless it is a package. */
struct dwarf_file *dwarf_package_new(struct dwarf_context *context, struct elf_file *elf);

/* A part of the package that reads like the .dwo file of that one unit, or NULL. */
struct dwarf_file *dwarf_package_part(struct dwarf_file *package, enum package_index which, uint64_t id);
