#include "image/dwarf/unit.h"

#include "base/sort.h"
#include "image/dwarf/type_units.h"

enum {
	MAX_HEADER_SIZE = 40,
	DEFAULT_ENTRY_LIMIT = 512
};

struct cursor dwarf_unit_bytes(const struct dwarf_unit *unit, uint64_t offset)
{
	return dwarf_window(unit->file, DWARF_INFO, offset, offset < unit->end ? unit->end - offset : 0);
}

bool dwarf_entry_at(struct dwarf_place place, struct dwarf_entry *entry)
{
	struct dwarf_unit *unit = place.unit;

	if (!unit || place.offset < unit->root || place.offset >= unit->end)
		return false;

	struct cursor bytes = dwarf_window(unit->file, DWARF_INFO, place.offset,
					   min_u64(DEFAULT_ENTRY_LIMIT, unit->end - place.offset));

	if (dwarf_next_entry(unit, &bytes, entry))
		return true;
	bytes = dwarf_unit_bytes(unit, place.offset);
	return dwarf_spend(unit->file->context, bytes.left / DEFAULT_ENTRY_LIMIT) &&
	       dwarf_next_entry(unit, &bytes, entry);
}

static bool read_header(struct dwarf_unit *unit)
{
	struct cursor header = dwarf_window(unit->file, DWARF_INFO, unit->start, MAX_HEADER_SIZE);
	struct dwarf_encoding *encoding = &unit->encoding;
	uint64_t header_end = unit->start + header.left;
	uint64_t length = dwarf_length(&header, &encoding->offset_size);
	bool is_type = unit->file->has_old_types;

	unit->end = saturating_add(header_end - header.left, length);
	encoding->version = cursor_u16(&header);
	if (encoding->version >= 5) {
		uint8_t type = cursor_u8(&header);

		encoding->address_size = cursor_u8(&header);
		unit->abbreviations_offset = dwarf_number(&header, encoding->offset_size);
		is_type = type == DW_UT_type || type == DW_UT_split_type;
		if (type == DW_UT_skeleton || type == DW_UT_split_compile)
			unit->split_id = cursor_u64(&header);
		else if (!is_type && type != DW_UT_compile && type != DW_UT_partial)
			return false;
	} else {
		unit->abbreviations_offset = dwarf_number(&header, encoding->offset_size);
		encoding->address_size = cursor_u8(&header);
	}
	if (is_type) {
		unit->signature = cursor_u64(&header);
		unit->type_offset = dwarf_number(&header, encoding->offset_size);
	}
	unit->root = header_end - header.left;
	return !header.overrun && encoding->version >= 2 && encoding->version <= 5 &&
	       (encoding->address_size == 4 || encoding->address_size == 8) &&
	       unit->end <= dwarf_section_size(unit->file, DWARF_INFO);
}

static bool read_root(struct dwarf_unit *unit)
{
	struct dwarf_entry root;

	if (!dwarf_entry_at((struct dwarf_place){ unit, unit->root }, &root))
		return false;

	/* A split unit names no bases: its tables start right after their headers. */
	uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;

	unit->strings_base = dwarf_get(&root, ATTRIBUTE_STR_OFFSETS_BASE).number;
	unit->range_lists_base = dwarf_get(&root, ATTRIBUTE_RNGLISTS_BASE).number ?: length_size + 8;
	unit->location_lists_base = dwarf_get(&root, ATTRIBUTE_LOCLISTS_BASE).number ?: length_size + 8;
	if (!unit->strings_base && unit->encoding.version >= 5)
		unit->strings_base = length_size + 4;
	unit->addresses_base = dwarf_get(&root, ATTRIBUTE_ADDR_BASE).number;
	unit->split_ranges_base = dwarf_get(&root, ATTRIBUTE_RANGES_BASE).number;

	unit->tag = root.tag;
	unit->language = dwarf_get(&root, ATTRIBUTE_LANGUAGE).number;
	unit->base_address = dwarf_address(unit, dwarf_get(&root, ATTRIBUTE_LOW_PC));
	unit->has_lines = dwarf_has(&root, ATTRIBUTE_STMT_LIST);
	unit->line_offset = dwarf_get(&root, ATTRIBUTE_STMT_LIST).number;
	unit->directory = dwarf_string(unit, dwarf_get(&root, ATTRIBUTE_COMP_DIR));
	unit->split_name = dwarf_string(unit, dwarf_get(&root, ATTRIBUTE_DWO_NAME));
	if (dwarf_has(&root, ATTRIBUTE_DWO_ID))
		unit->split_id = root.values[ATTRIBUTE_DWO_ID].number;
	return true;
}

/* After dwz or link-time optimisation, thousands of units share one table. */
static bool find_abbreviations(struct dwarf_unit *unit, uint32_t id)
{
	struct dwarf_file *file = unit->file;
	uint64_t hash = hash_u64(unit->abbreviations_offset);

	id_table_for_each_match(probe, &file->units_by_abbreviations, hash)
		if (file->units.items[probe.id]->abbreviations_offset == unit->abbreviations_offset) {
			unit->abbreviations = file->units.items[probe.id]->abbreviations;
			return true;
		}
	unit->abbreviations = &unit->own_abbreviations;
	unit->own_abbreviations.unread =
		dwarf_window(file, DWARF_ABBREV, unit->abbreviations_offset, UINT64_MAX);
	return dwarf_allocated(file->context, id_table_insert(&file->units_by_abbreviations, hash, id));
}

