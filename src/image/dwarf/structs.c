#include "image/dwarf/structs.h"

enum {
	MAX_ALIAS_CHAIN = 32
};

static bool is_struct(uint32_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static void note_first_member(struct interner *names, struct dwarf_place member)
{
	struct dwarf_place place = dwarf_type_of(member);
	struct dwarf_entry entry;

	for (size_t i = 0; i < MAX_ALIAS_CHAIN && dwarf_entry_at(place, &entry); i++) {
		if (is_struct(entry.tag)) {
			const char *name = dwarf_inherited_string(place, ATTRIBUTE_NAME) ?: "";

			dwarf_allocated(member.unit->file->context,
					interner_add(names, name, strlen(name)) != NO_ID);
		}
		if (entry.tag != DW_TAG_typedef && entry.tag != DW_TAG_const_type &&
		    entry.tag != DW_TAG_volatile_type)
			return;
		place = dwarf_type_of(place);
	}
}

static void read_unit(struct interner *names, struct dwarf_unit *unit)
{
	struct cursor cursor = dwarf_unit_bytes(unit, unit->root);
	struct dwarf_entry entry;

	for (uint64_t offset = unit->root;
	     dwarf_spend(unit->file->context, 1) && dwarf_next_entry(unit, &cursor, &entry);
	     offset = unit->end - cursor.left) {
		struct dwarf_value location = dwarf_get(&entry, ATTRIBUTE_MEMBER_LOCATION);

		if ((entry.tag == DW_TAG_member || entry.tag == DW_TAG_inheritance) &&
		    dwarf_is_constant(location) && !location.number)
			note_first_member(names, (struct dwarf_place){ unit, offset });
	}
}

bool dwarf_is_extended(struct dwarf_structs *structs, struct dwarf_unit *unit, const char *name)
{
	size_t known = structs->first_members.values.count;
	struct interner *names = map_put(&structs->first_members, &unit);

	if (!dwarf_allocated(unit->file->context, names))
		return true;
	if (structs->first_members.values.count > known)
		read_unit(names, unit);
	return interner_find(names, name ?: "", strlen(name ?: "")) != NO_ID;
}

void dwarf_structs_free(struct dwarf_structs *structs)
{
	vector_for_each(names, &structs->first_members.values)
		interner_free(names);
	map_free(&structs->first_members);
}
