#include "image/dwarf/type_units.h"

#include "base/interner.h"
#include "image/dwarf/package.h"

struct type_unit {
	struct dwarf_file *file; /* NULL for a signature that a package lacks */
	uint64_t start;
};

struct dwarf_type_units {
	MAP(struct type_unit) by_signature;
	VECTOR(struct dwarf_file *) parts;
};

/* Passes on `part`, which may be NULL. */
static struct dwarf_file *keep_part(struct dwarf_type_units *types, struct dwarf_file *part)
{
	return part && dwarf_allocated(part->context, vector_push(&types->parts, part)) ? part : NULL;
}

static void add_units(struct dwarf_type_units *types, struct dwarf_file *file)
{
	uint64_t start, signature;

	for (size_t i = 0; dwarf_spend(file->context, 1) && dwarf_unit_start(file, i, &start); i++) {
		if (!dwarf_unit_signature(file, start, &signature))
			continue;

		struct type_unit *unit = map_put(&types->by_signature, &signature);

		if (dwarf_allocated(file->context, unit) && !unit->file)
			*unit = (struct type_unit){ file, start };
	}
}

/* In a .dwo file, gcc gives each type unit a section of its own. */
static void add_sections(struct dwarf_type_units *types, struct dwarf_file *file)
{
	const struct elf_section *info = file->sections[DWARF_INFO], *old = file->sections[DWARF_TYPES];
	uint64_t unearned = file->elf->contents.size;

	add_units(types, file);
	vector_for_each(section, &file->elf->sections) {
		bool is_old = old && !strcmp(section->name, old->name);

		if (section->type == SHT_NOBITS || section == info ||
		    !(is_old || (info && !strcmp(section->name, info->name))))
			continue;

		struct dwarf_file *part = keep_part(types, dwarf_file_part(file));

		if (!part)
			return;
		part->sections[DWARF_INFO] = section;
		part->has_old_types = is_old;

		/* Sections of a damaged file can overlap, so together they earn no more than the file. */
		dwarf_earn(file->context, section, unearned);
		unearned -= min_u64(section->size, unearned);
		add_units(types, part);
	}
}

static const struct type_unit *find_in_package(struct dwarf_file *package, uint64_t signature)
{
	struct dwarf_type_units *types = package->type_units;
	struct type_unit *unit = map_get(&types->by_signature, &signature);

	if (unit)
		return unit;
	unit = map_put(&types->by_signature, &signature);
	if (dwarf_allocated(package->context, unit))
		unit->file = keep_part(types, dwarf_package_part(package, PACKAGE_TYPES, signature));
	return unit;
}

struct dwarf_place dwarf_type_by_signature(struct dwarf_file *file, uint64_t signature)
{
	file = file->whole ? file->whole : file;

	bool is_package = file->sections[DWARF_CU_INDEX];

	if (!file->type_units) {
		file->type_units = arena_zero(&file->context->arena, 1, sizeof(*file->type_units));
		if (!dwarf_allocated(file->context, file->type_units))
			return (struct dwarf_place){ 0 };
		if (!is_package)
			add_sections(file->type_units, file);
	}

	const struct type_unit *found = is_package ? find_in_package(file, signature)
						   : map_get(&file->type_units->by_signature, &signature);
	struct dwarf_unit *unit = found && found->file ? dwarf_type_unit_at(found->file, found->start) : NULL;

	if (!unit || unit->signature != signature)
		return (struct dwarf_place){ 0 };
	return (struct dwarf_place){ unit, unit->start + unit->type_offset };
}

void dwarf_type_units_free(struct dwarf_type_units *types)
{
	if (!types)
		return;
	vector_for_each(part, &types->parts)
		dwarf_units_free(*part);
	vector_free(&types->parts);
	map_free(&types->by_signature);
}
