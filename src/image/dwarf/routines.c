#include "image/dwarf/routines.h"

#include "base/sort.h"
#include "image/dwarf/locations.h"

enum {
	MAX_PARAMETERS = 255
};

struct formals {
	struct dwarf_place items[MAX_PARAMETERS];
	size_t count;
	bool is_variadic;
};

static void list_formals(struct dwarf_place owner, struct formals *formals, bool in_pack)
{
	struct dwarf_children children;

	for (dwarf_children_start(&children, owner); dwarf_next_child(&children);) {
		if (children.entry.tag == DW_TAG_formal_parameter && formals->count < MAX_PARAMETERS)
			formals->items[formals->count++] = children.place;
		else if (children.entry.tag == DW_TAG_GNU_formal_parameter_pack && !in_pack)
			list_formals(children.place, formals, true);
		formals->is_variadic |= children.entry.tag == DW_TAG_unspecified_parameters;
	}
}

/* A copy of a function lists its parameters in any order, and may leave some out. */
static struct dwarf_place find_copy(const struct formals *copies, struct dwarf_place declared)
{
	for (size_t i = 0; i < copies->count; i++)
		if (dwarf_same_place(dwarf_abstract(copies->items[i]), declared))
			return copies->items[i];
	return (struct dwarf_place){ 0 };
}

static void read_parameters(struct dwarf_routines *routines, struct dwarf_place place,
			    struct routine *routine)
{
	struct dwarf_context *context = routines->types.context;
	struct formals declared, copies;
	struct dwarf_entry entry;

	declared.count = copies.count = 0;
	declared.is_variadic = copies.is_variadic = false;
	list_formals(dwarf_abstract(place), &declared, false);
	list_formals(place, &copies, false);

	/* gcc leaves a parameter pack empty in the abstract function. */
	const struct formals *fullest = copies.count > declared.count ? &copies : &declared;
	struct parameter *parameters = arena_zero(&context->arena, fullest->count + 1, sizeof(*parameters));

	if (!dwarf_allocated(context, parameters))
		return;
	for (size_t i = 0; i < fullest->count; i++) {
		struct dwarf_place formal = fullest->items[i];
		struct dwarf_place copy =
			fullest == &copies ? formal : find_copy(&copies, dwarf_abstract(formal));

		parameters[i] = (struct parameter){ dwarf_inherited_string(formal, ATTRIBUTE_NAME),
						    dwarf_type(&routines->types, dwarf_type_of(formal)),
						    copy.unit, copy.offset,
						    dwarf_entry_at(copy, &entry) &&
							    dwarf_has(&entry, ATTRIBUTE_LOCATION) };
	}
	routine->parameters = parameters;
	routine->parameter_count = fullest->count;
	while (place.unit->language == DW_LANG_Go && routine->parameter_count &&
	       dwarf_inherited(fullest->items[routine->parameter_count - 1], ATTRIBUTE_VARIABLE_PARAMETER)
		       .value.number) {
		routine->parameter_count--;
		routine->go_result_count++;
	}
	routine->is_variadic = declared.is_variadic;
}

/* The first range is the one with the entry. */
static size_t find_extent(struct dwarf_place place, const struct dwarf_entry *entry,
			  struct indexed_range *first)
{
	CLEANUP(vector_cleanup) range_index ranges = { 0 };

	dwarf_add_ranges(place.unit, entry, &ranges, 0);
	if (ranges.count)
		*first = ranges.items[0];
	return ranges.count;
}

static enum routine_language language_of(const struct dwarf_unit *unit)
{
	enum language language = dwarf_language(unit);

	if (language == LANG_RUST || language == LANG_GO)
		return language == LANG_RUST ? LANGUAGE_RUST : LANGUAGE_GO;
	return language == LANG_CXX || unit->language == DW_LANG_ObjC || dwarf_is_c(unit) ? LANGUAGE_C
											  : LANGUAGE_OTHER;
}

static void read_routine(struct dwarf_routines *routines, struct dwarf_place place, uint64_t bias,
			 struct routine *routine)
{
	struct dwarf_place result = dwarf_type_of(place);
	struct indexed_range extent = { 0 };
	struct dwarf_entry entry;

	read_parameters(routines, place, routine);
	routine->line = dwarf_inherited(place, ATTRIBUTE_DECL_LINE).value.number;
	routine->result = result.unit ? dwarf_type(&routines->types, result) : NULL;
	routine->language = language_of(place.unit);
	routine->is_described = routine->parameter_count || routine->go_result_count ||
				dwarf_inherited(place, ATTRIBUTE_PROTOTYPED).unit ||
				(routine->result && routine->language != LANGUAGE_OTHER);
	routine->unit = place.unit;
	routine->offset = place.offset;
	if (routine->host || !dwarf_entry_at(place, &entry))
		return;
	routine->has_other_parts = find_extent(place, &entry, &extent) > 1;
	routine->entry = ELF_ADDRESS(extent.start + bias);
	routine->end = ELF_ADDRESS(extent.end + bias);
	routine->has_own_convention =
		dwarf_inherited(place, ATTRIBUTE_CALLING_CONVENTION).value.number == DW_CC_nocall;
	routine->lists_tail_calls = dwarf_flag(&entry, ATTRIBUTE_ALL_TAIL_CALLS);
}

const struct routine *dwarf_routine(struct dwarf_routines *routines, struct dwarf_functions *functions,
				    struct dwarf_scope *scope, uint64_t bias)
{
	struct dwarf_context *context = routines->types.context;
	const struct routine **known = map_get(&routines->known, &scope);

	if (known)
		return *known;

	const struct routine *host =
		scope->caller ? dwarf_routine(routines, functions, scope->caller, bias) : NULL;
	struct routine *routine = arena_zero(&context->arena, 1, sizeof(*routine));

