#include "image/got.h"

#include "image/internal.h"

static uint64_t target_of(struct elf_file *file, const struct elf_section *relocations, uint64_t info,
			  uint64_t addend)
{
	bool is_x86 = file->machine == EM_X86_64;
	size_t size = elf_symbol_size(file);

	if (ELF64_R_TYPE(info) == (is_x86 ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE))
		return addend;
	if (ELF64_R_TYPE(info) != (is_x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT))
		return 0;

	struct cursor entry = elf_section_range(file, elf_section_linked(file, relocations),
						ELF64_R_SYM(info) * size, size);

	return elf_symbol_parse(file, &entry).value;
}

static struct error *read_slots(struct image *image, const struct elf_section *table)
{
	struct elf_file *file = image->file;
	const struct elf_section *relocations = elf_section_named(file, ".rela.dyn");

	/* The linker fills in what needs no relocation, and what a packed one is relative to. */
	for (struct cursor slots = elf_section_all(file, table); slots.left;)
		TRY_ALLOC(vector_push(&image->got_targets, cursor_u64(&slots)));
	for (struct cursor all = elf_section_all(file, relocations); all.left;) {
		uint64_t slot = (cursor_u64(&all) - table->address) / sizeof(uint64_t);
		uint64_t info = cursor_u64(&all), addend = cursor_u64(&all);

		if (slot < image->got_targets.count)
			image->got_targets.items[slot] = target_of(file, relocations, info, addend);
	}
	return NULL;
}

struct error *image_got_target(struct image *image, struct elf_address slot, uint64_t *target)
{
	const struct elf_section *table =
		image->file && image->file->wide ? elf_section_named(image->file, ".got") : NULL;

	*target = 0;
	if (!table || slot.value - table->address >= table->size)
		return NULL;
	if (!image->got_targets.count)
		TRY(read_slots(image, table));
	if ((slot.value - table->address) / sizeof(uint64_t) < image->got_targets.count)
		*target = image->got_targets.items[(slot.value - table->address) / sizeof(uint64_t)];
	return NULL;
}
