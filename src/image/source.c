#include "image/source.h"

#include "image/dwarf/companions.h"
#include "image/dwarf/lines.h"
#include "image/dwarf/locals.h"
#include "image/dwarf/locations.h"
#include "image/dwarf/routines.h"
#include "image/dwarf/structs.h"
#include "image/go/functions.h"

enum {
	FIRST_BUDGET = 1 << 20
};

/* A compilation unit that has code. The indexes exist once an address has fallen in it. */
struct source_unit {
	uint64_t start;
	bool opened;
	struct unit_indexes *indexes;
};

struct unit_indexes {
	struct dwarf_functions functions;
	struct dwarf_lines lines;
};

struct source_index {
	struct dwarf_context context;
	struct dwarf_file *file; /* NULL if the image has no DWARF */
	VECTOR(struct source_unit) units;
	range_index ranges; /* the values index `units` */
	bool complete; /* the ranges include the units that .debug_aranges leaves out */
	struct dwarf_routines routines;
	struct dwarf_structs structs;
};

/* Keeps the unit at `start` if ranges were added for it since there were `before`. */
static void keep_unit(struct source_index *index, uint64_t start, size_t before)
{
	if (index->ranges.count > before &&
	    !dwarf_allocated(&index->context, vector_push(&index->units, (struct source_unit){ start })))
		index->ranges.count = before;
}

static void read_address_table(struct source_index *index, struct cursor *section)
{
	uint8_t offset_size;
	struct cursor table = cursor_split(section, dwarf_length(section, &offset_size));
	size_t before = index->ranges.count;
	uint16_t version = cursor_u16(&table);
	uint64_t unit = dwarf_number(&table, offset_size);
	uint64_t size = cursor_u8(&table), header_size = offset_size == 8 ? 24 : 12;

	if (version != 2 || (size != 4 && size != 8) || cursor_u8(&table))
		return;
	cursor_bytes(&table, align_up(header_size, 2 * size) - header_size);

	/*
	 * A discarded function can look like the closing pair of zeros, so the length alone ends the table.
	 */
	while (table.left) {
		uint64_t start = dwarf_number(&table, size), end = start + dwarf_number(&table, size);

		if (dwarf_is_code(&index->context, start, end))
			dwarf_allocated(&index->context,
					range_index_add(&index->ranges, start, end, index->units.count));
	}
	keep_unit(index, unit, before);
}

static void add_unit(struct source_index *index, uint64_t start)
{
	struct dwarf_unit *unit = dwarf_unit_at(index->file, start);
	size_t before = index->ranges.count;
	struct dwarf_entry root;

	if (unit && dwarf_entry_at((struct dwarf_place){ unit, unit->root }, &root)) {
		dwarf_add_ranges(unit, &root, &index->ranges, index->units.count);
		keep_unit(index, start, before);
	}
}

/* Linkers join objects with and without .debug_aranges, so it is never known to be complete. */
static void add_unlisted_units(struct source_index *index)
{
	size_t listed = index->units.count, passed = 0;
	uint64_t start;

	for (size_t i = 0; dwarf_unit_start(index->file, i, &start); i++) {
		while (passed < listed && index->units.items[passed].start < start)
			passed++;
		if (passed == listed || index->units.items[passed].start != start)
			add_unit(index, start);
	}
	dwarf_allocated(&index->context, range_index_finish(&index->ranges));
	index->complete = true;
}

static void find_code(struct dwarf_context *context, const struct elf_file *elf)
{
	context->code_start = UINT64_MAX;
	vector_for_each(section, &elf->sections)
		if (section->flags & SHF_EXECINSTR && section->size) {
			context->code_start = min_u64(context->code_start, section->address);
			context->code_end =
				max_u64(context->code_end, saturating_add(section->address, section->size));
		}
}

static struct error *open_index(struct image *image)
{
	struct elf_file *elf;

	if (image_is_kernel_code(image) && image->file)
		TRY(image_load_symbols(image));
	TRY(image_file_with(image, ".debug_info", &elf));

	struct source_index *index = image->source = calloc(1, sizeof(*index));

	TRY_ALLOC(index);
	index->routines.types.context = &index->context;
	index->context.budget = FIRST_BUDGET;
	index->file = elf ? dwarf_file_new(&index->context, elf, "") : NULL;
	TRY_ALLOC(index->file || !elf);
	if (!index->file)
		return NULL;
	find_code(&index->context, elf);
	dwarf_open_supplement(image, index->file);
	for (struct cursor tables = dwarf_window(index->file, DWARF_ARANGES, 0, UINT64_MAX); tables.left;)
		read_address_table(index, &tables);
	TRY_ALLOC(range_index_finish(&index->ranges));
	return NULL;
}

