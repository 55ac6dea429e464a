#include "image/dwarf/structs.h"

#include "base/hash.h"
#include "base/text.h"

enum {
	MAX_ALIAS_CHAIN = 32,
	MAX_NESTING = 64
};

static bool is_struct(uint32_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static void note_member(struct interner *names, struct dwarf_place member)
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
		if ((entry.tag == DW_TAG_member || entry.tag == DW_TAG_inheritance) &&
		    dwarf_has(&entry, ATTRIBUTE_MEMBER_LOCATION))
			note_member(names, (struct dwarf_place){ unit, offset });
	}
}

bool dwarf_is_embedded(struct dwarf_structs *structs, struct dwarf_unit *unit, const char *name)
{
	size_t known = structs->embedded.values.count;
	struct interner *names = map_put(&structs->embedded, &unit);

	if (!dwarf_allocated(unit->file->context, names))
		return true;
	if (structs->embedded.values.count > known)
		read_unit(names, unit);
	return interner_find(names, name ?: "", strlen(name ?: "")) != NO_ID;
}

static void note_class(struct dwarf_structs *structs, const struct dwarf_children *child, uint64_t name)
{
	struct dwarf_context *context = child->place.unit->file->context;
	struct dwarf_place in_own_unit =
		dwarf_reference(child->place.unit, dwarf_get(&child->entry, ATTRIBUTE_SIGNATURE));

	if (!in_own_unit.unit && dwarf_flag(&child->entry, ATTRIBUTE_DECLARATION)) {
		uint64_t *declared = map_put(&structs->declarations, &child->place);

		if (dwarf_allocated(context, declared))
			*declared = name;
		return;
	}

	struct dwarf_place *defined = map_put(&structs->definitions, &name);

	if (dwarf_allocated(context, defined) && !defined->unit)
		*defined = in_own_unit.unit ? in_own_unit : child->place;
}

/* Leaves out what other units cannot share: the classes of functions and of unnamed namespaces. */
static void name_classes(struct dwarf_structs *structs, struct dwarf_unit *unit)
{
	uint32_t known = interner_count(&structs->named_units);
	uint64_t scopes[MAX_NESTING] = { 1 };
	struct dwarf_children walk;

	if (!unit || interner_add(&structs->named_units, &unit, sizeof(struct dwarf_unit *)) != known)
		return;
	dwarf_children_start(&walk, (struct dwarf_place){ unit, unit->root });
	for (bool descends = false; descends ? dwarf_next_descendant(&walk) : dwarf_next_child(&walk);) {
		size_t depth = walk.depth - walk.entry.has_children;
		const char *name = is_struct(walk.entry.tag) || walk.entry.tag == DW_TAG_namespace
					   ? dwarf_string(unit, dwarf_get(&walk.entry, ATTRIBUTE_NAME))
					   : NULL;

		descends = name && depth < MAX_NESTING && !text_starts_with_any(name, "basic_", "ios_base");
		if (!descends)
			continue;
		scopes[depth] = hash_pair(scopes[depth - 1], hash_bytes(name, strlen(name)));
		if (is_struct(walk.entry.tag))
			note_class(structs, &walk, scopes[depth]);
	}
}

struct dwarf_place dwarf_definition_of(struct dwarf_structs *structs, struct dwarf_file *file,
				       struct dwarf_place declaration)
{
	const struct dwarf_place *definition;
	uint64_t start;

	name_classes(structs, declaration.unit);

	const uint64_t *declared = map_get(&structs->declarations, &declaration);

	if (!declared)
		return (struct dwarf_place){ 0 };

	uint64_t name = *declared;

	while (!(definition = map_get(&structs->definitions, &name)) &&
	       dwarf_unit_start(file, structs->units_searched, &start)) {
		structs->units_searched++;
		name_classes(structs, dwarf_unit_at(file, start));
	}
	return definition ? *definition : (struct dwarf_place){ 0 };
}

void dwarf_structs_free(struct dwarf_structs *structs)
{
	interner_free(&structs->named_units);
	map_free(&structs->declarations);
	map_free(&structs->definitions);
	vector_for_each(names, &structs->embedded.values)
		interner_free(names);
	map_free(&structs->embedded);
}
