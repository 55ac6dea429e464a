#include "image/dwarf/tree.h"

enum {
	MAX_CHAIN = 8
};

bool dwarf_skip_children(struct dwarf_unit *unit, const struct dwarf_entry *entry, struct cursor *cursor)
{
	if (!entry->has_children || !dwarf_has(entry, ATTRIBUTE_SIBLING))
		return false;

	struct dwarf_place sibling = dwarf_reference(unit, entry->values[ATTRIBUTE_SIBLING]);
	uint64_t here = unit->end - cursor->left;

	return sibling.unit == unit && sibling.offset > here && cursor_bytes(cursor, sibling.offset - here);
}

void dwarf_children_start(struct dwarf_children *children, struct dwarf_place parent)
{
	children->place = parent;
	children->depth = 0;
	if (!parent.unit)
		return;
	children->cursor = dwarf_unit_bytes(parent.unit, parent.offset);
	if (dwarf_next_entry(parent.unit, &children->cursor, &children->entry))
		children->depth = children->entry.has_children;
	children->entry.has_children = false;
}

/* Reads an entry, which may be one that ends a list. */
static bool advance(struct dwarf_children *children)
{
	struct dwarf_unit *unit = children->place.unit;

	if (!children->depth || !dwarf_spend(unit->file->context, 1))
		return false;
	children->place.offset = unit->end - children->cursor.left;
	if (!dwarf_next_entry(unit, &children->cursor, &children->entry))
		return false;
	children->depth += children->entry.has_children;
	children->depth -= !children->entry.tag;
	return true;
}

static bool next(struct dwarf_children *children, bool descends)
{
	if (!descends && children->depth && children->entry.has_children) {
		size_t depth = children->depth - 1;

		if (dwarf_skip_children(children->place.unit, &children->entry, &children->cursor))
			children->depth = depth;
		while (children->depth > depth)
			if (!advance(children))
				return false;
	}
	while (advance(children))
		if (children->entry.tag)
			return true;
	return false;
}

bool dwarf_next_child(struct dwarf_children *children)
{
	return next(children, false);
}

bool dwarf_next_descendant(struct dwarf_children *children)
{
	return next(children, children->depth && children->entry.tag != DW_TAG_subprogram);
}

struct dwarf_found dwarf_inherited(struct dwarf_place place, enum dwarf_attribute attribute)
{
	struct dwarf_entry entry;

	for (size_t i = 0; i < MAX_CHAIN && dwarf_entry_at(place, &entry); i++) {
		if (dwarf_has(&entry, attribute))
			return (struct dwarf_found){ place.unit, entry.values[attribute] };
		place = dwarf_origin(place.unit, &entry);
	}
	return (struct dwarf_found){ 0 };
}

struct dwarf_place dwarf_type_of(struct dwarf_place place)
{
	struct dwarf_found found = dwarf_inherited(place, ATTRIBUTE_TYPE);
	struct dwarf_place type = dwarf_reference(found.unit, found.value);
	struct dwarf_entry entry;

	/* A declaration may stand in for a type that has a unit of its own. */
	if (dwarf_entry_at(type, &entry) && dwarf_has(&entry, ATTRIBUTE_SIGNATURE))
		type = dwarf_reference(type.unit, entry.values[ATTRIBUTE_SIGNATURE]);
	return type.unit ? type : (struct dwarf_place){ found.unit };
}

struct dwarf_place dwarf_abstract(struct dwarf_place place)
{
	struct dwarf_entry entry;

	for (size_t i = 0;
	     i < MAX_CHAIN && dwarf_entry_at(place, &entry) && dwarf_has(&entry, ATTRIBUTE_ABSTRACT_ORIGIN);
	     i++)
		place = dwarf_reference(place.unit, entry.values[ATTRIBUTE_ABSTRACT_ORIGIN]);
	return place;
}
