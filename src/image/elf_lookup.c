#include "image/elf_lookup.h"

#include "image/elf_symbols.h"

/* Returns the value of the symbol at `index`, if that is the definition of `name`; else 0. */
static uint64_t value_if_named(struct elf_file *file, const struct elf_section *table, uint64_t index,
			       const char *name)
{
	struct cursor entry =
		elf_section_range(file, table, index * elf_symbol_size(file), elf_symbol_size(file));
	struct elf_symbol symbol = elf_symbol_parse(file, &entry);
	const char *found = symbol.section
				    ? elf_section_string(file, elf_section_linked(file, table), symbol.name)
				    : NULL;

	return found && !strcmp(found, name) ? symbol.value : 0;
}

static uint32_t word_at(struct elf_file *file, const struct elf_section *section, uint64_t offset)
{
	struct cursor word = elf_section_range(file, section, offset, sizeof(uint32_t));

	return cursor_u32(&word);
}

/* The table is a header, a Bloom filter, the buckets, and a hash for each symbol from `first` on. */
static uint64_t find_by_gnu_hash(struct elf_file *file, const struct elf_section *hashes,
				 const struct elf_section *table, const char *name)
{
	struct cursor header = elf_section_range(file, hashes, 0, 16);
	uint32_t bucket_count = cursor_u32(&header), first = cursor_u32(&header), hash = 5381;
	uint64_t buckets = 16 + (uint64_t)cursor_u32(&header) * (file->wide ? 8 : 4);
	uint64_t chains = buckets + 4ULL * bucket_count;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	if (!bucket_count)
		return 0;
	for (uint64_t index = word_at(file, hashes, buckets + 4ULL * (hash % bucket_count));
	     index && index >= first && chains + 4 * (index - first) < hashes->size; index++) {
		uint32_t listed = word_at(file, hashes, chains + 4 * (index - first));
		uint64_t value = (listed | 1) == (hash | 1) ? value_if_named(file, table, index, name) : 0;

		if (value || listed & 1)
			return value;
	}
	return 0;
}

uint64_t elf_exported_value(struct elf_file *file, const char *name)
{
	const struct elf_section *table = elf_section_of_type(file, SHT_DYNSYM);
	const struct elf_section *hashes = elf_section_of_type(file, SHT_GNU_HASH);
	uint64_t count = table ? table->size / elf_symbol_size(file) : 0, value = 0;

	if (count <= 1)
		return elf_symbol_value(file, name);
	if (hashes)
		return find_by_gnu_hash(file, hashes, table, name);
	for (uint64_t index = 1; index < count && !value; index++)
		value = value_if_named(file, table, index, name);
	return value;
}

bool elf_any_needed(struct elf_file *file, bool (*visit)(const char *name))
{
	const struct elf_section *dynamic = elf_section_of_type(file, SHT_DYNAMIC);

	for (struct cursor entries = elf_section_all(file, dynamic); entries.left;) {
		uint64_t tag = elf_word(file, &entries), value = elf_word(file, &entries);
		const char *name =
			tag == DT_NEEDED && !entries.overrun
				? elf_section_string(file, elf_section_linked(file, dynamic), value)
				: NULL;

		if (name && visit(name))
			return true;
	}
	return false;
}
