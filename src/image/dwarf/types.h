/* Type entries as image/data_type.h describes them. Each is read once. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "image/data_type.h"
#include "image/dwarf/tree.h"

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
uint64_t dwarf_subrange_length(const struct dwarf_entry *subrange);

static inline bool dwarf_is_c(const struct dwarf_unit *unit)
{
	/* The last two are C17 and C23. A partial unit, which dwz makes, names no language. */
	return !unit->language || unit->language == DW_LANG_C89 || unit->language == DW_LANG_C ||
	       unit->language == DW_LANG_C99 || unit->language == DW_LANG_C11 || unit->language == 0x2c ||
	       unit->language == 0x3e;
}