static struct dwarf_unit *open_unit(struct dwarf_file *file, uint64_t start, bool of_type)
{
	uint64_t hash = hash_u64(start);

	id_table_for_each_match(probe, &file->units_by_offset, hash) {
		struct dwarf_unit *known = file->units.items[probe.id];

		if (known->start == start)
			return known->tag && (known->type_offset != 0) == of_type ? known : NULL;
	}

	struct dwarf_unit header = { .file = file, .start = start };

	if (!read_header(&header) || (header.type_offset != 0) != of_type || !dwarf_spend(file->context, 16))
		return NULL;

	struct dwarf_unit *unit = arena_copy(&file->context->arena, &header, sizeof(header));
	uint32_t id = file->units.count;

	if (!dwarf_allocated(file->context, unit && vector_push(&file->units, unit) &&
						    id_table_insert(&file->units_by_offset, hash, id)))
		return NULL;
	return find_abbreviations(unit, id) && read_root(unit) && unit->tag ? unit : NULL;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t start)
{
	return open_unit(file, start, false);
}

struct dwarf_unit *dwarf_type_unit_at(struct dwarf_file *file, uint64_t start)
{
	return open_unit(file, start, true);
}

bool dwarf_unit_signature(struct dwarf_file *file, uint64_t start, uint64_t *signature)
{
	struct dwarf_unit header = { .file = file, .start = start };
	bool is_type = read_header(&header) && header.type_offset;

	*signature = header.signature;
	return is_type;
}

static bool find_next_start(struct dwarf_file *file)
{
	uint64_t start = file->next_unit_start;
	struct cursor header = dwarf_window(file, DWARF_INFO, start, 12);
	uint8_t offset_size;
	uint64_t length = dwarf_length(&header, &offset_size);

	if (!length || !dwarf_allocated(file->context, vector_push(&file->unit_starts, start)))
		return false;
	file->next_unit_start = saturating_add(start + (offset_size == 8 ? 12 : 4), length);
	return true;
}

bool dwarf_unit_start(struct dwarf_file *file, size_t index, uint64_t *start)
{
	while (index >= file->unit_starts.count)
		if (!find_next_start(file))
			return false;
	*start = file->unit_starts.items[index];
	return true;
}

void dwarf_units_free(struct dwarf_file *file)
{
	if (!file)
		return;
	vector_for_each(unit, &file->units)
		dwarf_abbreviations_free(&(*unit)->own_abbreviations);
	dwarf_type_units_free(file->type_units);
	vector_free(&file->units);
	vector_free(&file->unit_starts);
	id_table_free(&file->units_by_offset);
	id_table_free(&file->units_by_abbreviations);
}

static uint64_t table_item(struct dwarf_file *file, enum dwarf_section table, uint64_t base, uint64_t index,
			   unsigned size, uint64_t otherwise)
{
	struct cursor item = dwarf_window(file, table, base + index * size, size);
	uint64_t value = dwarf_number(&item, size);

	return item.overrun ? otherwise : value;
}

const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
	switch (value.form) {
	case DW_FORM_string:
		return value.string;
	case DW_FORM_strp:
		return dwarf_section_string(unit->file, DWARF_STR, value.number);
	case DW_FORM_line_strp:
		return dwarf_section_string(unit->file, DWARF_LINE_STR, value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return dwarf_section_string(unit->file->supplement, DWARF_STR, value.number);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return dwarf_section_string(unit->file, DWARF_STR,
					    table_item(unit->file, DWARF_STR_OFFSETS, unit->strings_base,
						       value.number, unit->encoding.offset_size, UINT64_MAX));
	default:
		return NULL;
	}
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
	const struct dwarf_unit *linked = unit->skeleton ? unit->skeleton : unit;

	switch (value.form) {
	case DW_FORM_addr:
		return value.number;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return table_item(linked->file, DWARF_ADDR, linked->addresses_base, value.number,
				  unit->encoding.address_size, 0);
	default:
		return 0;
	}
}

uint64_t dwarf_list_offset(const struct dwarf_unit *unit, struct dwarf_value value)
{
	bool of_ranges = value.form == DW_FORM_rnglistx;
	uint64_t base = of_ranges ? unit->range_lists_base : unit->location_lists_base;

	if (!of_ranges && value.form != DW_FORM_loclistx)
		return value.number;
	return saturating_add(base, table_item(unit->file, of_ranges ? DWARF_RNGLISTS : DWARF_LOCLISTS, base,
					       value.number, unit->encoding.offset_size, UINT64_MAX));
}

static struct dwarf_place place_in(struct dwarf_file *file, uint64_t offset)
{
	if (!file)
		return (struct dwarf_place){ 0 };
	while (file->next_unit_start <= offset && find_next_start(file))
		continue;

	size_t count = vector_count_up_to(&file->unit_starts, offset);

	return (struct dwarf_place){ count ? dwarf_unit_at(file, file->unit_starts.items[count - 1]) : NULL,
				     offset };
}

struct dwarf_place dwarf_reference(struct dwarf_unit *unit, struct dwarf_value value)
{
	switch (value.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		return (struct dwarf_place){ unit, unit->start + value.number };
	case DW_FORM_ref_addr:
		return place_in(unit->file, value.number);
	case DW_FORM_ref_sig8:
		return dwarf_type_by_signature(unit->file, value.number);
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return place_in(unit->file->supplement, value.number);
	default:
		return (struct dwarf_place){ 0 };
	}
}
