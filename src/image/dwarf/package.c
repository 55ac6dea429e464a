#include "image/dwarf/package.h"

enum {
	HEADER_SIZE = 16,
	MAX_COLUMNS = 16,
	COLUMN_OLD_TYPES = 2
};

struct index {
	struct dwarf_file *package;
	enum dwarf_section section;
	bool is_standard;
	uint64_t columns, rows, slots;
};

struct dwarf_file *dwarf_package_new(struct dwarf_context *context, struct elf_file *elf)
{
	struct elf_section *units = elf ? elf_section_named(elf, ".debug_cu_index") : NULL;
	struct dwarf_file *package = units ? dwarf_file_new(context, elf, ".dwo") : NULL;

	if (!package) {
		elf_file_close(elf);
		return NULL;
	}
	package->sections[DWARF_CU_INDEX] = units;
	package->sections[DWARF_TU_INDEX] = elf_section_named(elf, ".debug_tu_index");
	return package;
}

static uint64_t number_at(const struct index *index, uint64_t offset, unsigned size)
{
	struct cursor number = dwarf_window(index->package, index->section, offset, size);

	return dwarf_number(&number, size);
}

static bool read_header(struct index *index)
{
	index->is_standard = number_at(index, 0, 2) == 5;
	index->columns = number_at(index, 4, 4);
	index->rows = number_at(index, 8, 4);
	index->slots = number_at(index, 12, 4);
	return (index->is_standard || number_at(index, 0, 4) == 2) && index->columns <= MAX_COLUMNS &&
	       HEADER_SIZE + 12 * index->slots + 4 * index->columns * (1 + 2 * index->rows) <=
		       dwarf_section_size(index->package, index->section);
}

/* Rows count from 1, and 0 is none. */
static uint64_t find_row(const struct index *index, uint64_t id)
{
	uint64_t mask = index->slots - 1, slot = id & mask;

	for (uint64_t tried = 0; tried < index->slots && dwarf_spend(index->package->context, 1); tried++) {
		uint64_t row = number_at(index, HEADER_SIZE + 8 * index->slots + 4 * slot, 4);

		if (!row || number_at(index, HEADER_SIZE + 8 * slot, 8) == id)
			return row <= index->rows ? row : 0;
		slot = (slot + ((id >> 32 & mask) | 1)) & mask;
	}
	return 0;
}

/* DWARF_SECTION_COUNT for one that is not read. */
static enum dwarf_section section_of(const struct index *index, uint64_t column)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case COLUMN_OLD_TYPES:
		return DWARF_TYPES;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_LOCLISTS:
		return index->is_standard ? DWARF_LOCLISTS : DWARF_LOC;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return index->is_standard ? DWARF_RNGLISTS : DWARF_SECTION_COUNT;
	default:
		return DWARF_SECTION_COUNT;
	}
}

static struct elf_section *slice(struct dwarf_file *package, enum dwarf_section which, uint64_t offset,
				 uint64_t size)
{
	if (!size || offset + size > dwarf_section_size(package, which))
		return NULL;

	struct elf_section *part =
		arena_copy(&package->context->arena, package->sections[which], sizeof(*part));

	if (dwarf_allocated(package->context, part)) {
		part->offset += offset;
		part->size = size;
		part->unpacked = part->unpacked ? part->unpacked + offset : NULL;
	}
	return part;
}

struct dwarf_file *dwarf_package_part(struct dwarf_file *package, enum package_index which, uint64_t id)
{
	struct index index = { package, which == PACKAGE_UNITS ? DWARF_CU_INDEX : DWARF_TU_INDEX };
	uint64_t row = read_header(&index) ? find_row(&index, id) : 0;
	struct dwarf_file *part = row ? dwarf_file_part(package) : NULL;

	if (!part)
		return NULL;
	memset(part->sections, 0, sizeof(part->sections));
	part->sections[DWARF_STR] = package->sections[DWARF_STR];

	/* A row of the sections' numbers comes first, then the rows of offsets, then those of sizes. */
	for (uint64_t column = 0; column < index.columns; column++) {
		uint64_t top = HEADER_SIZE + 12 * index.slots + 4 * column, row_size = 4 * index.columns;
		enum dwarf_section section = section_of(&index, number_at(&index, top, 4));

		if (section != DWARF_SECTION_COUNT)
			part->sections[section] =
				slice(package, section, number_at(&index, top + row * row_size, 4),
				      number_at(&index, top + (index.rows + row) * row_size, 4));
	}
	part->has_old_types = which == PACKAGE_TYPES && !index.is_standard;
	if (part->has_old_types)
		part->sections[DWARF_INFO] = part->sections[DWARF_TYPES];
	return part;
}
