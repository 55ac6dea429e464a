#include "image/dwarf/call_operators.h"

#include "base/text.h"
#include "image/demangle.h"
#include "image/dwarf/tree.h"

enum {
	MAX_SCOPES = 64
};

struct call_operator {
	uint64_t offset;
	const char *name;
	const struct call_operator *next;
};

static bool is_call_operator(const char *name)
{
	return name && text_starts_with(name, "operator()");
}

/* NULL for an entry that is no part of a name, such as a block. */
static const char *scope_name(struct dwarf_place place)
{
	const char *name = dwarf_inherited_string(place, ATTRIBUTE_NAME);
	struct dwarf_entry entry;

	if (!dwarf_entry_at(place, &entry))
		return NULL;
	if (entry.tag == DW_TAG_structure_type || entry.tag == DW_TAG_class_type)
		return name && !text_starts_with(name, "<lambda") ? name : "{lambda}";
	if (entry.tag == DW_TAG_namespace)
		return name ?: "(anonymous namespace)";
	return entry.tag == DW_TAG_subprogram ? name : NULL;
}

/* `path` has the offsets of the entries from the unit's down to the operator's, which is at `depth`. */
static void add_operator(struct dwarf_unit *unit, const uint64_t *path, size_t depth)
{
	struct dwarf_context *context = unit->file->context;
	CLEANUP(buffer_free) struct buffer name = { 0 }, scratch = { 0 };

	for (size_t i = 1; i <= depth; i++) {
		struct dwarf_place place = { unit, path[i] };
		const char *linkage_name = dwarf_inherited_string(place, ATTRIBUTE_LINKAGE_NAME);
		const char *scope = linkage_name ? demangled(linkage_name, &scratch) : scope_name(place);

		/* A definition may stand outside its class, but its linkage name has every scope. */
		if (linkage_name)
			name.size = 0;
		if (scope && dwarf_spend(context, strlen(scope) / 16 + 1))
			buffer_printf(&name, "%s%s", name.size ? "::" : "", scope);
	}

	const char *text = arena_string(&context->arena, buffer_text(&name));
	struct call_operator *added = arena_alloc(&context->arena, sizeof(*added));

	if (!dwarf_allocated(context, text && added && !name.failed && !scratch.failed) || !context->budget)
		return;
	*added = (struct call_operator){ path[depth], text, unit->call_operators };
	unit->call_operators = added;
}

static void find_operators(struct dwarf_unit *unit)
{
	struct cursor cursor = dwarf_unit_bytes(unit, unit->root);
	uint64_t path[MAX_SCOPES];
	struct dwarf_entry entry;
	size_t depth = 0;

	do {
		path[depth] = unit->end - cursor.left;
		if (!dwarf_spend(unit->file->context, 1) || !dwarf_next_entry(unit, &cursor, &entry))
			return;
		if (entry.tag == DW_TAG_subprogram && !dwarf_has(&entry, ATTRIBUTE_LINKAGE_NAME) &&
		    is_call_operator(dwarf_string(unit, dwarf_get(&entry, ATTRIBUTE_NAME))))
			add_operator(unit, path, depth);
		depth = entry.tag ? depth + entry.has_children : depth - 1;
	} while (depth && depth < MAX_SCOPES);
}

const char *dwarf_call_operator_name(struct dwarf_place place, const char *name)
{
	if (!is_call_operator(name))
		return name;
	if (!place.unit->has_call_operators)
		find_operators(place.unit);
	place.unit->has_call_operators = true;
	for (const struct call_operator *known = place.unit->call_operators; known; known = known->next)
		if (known->offset == place.offset)
			return known->name;
	return name;
}