	known = map_put(&routines->known, &scope);
	if (!dwarf_allocated(context, routine && known))
		return NULL;
	*known = routine;
	routine->name = dwarf_scope_name(functions, scope);
	routine->host = host;
	read_routine(routines, (struct dwarf_place){ functions->unit, scope->offset }, bias, routine);
	return routine;
}

static uint32_t register_of(struct dwarf_value location)
{
	if (location.form != DW_FORM_block || location.size != 1)
		return NO_ID;
	return location.block[0] >= DW_OP_reg0 && location.block[0] <= DW_OP_reg31
		       ? (uint32_t)(location.block[0] - DW_OP_reg0)
		       : NO_ID;
}

static void read_arguments(struct dwarf_context *context, struct dwarf_place place, struct call_site *site)
{
	CLEANUP(vector_cleanup) VECTOR(struct call_argument) list = { 0 };
	struct dwarf_children children;
	const struct dwarf_entry *entry = &children.entry;

	for (dwarf_children_start(&children, place); dwarf_next_child(&children);) {
		struct dwarf_place parameter = dwarf_abstract(dwarf_reference(
			place.unit, dwarf_get(entry, dwarf_has(entry, ATTRIBUTE_CALL_PARAMETER)
							     ? ATTRIBUTE_CALL_PARAMETER
							     : ATTRIBUTE_ABSTRACT_ORIGIN)));
		struct call_argument argument = {
			register_of(dwarf_get(entry, ATTRIBUTE_LOCATION)),
			{ parameter.unit, parameter.offset },
			dwarf_location_at(place.unit, dwarf_get(entry, ATTRIBUTE_CALL_VALUE), 0, false),
		};

		if (argument.value.kind)
			dwarf_allocated(context, vector_push(&list, argument));
	}
	site->arguments =
		list.count ? arena_copy(&context->arena, list.items, list.count * sizeof(*list.items)) : NULL;
	if (dwarf_allocated(context, site->arguments || !list.count))
		site->argument_count = list.count;
}

static const char *symbol_of(struct dwarf_place function)
{
	return dwarf_inherited_string(function, ATTRIBUTE_LINKAGE_NAME)
		       ?: dwarf_inherited_string(function, ATTRIBUTE_NAME);
}

static struct call_site read_call(struct dwarf_types *types, const struct dwarf_children *call, uint64_t bias)
{
	const struct dwarf_entry *entry = &call->entry;
	struct dwarf_unit *unit = call->place.unit;
	bool is_gnu = entry->tag == DW_TAG_GNU_call_site;
	uint64_t after =
		dwarf_address(unit, dwarf_get(entry, is_gnu ? ATTRIBUTE_LOW_PC : ATTRIBUTE_RETURN_PC));
	struct dwarf_place origin = dwarf_reference(
		unit, dwarf_get(entry, is_gnu ? ATTRIBUTE_ABSTRACT_ORIGIN : ATTRIBUTE_CALL_ORIGIN));
	struct call_site site = {
		.return_address = { after ? after + bias : 0 },
		.is_tail = dwarf_flag(entry, ATTRIBUTE_TAIL_CALL),
		.callee_name = symbol_of(origin),
		.target = dwarf_location_at(unit, dwarf_get(entry, ATTRIBUTE_CALL_TARGET), 0, false),
	};
	struct indexed_range extent;
	struct dwarf_entry callee;

	if (dwarf_entry_at(origin, &callee) && find_extent(origin, &callee, &extent))
		site.callee = ELF_ADDRESS(extent.start + bias);
	if (dwarf_type_of(origin).unit)
		site.result = dwarf_type(types, dwarf_type_of(origin));
	read_arguments(unit->file->context, call->place, &site);
	return site;
}

struct call_sites dwarf_call_sites(struct dwarf_routines *routines, const struct routine *function,
				   uint64_t bias)
{
	struct dwarf_context *context = routines->types.context;
	struct call_sites *known = map_get(&routines->calls, &function);

	if (known)
		return *known;

	CLEANUP(vector_cleanup) VECTOR(struct call_site) list = { 0 };
	struct dwarf_children entries;

	for (dwarf_children_start(&entries, (struct dwarf_place){ function->unit, function->offset });
	     dwarf_next_descendant(&entries);)
		if (entries.entry.tag == DW_TAG_call_site || entries.entry.tag == DW_TAG_GNU_call_site)
			dwarf_allocated(context,
					vector_push(&list, read_call(&routines->types, &entries, bias)));
	known = map_put(&routines->calls, &function);
	if (!dwarf_allocated(context, known && vector_sort_by_key(&list)) || !list.count)
		return (struct call_sites){ 0 };
	known->items = arena_copy(&context->arena, list.items, list.count * sizeof(*list.items));
	known->count = dwarf_allocated(context, known->items) ? list.count : 0;
	return *known;
}

bool dwarf_unit_inlines(struct dwarf_unit *unit, bool (*is_wanted)(void *context, const char *name),
			void *context)
{
	struct cursor cursor = dwarf_unit_bytes(unit, unit->root);
	struct dwarf_entry entry;

	while (cursor.left && dwarf_next_entry(unit, &cursor, &entry)) {
		if (entry.tag != DW_TAG_inlined_subroutine)
			continue;

		struct dwarf_place origin =
			dwarf_reference(unit, dwarf_get(&entry, ATTRIBUTE_ABSTRACT_ORIGIN));
		const char *name = symbol_of(origin);

		if (name && is_wanted(context, name))
			return true;
	}
	return false;
}

void dwarf_routines_free(struct dwarf_routines *routines)
{
	dwarf_types_free(&routines->types);
	map_free(&routines->known);
	map_free(&routines->calls);
}