struct error *image_dwarf_file(struct image *image, struct dwarf_file **file)
{
	if (!image->source)
		TRY(open_index(image));
	*file = image->source->file;
	return NULL;
}

static struct unit_indexes *open_unit(struct image *image, uint64_t start)
{
	struct source_index *index = image->source;
	struct dwarf_unit *unit = dwarf_unit_at(index->file, start);
	struct unit_indexes *indexes = unit ? arena_zero(&index->context.arena, 1, sizeof(*indexes)) : NULL;

	if (!unit || !dwarf_allocated(&index->context, indexes))
		return NULL;

	/* A skeleton keeps the line table, so lines survive the loss of its .dwo file. */
	struct dwarf_unit *split = unit->split_name ? dwarf_open_split(image, unit) : NULL;

	indexes->functions.unit = split ? split : unit;
	indexes->lines.unit = unit;
	return indexes;
}

static struct unit_indexes *unit_at(struct image *image, uint64_t address)
{
	struct source_index *index = image->source;

	/* PLT stubs are in most profiles and in no unit, and are no reason to open them all. */
	if (!index->complete && !range_index_find(&index->ranges, address) &&
	    !plt_holds(image->file, address))
		add_unlisted_units(index);

	const struct indexed_range *range = range_index_find(&index->ranges, address);

	if (!range)
		return NULL;

	struct source_unit *unit = &index->units.items[range->value];

	if (!unit->opened)
		unit->indexes = open_unit(image, unit->start);
	unit->opened = true;
	return unit->indexes;
}

static struct error *list_frames(struct unit_indexes *unit, uint64_t address, bool with_lines,
				 source_frames *frames)
{
	struct dwarf_scope *scope = dwarf_scope_at(&unit->functions, address);
	const struct dwarf_row *row = with_lines ? dwarf_row_at(&unit->lines, address) : NULL;
	struct source_frame frame = { NULL, row ? dwarf_source_path(&unit->lines, row->file) : NULL,
				      row ? row->line : 0 };

	if (!scope && row)
		TRY_ALLOC(vector_push(frames, frame));
	for (; scope; scope = scope->caller) {
		frame.function = dwarf_scope_name(&unit->functions, scope);
		TRY_ALLOC(vector_push(frames, frame));
		if (with_lines && scope->caller)
			frame = (struct source_frame){ NULL,
						       dwarf_source_path(&unit->lines, scope->call_file),
						       scope->call_line };
	}
	return NULL;
}

struct error *image_source_at(struct image *image, struct elf_address address, bool with_lines,
			      source_frames *frames)
{
	frames->count = 0;
	if (!image->source)
		TRY(open_index(image));

	struct unit_indexes *unit = image->source->file ? unit_at(image, address.value - image->bias) : NULL;

	if (unit)
		TRY(list_frames(unit, address.value - image->bias, with_lines, frames));
	TRY_ALLOC(!image->source->context.out_of_memory);
	if (frames->count)
		return NULL;
	TRY(image_open_go(image));
	return go_source_at(&image->go, address.value, with_lines, frames);
}

struct error *image_pack_companions(const struct image *image, struct archive_writer *writer)
{
	const struct source_index *index = image->source;

	if (!index)
		return NULL;
	vector_for_each(unit, &index->units) {
		const struct dwarf_unit *split = unit->indexes ? unit->indexes->functions.unit : NULL;

		if (split && split->skeleton)
			TRY(dwarf_pack_split(image, split, writer));
	}
	return dwarf_pack_supplement(index->file, writer);
}

struct error *image_routine_at(struct image *image, struct elf_address address,
			       const struct routine **routine)
{
	if (!image->source)
		TRY(open_index(image));

	struct source_index *index = image->source;
	struct unit_indexes *unit = index->file ? unit_at(image, address.value - image->bias) : NULL;
	struct dwarf_scope *scope =
		unit ? dwarf_scope_at(&unit->functions, address.value - image->bias) : NULL;

	*routine = scope ? dwarf_routine(&index->routines, &unit->functions, scope, image->bias) : NULL;
	TRY_ALLOC(!index->context.out_of_memory);
	return NULL;
}

struct location image_parameter_at(struct image *image, const struct parameter *parameter,
				   struct elf_address address, bool on_arrival)
{
	struct dwarf_place place = { parameter->unit, parameter->offset };
	struct dwarf_entry entry;

