#include "image/go/table.h"

#include "base/sort.h"

enum {
	HEADER_START = 8, /* the magic number, two zeros, the quantum and the size of a pointer */
	MAX_HEADER_SIZE = HEADER_START + 8 * 8,
	MAX_CANDIDATES = 16,

	/* Words of `moduledata`. */
	MODULE_NAMES = 1,
	MODULE_CODE_END = 21,
	MODULE_TEXT = 22
};

struct cursor go_bytes_at(const struct go_table *table, uint64_t address, uint64_t size)
{
	vector_for_each(section, &table->file->sections)
		if (section->flags & SHF_ALLOC && section->type != SHT_NOBITS &&
		    address - section->address < section->size)
			return elf_section_range(table->file, section, address - section->address, size);
	return elf_section_range(table->file, NULL, 0, 0);
}

static uint64_t relocated(const struct go_table *table, uint64_t address, uint64_t stored)
{
	size_t count = stored ? 0 : vector_count_up_to(&table->relocations, address);

	return count && table->relocations.items[count - 1].address == address
		       ? table->relocations.items[count - 1].value
		       : stored;
}

uint64_t go_pointer_at(const struct go_table *table, uint64_t address)
{
	struct cursor word = go_bytes_at(table, address, go_word_size(table));

	return relocated(table, address, elf_word(table->file, &word));
}

static unsigned index_field_size(const struct go_table *table)
{
	return table->version >= GO_1_18 ? 4 : go_word_size(table);
}

static uint64_t index_field(const struct go_table *table, uint64_t number)
{
	unsigned size = index_field_size(table);
	struct cursor field = elf_section_range(table->file, &table->index, number * size, size);

	return size == 4 ? cursor_u32(&field) : cursor_u64(&field);
}

uint64_t go_function_start(const struct go_table *table, uint64_t number)
{
	uint64_t stored = index_field(table, 2 * number);

	if (table->version >= GO_1_18)
		return table->text + stored;
	return relocated(table, table->index.address + 2 * number * go_word_size(table), stored);
}

uint64_t go_function_record(const struct go_table *table, uint64_t number)
{
	return index_field(table, 2 * number + 1);
}

/* The rest of a section from `offset` on. */
static struct elf_section part_from(const struct elf_section *whole, uint64_t offset)
{
	offset = min_u64(offset, whole->size);
	return (struct elf_section){ .name = "",
				     .address = whole->address + offset,
				     .offset = whole->offset + offset,
				     .size = whole->size - offset };
}

static enum go_version version_of(const struct elf_file *file, struct cursor header)
{
	static const uint32_t magics[] = {
		[GO_1_2] = 0xfffffffb, [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1
	};
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);
	uint8_t quantum = cursor_u8(&header), word_size = cursor_u8(&header);

	if (padding || (quantum != 1 && quantum != 2 && quantum != 4) || word_size != (file->wide ? 8 : 4))
		return GO_NONE;
	for (enum go_version version = GO_1_2; version <= GO_1_20; version++)
		if (magic == magics[version])
			return version;
	return GO_NONE;
}

/* Before Go 1.16 all offsets count from the header, and that of the file numbers follows the index. */
static void divide_old(struct go_table *table, const struct elf_section *whole)
{
	table->names = table->records = table->file_names = table->values = *whole;
	table->index = part_from(whole, HEADER_START + go_word_size(table));

	struct cursor offset = elf_section_range(table->file, &table->index,
						 (2 * table->count + 1) * go_word_size(table), 4);

	table->file_numbers = part_from(whole, cursor_u32(&offset));
}

static void divide(struct go_table *table, const struct elf_section *whole, struct cursor *header)
{
	struct elf_section *const parts[] = { &table->names, &table->file_numbers, &table->file_names,
					      &table->values, &table->records };

	elf_word(table->file, header); /* the number of files */
	if (table->version >= GO_1_18)
		elf_word(table->file, header); /* `text`, which Go 1.26 leaves out */
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		*parts[i] = part_from(whole, elf_word(table->file, header));
		if (i)
			parts[i - 1]->size -= min_u64(parts[i]->size, parts[i - 1]->size);
	}
	table->index = table->records;
}

