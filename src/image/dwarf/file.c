#include "image/dwarf/file.h"

#include <stdio.h>

enum {
	STEPS_PER_BYTE = 4
};

void dwarf_earn(struct dwarf_context *context, const struct elf_section *section, uint64_t max)
{
	if (section && !section->compressed)
		context->budget += STEPS_PER_BYTE * min_u64(section->size, max);
}

struct dwarf_file *dwarf_file_new(struct dwarf_context *context, struct elf_file *elf, const char *suffix)
{
	static const char *const names[] = {
		[DWARF_INFO] = "info",	   [DWARF_ABBREV] = "abbrev",
		[DWARF_ADDR] = "addr",	   [DWARF_ARANGES] = "aranges",
		[DWARF_LINE] = "line",	   [DWARF_LINE_STR] = "line_str",
		[DWARF_LOC] = "loc",	   [DWARF_LOCLISTS] = "loclists",
		[DWARF_RANGES] = "ranges", [DWARF_RNGLISTS] = "rnglists",
		[DWARF_STR] = "str",	   [DWARF_STR_OFFSETS] = "str_offsets",
		[DWARF_TYPES] = "types",
	};
	struct dwarf_file *file = arena_zero(&context->arena, 1, sizeof(*file));

	if (!dwarf_allocated(context, file))
		return NULL;
	file->context = context;
	file->elf = elf;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char name[32];

		snprintf(name, sizeof(name), ".debug_%s%s", names[i], suffix);
		file->sections[i] = elf_section_named(elf, name);

		/*
		 * gcc gives each type unit of a .dwo file its own section of this name, ahead of the code's.
		 */
		vector_for_each(section, &elf->sections)
			if (section->type != SHT_NOBITS && !strcmp(section->name, name))
				file->sections[i] = section;
		dwarf_earn(context, file->sections[i], elf->contents.size);
	}
	return file;
}

struct dwarf_file *dwarf_file_part(struct dwarf_file *whole)
{
	struct dwarf_file *part = arena_alloc(&whole->context->arena, sizeof(*part));

	if (!dwarf_allocated(whole->context, part))
		return NULL;
	*part = (struct dwarf_file){ whole->context, whole->elf, .supplement = whole->supplement,
				     .whole = whole };
	memcpy(part->sections, whole->sections, sizeof(part->sections));
	return part;
}

static struct elf_section *unpacked(struct dwarf_file *file, enum dwarf_section which)
{
	struct elf_section *section = file->sections[which];

	if (UNLIKELY(section && section->compressed)) {
		struct error *error = elf_section_unpack(file->elf, section);

		if (!dwarf_allocated(file->context, !error))
			file->sections[which] = NULL;
		error_destroy(error);
		dwarf_earn(file->context, section, UINT64_MAX);
	}
	return file->sections[which];
}

uint64_t dwarf_section_size(struct dwarf_file *file, enum dwarf_section which)
{
	const struct elf_section *section = unpacked(file, which);

	return section ? section->size : 0;
}

const char *dwarf_section_string(struct dwarf_file *file, enum dwarf_section which, uint64_t offset)
{
	return file ? elf_section_string(file->elf, unpacked(file, which), offset) : NULL;
}

struct cursor dwarf_window(struct dwarf_file *file, enum dwarf_section which, uint64_t offset, uint64_t size)
{
	uint64_t total = dwarf_section_size(file, which);

	return elf_section_range(file->elf, file->sections[which], offset,
				 offset < total ? min_u64(size, total - offset) : 1);
}