	if (!dwarf_entry_at(place, &entry))
		return (struct location){ 0 };
	if (dwarf_has(&entry, ATTRIBUTE_LOCATION))
		return dwarf_location_at(place.unit, entry.values[ATTRIBUTE_LOCATION],
					 address.value - image->bias, on_arrival);
	return dwarf_constant(dwarf_inherited(place, ATTRIBUTE_CONST_VALUE).value);
}

struct location image_frame_base_at(struct image *image, const struct routine *function,
				    struct elf_address address)
{
	struct dwarf_entry entry;

	if (!dwarf_entry_at((struct dwarf_place){ function->unit, function->offset }, &entry))
		return (struct location){ 0 };
	return dwarf_location_at(function->unit, dwarf_get(&entry, ATTRIBUTE_FRAME_BASE),
				 address.value - image->bias, false);
}

struct error *image_call_sites(struct image *image, const struct routine *function, struct call_sites *sites)
{
	*sites = dwarf_call_sites(&image->source->routines, function, image->bias);
	TRY_ALLOC(!image->source->context.out_of_memory);
	return NULL;
}

struct error *image_locals(struct image *image, const struct routine *function, struct locals *locals)
{
	dwarf_read_locals(&image->source->routines.types, function, locals);
	TRY_ALLOC(!image->source->context.out_of_memory);
	return NULL;
}

struct error *image_type_is_embedded(struct image *image, const struct routine *function,
				     const struct data_type *type, bool *is_embedded)
{
	*is_embedded = dwarf_is_embedded(&image->source->structs, function->unit, type->own_name);
	TRY_ALLOC(!image->source->context.out_of_memory);
	return NULL;
}

struct error *image_type_definition(struct image *image, const struct data_type **type)
{
	struct source_index *index = image->source;
	struct dwarf_place place = { (*type)->declaration_unit, (*type)->declaration_offset };

	if (place.unit && (place = dwarf_definition_of(&index->structs, index->file, place)).unit)
		*type = dwarf_type(&index->routines.types, place);
	TRY_ALLOC(!index->context.out_of_memory);
	return NULL;
}

struct error *image_type_target(struct image *image, const struct data_type *type,
				const struct data_type **target)
{
	*target = type->element;
	if (!type->target_unit)
		return NULL;
	*target = dwarf_type(&image->source->routines.types,
			     (struct dwarf_place){ type->target_unit, type->target_offset });
	TRY_ALLOC(!image->source->context.out_of_memory);
	return NULL;
}

struct error *image_has_inlined(struct image *image, bool (*is_wanted)(void *context, const char *name),
				void *context, bool *found)
{
	uint64_t start;

	if (!image->source)
		TRY(open_index(image));

	struct dwarf_file *file = image->source->file;

	for (size_t i = 0; file && !*found && dwarf_unit_start(file, i, &start); i++) {
		struct dwarf_unit *unit = dwarf_unit_at(file, start);
		struct dwarf_unit *split = unit && unit->split_name ? dwarf_open_split(image, unit) : NULL;

		*found = unit && dwarf_unit_inlines(split ? split : unit, is_wanted, context);
		dwarf_close_companion(split ? split->file : NULL);
	}
	TRY_ALLOC(!image->source->context.out_of_memory);
	return NULL;
}

static bool is_same_name(void *context, const char *name)
{
	return !strcmp(context, name);
}

bool routine_is_also_inlined(const struct routine *function)
{
	return function->name && dwarf_unit_inlines(function->unit, is_same_name, (void *)function->name);
}

void source_index_free(struct source_index *index)
{
	if (!index)
		return;
	vector_for_each(unit, &index->units) {
		if (!unit->indexes)
			continue;
		if (unit->indexes->functions.unit->skeleton)
			dwarf_close_companion(unit->indexes->functions.unit->file);
		dwarf_functions_free(&unit->indexes->functions);
		dwarf_lines_free(&unit->indexes->lines);
	}
	if (index->file)
		dwarf_close_companion(index->file->supplement);
	for (size_t i = 0; index->file && i < PACKAGE_PLACES; i++)
		dwarf_close_companion(index->file->packages[i]);
	dwarf_routines_free(&index->routines);
	dwarf_structs_free(&index->structs);
	dwarf_units_free(index->file);
	vector_free(&index->units);
	vector_free(&index->ranges);
	arena_free(&index->context.arena);
	free(index);
}
