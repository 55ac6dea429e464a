/* Type entries as image/data_type.h describes them. Each is read once. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "image/data_type.h"
#include "image/dwarf/tree.h"
#include "image/language.h"

/* Set `context`, and zero the rest. */
struct dwarf_types {
	struct dwarf_context *context;
	MAP(const struct data_type *) known; /* by struct dwarf_place */
};

/* Never NULL: what cannot be read is DATA_UNKNOWN, and nowhere is that too, with the name "void". */
const struct data_type *dwarf_type(struct dwarf_types *types, struct dwarf_place place);

void dwarf_types_free(struct dwarf_types *types);

/* Appends the type's name alone. */
void dwarf_type_name(struct dwarf_place place, struct buffer *out);

/* The length of one dimension of an array, or 0. */
uint64_t dwarf_subrange_length(const struct dwarf_unit *unit, const struct dwarf_entry *subrange);

bool dwarf_is_fortran(const struct dwarf_unit *unit);

enum language dwarf_language(const struct dwarf_unit *unit);

/* A partial unit, which dwz makes, names no language. */
static inline bool dwarf_is_c(const struct dwarf_unit *unit)
{
	return !unit->language || dwarf_language(unit) == LANG_C;
}
