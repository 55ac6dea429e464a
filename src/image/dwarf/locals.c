#include "image/dwarf/locals.h"

#include "base/sort.h"
#include "image/dwarf/locations.h"

enum {
	MAX_SCOPE_DEPTH = 256,
	MAX_LOCALS = 1 << 20
};

struct scope {
	size_t first, end; /* in the reader's ranges */
	uint32_t inline_depth;
};

struct reader {
	struct dwarf_types *types;
	struct locals *locals;
	range_index ranges; /* of the open scopes */
	struct scope scopes[MAX_SCOPE_DEPTH]; /* by the depth of their entries */
};

static bool add(struct reader *reader, struct local local, uint64_t start, uint64_t end)
{
	struct dwarf_context *context = reader->types->context;

	local.range = (struct code_range){ start, end };
	return reader->locals->items.count < MAX_LOCALS && dwarf_spend(context, 1) &&
	       (start > end || !local.location.kind ||
		dwarf_allocated(context, vector_push(&reader->locals->items, local)));
}

static void read_variable(struct reader *reader, struct dwarf_place place, struct dwarf_value location,
			  const struct scope *scope)
{
	struct local local = { .name = dwarf_inherited_string(place, ATTRIBUTE_NAME),
			       .type = dwarf_type(reader->types, dwarf_type_of(place)),
			       .inline_depth = scope->inline_depth };
	struct dwarf_locations list;
	bool goes_on = true;

	if (dwarf_locations_start(&list, place.unit, location)) {
		while (goes_on && dwarf_locations_next(&list)) {
			local.location = dwarf_locations_get(&list);
			goes_on = add(reader, local, list.start, list.end);
		}
		return;
	}
	local.location = dwarf_location_at(place.unit, location, 0, false);
	for (size_t i = scope->first; goes_on && i < scope->end; i++)
		goes_on = add(reader, local, reader->ranges.items[i].start, reader->ranges.items[i].end);
}

static struct scope open_scope(struct reader *reader, const struct dwarf_children *child, struct scope outer)
{
	if (child->entry.tag == DW_TAG_GNU_formal_parameter_pack)
		return outer;
	reader->ranges.count = outer.end;
	dwarf_add_ranges(child->place.unit, &child->entry, &reader->ranges, 0);
	return (struct scope){ outer.end, reader->ranges.count,
			       outer.inline_depth + (child->entry.tag == DW_TAG_inlined_subroutine) };
}

void dwarf_read_locals(struct dwarf_types *types, const struct routine *function, struct locals *locals)
{
	struct reader reader = { types, locals };
	struct dwarf_children walk = { .place = { function->unit, function->offset } };

	if (!dwarf_entry_at(walk.place, &walk.entry))
		return;
	reader.scopes[0] = open_scope(&reader, &walk, reader.scopes[0]);
	vector_for_each(range, &reader.ranges)
		dwarf_allocated(types->context,
				vector_push(&locals->parts, (struct code_range){ range->start, range->end }));
	dwarf_allocated(types->context, vector_sort_by_key(&locals->parts));
	for (dwarf_children_start(&walk, walk.place); dwarf_next_descendant(&walk);) {
		size_t depth = walk.depth - walk.entry.has_children;

		if (depth >= MAX_SCOPE_DEPTH)
			continue;
		if ((walk.entry.tag == DW_TAG_variable || walk.entry.tag == DW_TAG_formal_parameter) &&
		    dwarf_has(&walk.entry, ATTRIBUTE_LOCATION))
			read_variable(&reader, walk.place, walk.entry.values[ATTRIBUTE_LOCATION],
				      &reader.scopes[depth - 1]);
		if (walk.entry.has_children)
			reader.scopes[depth] = open_scope(&reader, &walk, reader.scopes[depth - 1]);
	}
	vector_free(&reader.ranges);
}