/* `moduledata` starts with pointers to the header and to the names. */
static uint64_t find_module(const struct go_table *table, uint64_t header)
{
	const struct elf_section *section = elf_section_named(table->file, ".go.module");
	unsigned word_size = go_word_size(table);

	section = section ? section : elf_section_named(table->file, ".noptrdata");
	for (struct cursor words = elf_section_all(table->file, section); words.left >= word_size;) {
		uint64_t address = section->address + section->size - words.left;

		if (relocated(table, address, elf_word(table->file, &words)) == header &&
		    go_pointer_at(table, address + (uint64_t)MODULE_NAMES * word_size) ==
			    table->names.address)
			return address;
	}
	return 0;
}

/* Whether there is a table at the start of `whole` whose functions can be placed. */
static bool adopt(struct go_table *table, struct elf_section whole)
{
	struct cursor header = elf_section_range(table->file, &whole, 0, MAX_HEADER_SIZE);
	uint64_t word_size = go_word_size(table);

	table->version = version_of(table->file, header);
	if (!table->version)
		return false;
	table->quantum = cursor_bytes(&header, HEADER_START)[6];
	table->count = elf_word(table->file, &header);
	if (table->version == GO_1_2)
		divide_old(table, &whole);
	else
		divide(table, &whole, &header);
	if (!table->count || table->count >= table->index.size / 2 / index_field_size(table) ||
	    elf_section_range(table->file, &table->index, 0, 2 * table->count * index_field_size(table))
		    .overrun)
		return false;
	if (table->version < GO_1_18)
		return go_function_start(table, 0) &&
		       go_function_start(table, 0) < go_function_start(table, table->count);
	table->module = find_module(table, whole.address);
	table->text = go_pointer_at(table, table->module + MODULE_TEXT * word_size);

	/* The ends differ if a linker has moved parts of the code apart, and the offsets then mislead. */
	return table->module && go_function_start(table, table->count) ==
					go_pointer_at(table, table->module + MODULE_CODE_END * word_size);
}

/* An external linker merges the table of position-independent code into a section with other data. */
static bool search(struct go_table *table, const struct elf_section *section)
{
	unsigned tried = 0;

	for (struct cursor rest = elf_section_all(table->file, section); rest.left && tried < MAX_CANDIDATES;
	     cursor_bytes(&rest, go_word_size(table))) {
		if (!version_of(table->file, rest))
			continue;
		if (adopt(table, part_from(section, section->size - rest.left)))
			return true;
		tried++;
	}
	return false;
}

static bool find_table(struct go_table *table)
{
	const struct elf_section *own = elf_section_named(table->file, ".gopclntab");

	own = own ? own : elf_section_named(table->file, ".data.rel.ro.gopclntab");
	return own ? adopt(table, part_from(own, 0))
		   : search(table, elf_section_named(table->file, ".data.rel.ro"));
}

/* Keeps those that name no symbol, whose addend is the ELF address that they point at. */
static struct error *read_relocations(struct go_table *table)
{
	struct elf_file *file = table->file;
	const struct elf_section *section = elf_section_named(file, ".rela.dyn");

	section = section ? section : elf_section_named(file, ".rela");
	for (struct cursor all = elf_section_all(file, section); all.left;) {
		uint64_t address = elf_word(file, &all), info = elf_word(file, &all);
		struct go_relocation relocation = { address, elf_word(file, &all) };

		if (!(file->wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info)))
			TRY_ALLOC(vector_push(&table->relocations, relocation));
	}
	TRY_ALLOC(vector_sort_by_key(&table->relocations));
	return NULL;
}

struct error *go_table_open(struct go_table *table, struct elf_file *file)
{
	*table = (struct go_table){ .file = file };
	if (!file || !elf_section_named(file, ".noptrdata") || find_table(table))
		return NULL;

	/* Some linkers store a pointer in its relocation alone. */
	table->version = GO_NONE;
	TRY(read_relocations(table));
	if (!find_table(table))
		table->version = GO_NONE;
	return NULL;
}

void go_table_close(struct go_table *table)
{
	vector_free(&table->relocations);
}
