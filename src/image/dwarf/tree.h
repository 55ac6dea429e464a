/* Moving through the tree of entries: to an entry's children, and to the entries that it completes. */
#pragma once

#include "image/dwarf/unit.h"

/* Steps over an entry's children if it tells where they end. `cursor` reaches to the end of the unit. */
bool dwarf_skip_children(struct dwarf_unit *unit, const struct dwarf_entry *entry, struct cursor *cursor);

/* A walk over the children of one entry. */
struct dwarf_children {
	struct dwarf_place place; /* of the current child */
	struct dwarf_entry entry; /* likewise */
	struct cursor cursor;
	size_t depth; /* of the entry at the cursor; 0 once all are read */
};

void dwarf_children_start(struct dwarf_children *children, struct dwarf_place parent);
MUST_USE bool dwarf_next_child(struct dwarf_children *children);

/* Like dwarf_next_child(), but it visits the children's children too, except in nested functions. */
MUST_USE bool dwarf_next_descendant(struct dwarf_children *children);

/* A value, and the unit that gives it its meaning. */
struct dwarf_found {
	struct dwarf_unit *unit; /* NULL if there is no such attribute */
	struct dwarf_value value;
};

/* An inlined call points at its abstract function, and a definition at its declaration. */
static inline struct dwarf_place dwarf_origin(struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	bool is_copy = dwarf_has(entry, ATTRIBUTE_ABSTRACT_ORIGIN);

	return dwarf_reference(
		unit, dwarf_get(entry, is_copy ? ATTRIBUTE_ABSTRACT_ORIGIN : ATTRIBUTE_SPECIFICATION));
}

/* The attribute of the entry, or else of its abstract origin or its declaration. */
struct dwarf_found dwarf_inherited(struct dwarf_place place, enum dwarf_attribute attribute);

static inline const char *dwarf_inherited_string(struct dwarf_place place, enum dwarf_attribute attribute)
{
	struct dwarf_found found = dwarf_inherited(place, attribute);

	return dwarf_string(found.unit, found.value);
}

/* Nowhere for void. A type that cannot be found is a place without an entry. */
struct dwarf_place dwarf_type_of(struct dwarf_place place);

/* The last of the entry's abstract origins, or the entry itself. */
struct dwarf_place dwarf_abstract(struct dwarf_place place);

static inline bool dwarf_same_place(struct dwarf_place a, struct dwarf_place b)
{
	return a.unit == b.unit && a.offset == b.offset;
}

static inline bool dwarf_flag(const struct dwarf_entry *entry, enum dwarf_attribute attribute)
{
	struct dwarf_value value = dwarf_get(entry, attribute);

	return value.form == DW_FORM_flag_present || (value.form && value.number);
}

/* False for a value that is absent, or is computed as the program runs. */
static inline bool dwarf_is_constant(struct dwarf_value value)
{
	return value.form == DW_FORM_data1 || (value.form >= DW_FORM_data2 && value.form <= DW_FORM_data8) ||
	       value.form == DW_FORM_sdata || value.form == DW_FORM_udata ||
	       value.form == DW_FORM_implicit_const;
}
