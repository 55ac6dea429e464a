#include "image/relocatable.h"

#include "base/text.h"
#include "image/elf_symbols.h"

enum {
	NOWHERE = 1 << 12 /* DWARF takes 0 for discarded code */
};

/*
 * The kernel sizes these while it loads the module, so whatever follows one has moved by an unknown amount.
 */
static bool grows(const struct elf_section *section)
{
	return !strcmp(section->name, ".plt") || !strcmp(section->name, ".text.ftrace_trampoline");
}

static void mark_for_relocation(struct elf_file *file)
{
	vector_for_each(table, &file->sections) {
		if ((table->type != SHT_RELA && table->type != SHT_REL) ||
		    table->info >= file->sections.count)
			continue;

		struct elf_section *section = &file->sections.items[table->info];

		if (!(section->flags & SHF_ALLOC) && !section->unpacked &&
		    text_starts_with(section->name, ".debug_")) {
			section->relocations = table;
			section->compressed = true;
		}
	}
}

bool elf_place_module(struct elf_file *file, uint64_t base)
{
	uint64_t offset = 0, elsewhere = NOWHERE;
	bool is_known = true, has_text = false;

	if (file->type != ET_REL)
		return false;
	vector_for_each(section, &file->sections) {
		uint64_t alignment =
			section->alignment & (section->alignment - 1) ? 1 : max_u64(section->alignment, 1);
		bool stays = section->flags & SHF_EXECINSTR && !text_starts_with(section->name, ".init");

		section->address = 0;
		if (!(section->flags & SHF_ALLOC))
			continue;
		is_known &= !stays || !grows(section);
		if (stays && is_known) {
			section->address = base + align_up(offset, alignment);
			offset = align_up(offset, alignment) + section->size;
			has_text |= text_starts_with(section->name, ".text");
		} else {
			section->address = elsewhere;
			elsewhere += (uint32_t)section->size;
		}
	}
	mark_for_relocation(file);
	return has_text;
}

/* The bytes that a relocation sets to an address or offset; 0 for one that sets nothing, -1 for any other. */
static int width_of(uint16_t machine, uint32_t type)
{
	if (!type)
		return 0;
	if (machine == EM_X86_64)
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : -1;
	if (machine == EM_AARCH64)
		return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : -1;
	return -1;
}

static bool apply(struct elf_file *file, struct elf_section *section, struct cursor entry,
		  struct cursor symbols)
{
	uint64_t offset = cursor_u64(&entry), info = cursor_u64(&entry), value = cursor_u64(&entry);
	int width = width_of(file->machine, ELF64_R_TYPE(info));

	cursor_bytes(&symbols, ELF64_R_SYM(info) * sizeof(Elf64_Sym));
	value += elf_symbol_parse(file, &symbols).value;
	if (width < 0 || symbols.overrun || saturating_add(offset, width) > section->size)
		return false;
	for (int i = 0; i < width; i++)
		section->unpacked[offset + i] = value >> 8 * i;
	return true;
}

void elf_relocate(struct elf_file *file, struct elf_section *section)
{
	const struct elf_section *table = section->relocations;
	struct cursor entries = elf_section_all(file, table);
	struct cursor symbols = elf_section_all(file, elf_section_linked(file, table));
	bool good = file->wide && table->type == SHT_RELA && !entries.overrun &&
		    file->swapped == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	while (good && entries.left >= sizeof(Elf64_Rela))
		good = apply(file, section, cursor_split(&entries, sizeof(Elf64_Rela)), symbols);
	if (!good)
		section->size = 0;
}
