#include "image/strip.h"

#include "base/text.h"

static void set_word(const struct elf_file *file, char *at, uint64_t value)
{
	if (file->wide)
		memcpy(at, &value, sizeof(value));
	else
		memcpy(at, &(uint32_t){ value }, sizeof(uint32_t));
}

static bool is_dwarf(const struct elf_section *section)
{
	return !(section->flags & SHF_ALLOC) &&
	       (text_starts_with(section->name, ".debug_") || text_starts_with(section->name, ".zdebug_")) &&
	       strcmp(section->name, ".debug_frame") != 0;
}

struct error *strip_plan_make(struct elf_file *file, struct strip_plan *plan)
{
	size_t entry_size = file->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	size_t table_field = file->wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff);
	size_t offset_field = file->wide ? offsetof(Elf64_Shdr, sh_offset) : offsetof(Elf32_Shdr, sh_offset);
	struct cursor header = elf_file_range(file, 0, sizeof(Elf64_Ehdr));
	struct cursor field = elf_file_range(file, table_field, sizeof(uint64_t));
	struct cursor table = elf_file_range(file, elf_word(file, &field), file->sections.count * entry_size);
	uint64_t loaded = sizeof(Elf64_Ehdr);

	if (header.overrun || table.overrun || file->swapped || !elf_section_named(file, ".debug_info"))
		return NULL;
	vector_for_each(segment, &file->segments)
		loaded = max_u64(loaded, saturating_add(segment->offset, segment->file_size));
	buffer_append(&plan->header, header.at, header.left);
	buffer_append(&plan->table, table.at, table.left);
	TRY_ALLOC(!plan->header.failed && !plan->table.failed &&
		  vector_push(&plan->pieces, (struct strip_piece){ 0, 0, loaded }));

	uint64_t end = min_u64(loaded, file->contents.size);

	for (size_t i = 1; i < file->sections.count; i++) {
		const struct elf_section *section = &file->sections.items[i];
		char *entry = plan->table.bytes + i * entry_size;

		if (is_dwarf(section)) {
			memcpy(entry + offsetof(Elf64_Shdr, sh_type), &(uint32_t){ SHT_NOBITS },
			       sizeof(uint32_t));
		} else if (section->type != SHT_NOBITS &&
			   saturating_add(section->offset, section->size) > loaded) {
			end = align_up(end, sizeof(uint64_t));
			TRY_ALLOC(vector_push(&plan->pieces,
					      (struct strip_piece){ section->offset, end, section->size }));
			set_word(file, entry + offset_field, end);
			end += min_u64(section->size, file->contents.size);
		}
	}
	end = align_up(end, sizeof(uint64_t));
	set_word(file, plan->header.bytes + table_field, end);
	plan->size = end + plan->table.size < file->contents.size ? end + plan->table.size : 0;
	return NULL;
}

void strip_plan_free(struct strip_plan *plan)
{
	vector_free(&plan->pieces);
	buffer_free(&plan->header);
	buffer_free(&plan->table);
}
