#include "image/dwarf/functions.h"

#include "image/dwarf/call_operators.h"
#include "image/dwarf/tree.h"

enum {
	MAX_TREE_DEPTH = 1024,
	MAX_ORIGIN_CHAIN = 8
};

static void add_function(struct dwarf_functions *functions, const struct dwarf_entry *entry, uint64_t offset)
{
	size_t before = functions->ranges.count;

	dwarf_add_ranges(functions->unit, entry, &functions->ranges, functions->list.count);
	if (functions->ranges.count > before &&
	    !dwarf_allocated(functions->unit->file->context,
			     vector_push(&functions->list, (struct dwarf_function){ offset })))
		functions->ranges.count = before;
}

/*
 * Nearly all functions are children of the unit or of a namespace, so the first pass skips everything
 * else. Only an address that it misses brings a second pass, for lambdas and other nested functions.
 */
static void index_further(struct dwarf_functions *functions)
{
	struct dwarf_unit *unit = functions->unit;
	struct dwarf_context *context = unit->file->context;
	struct cursor cursor = dwarf_unit_bytes(unit, unit->root);
	size_t known = functions->list.count, passed = 0;
	bool leaping = functions->indexed == INDEXED_NOTHING, leapt = false;
	struct dwarf_entry entry;

	for (uint64_t offset = unit->root; dwarf_spend(context, 1) && dwarf_next_entry(unit, &cursor, &entry);
	     offset = unit->end - cursor.left) {
		if (passed < known && functions->list.items[passed].offset == offset)
			passed++;
		else if (entry.tag == DW_TAG_subprogram)
			add_function(functions, &entry, offset);
		if (leaping && entry.tag != DW_TAG_namespace && entry.tag != DW_TAG_module &&
		    offset != unit->root)
			leapt |= dwarf_skip_children(unit, &entry, &cursor);
	}
	functions->indexed = leapt ? INDEXED_OUTER : INDEXED_ALL;
	dwarf_allocated(context, range_index_finish(&functions->ranges));
}

static struct dwarf_scope *new_scope(struct dwarf_context *context, const struct dwarf_entry *entry,
				     uint64_t offset, struct dwarf_scope *caller)
{
	struct dwarf_scope *scope = arena_alloc(&context->arena, sizeof(*scope));

	if (dwarf_allocated(context, scope))
		*scope =
			(struct dwarf_scope){ .caller = caller,
					      .call_file = dwarf_has(entry, ATTRIBUTE_CALL_FILE)
								   ? entry->values[ATTRIBUTE_CALL_FILE].number
								   : UINT64_MAX,
					      .call_line = dwarf_get(entry, ATTRIBUTE_CALL_LINE).number,
					      .offset = offset };
	return scope;
}

static struct dwarf_scope *add_call(struct dwarf_functions *functions, struct dwarf_function *function,
				    const struct dwarf_entry *entry, uint64_t offset,
				    struct dwarf_scope *caller)
{
	struct dwarf_context *context = functions->unit->file->context;
	struct dwarf_scope *scope = new_scope(context, entry, offset, caller);

	if (!scope || !dwarf_allocated(context, vector_push(&functions->scopes, scope)))
		return NULL;
	dwarf_add_ranges(functions->unit, entry, &function->calls, functions->scopes.count - 1);
	return scope;
}

static void read_tree(struct dwarf_functions *functions, struct dwarf_function *function)
{
	struct dwarf_unit *unit = functions->unit;
	struct dwarf_context *context = unit->file->context;
	struct cursor cursor = dwarf_unit_bytes(unit, function->offset);
	struct dwarf_scope
		*path[MAX_TREE_DEPTH]; /* what each open entry belongs to; NULL in a nested function */
	struct dwarf_entry entry;

	if (!dwarf_next_entry(unit, &cursor, &entry))
		return;
	path[0] = function->scope = new_scope(context, &entry, function->offset, NULL);
	for (size_t depth = entry.has_children; depth && depth < MAX_TREE_DEPTH && dwarf_spend(context, 1);) {
		uint64_t offset = unit->end - cursor.left;
		struct dwarf_scope *scope = path[depth - 1];

		if (!dwarf_next_entry(unit, &cursor, &entry))
			break;
		if (!entry.tag)
			depth--;
		else if (entry.tag == DW_TAG_subprogram)
			scope = NULL;
		else if (entry.tag == DW_TAG_inlined_subroutine && scope)
			scope = add_call(functions, function, &entry, offset, scope);
		if (entry.has_children)
			path[depth++] = scope;
	}
	dwarf_allocated(context, range_index_finish(&function->calls));
}

struct dwarf_scope *dwarf_scope_at(struct dwarf_functions *functions, uint64_t address)
{
	const struct indexed_range *range;

	while (!(range = range_index_find(&functions->ranges, address))) {
		if (functions->indexed == INDEXED_ALL)
			return NULL;
		index_further(functions);
	}

	struct dwarf_function *function = &functions->list.items[range->value];

	if (!function->scope)
		read_tree(functions, function);
	range = range_index_find(&function->calls, address);
	return range ? functions->scopes.items[range->value] : function->scope;
}

const char *dwarf_scope_name(const struct dwarf_functions *functions, struct dwarf_scope *scope)
{
	struct dwarf_place place = { functions->unit, scope->offset }, declared = place;
	struct dwarf_entry entry;

	if (scope->named)
		return scope->name;
	for (size_t i = 0; i < MAX_ORIGIN_CHAIN && dwarf_entry_at(place, &entry); i++) {
		const char *linkage_name =
			dwarf_string(place.unit, dwarf_get(&entry, ATTRIBUTE_LINKAGE_NAME));

		if (linkage_name) {
			scope->name = linkage_name;
			break;
		}
		declared = place;
		if (!scope->name)
			scope->name = dwarf_string(place.unit, dwarf_get(&entry, ATTRIBUTE_NAME));
		place = dwarf_origin(place.unit, &entry);
	}
	scope->name = dwarf_call_operator_name(declared, scope->name);
	scope->named = true;
	return scope->name;
}

void dwarf_functions_free(struct dwarf_functions *functions)
{
	vector_for_each(function, &functions->list)
		vector_free(&function->calls);
	vector_free(&functions->list);
	vector_free(&functions->ranges);
	vector_free(&functions->scopes);
}
