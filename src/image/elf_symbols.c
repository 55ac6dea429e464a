#include "image/elf_symbols.h"

enum {
	SYMBOLS_AT_ONCE = 4096
};

struct elf_symbol elf_symbol_parse(const struct elf_file *file, struct cursor *cursor)
{
	struct elf_symbol symbol = { .name = cursor_u32(cursor) };

	if (!file->wide) {
		symbol.value = cursor_u32(cursor);
		symbol.size = cursor_u32(cursor);
	}
	symbol.info = cursor_u8(cursor);
	symbol.other = cursor_u8(cursor);
	symbol.section = cursor_u16(cursor);
	if (file->wide) {
		symbol.value = cursor_u64(cursor);
		symbol.size = cursor_u64(cursor);
	}
	if (file->type == ET_REL && symbol.section < min_u64(file->sections.count, SHN_LORESERVE))
		symbol.value += file->sections.items[symbol.section].address;
	return symbol;
}

static struct error *name_entry(void *owner, const struct symbol_entry *entry, const char **name)
{
	struct elf_symbols *symbols = owner;

	*name = elf_section_string(symbols->sources[entry->source].file,
				   symbols->sources[entry->source].strings, entry->name);
	return NULL;
}

/* Assemblers for ARM and RISC-V mark runs of code and data with $x, $d and the like, and leak .L labels. */
static bool is_marker(struct elf_file *file, const struct elf_section *strings, uint32_t offset)
{
	if (file->machine != EM_ARM && file->machine != EM_AARCH64 && file->machine != EM_RISCV)
		return false;

	const char *name = elf_section_string(file, strings, offset);

	return !name || name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

static bool names_code(struct elf_file *file, const struct elf_section *strings,
		       const struct elf_symbol *symbol)
{
	if (!symbol->name || symbol->section >= min_u64(file->sections.count, SHN_LORESERVE) ||
	    !(file->sections.items[symbol->section].flags & SHF_EXECINSTR))
		return false;
	switch (ELF64_ST_TYPE(symbol->info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
	case STT_OBJECT:
		return true;
	case STT_NOTYPE:
		/* Hidden labels are what tools such as annobin leave behind. */
		if (!symbol->size && (ELF64_ST_VISIBILITY(symbol->other) == STV_HIDDEN ||
				      ELF64_ST_VISIBILITY(symbol->other) == STV_INTERNAL))
			return false;
		return !is_marker(file, strings, symbol->name);
	default:
		return false;
	}
}

static bool names_data(const struct elf_file *file, const struct elf_symbol *symbol, unsigned type)
{
	return symbol->name && symbol->size && ELF64_ST_TYPE(symbol->info) == type && symbol->section &&
	       symbol->section < min_u64(file->sections.count, SHN_LORESERVE);
}

static struct symbol_entry make_entry(const struct elf_file *file, const struct elf_symbol *symbol)
{
	const struct elf_section *section = &file->sections.items[symbol->section];
	unsigned binding = ELF64_ST_BIND(symbol->info), type = ELF64_ST_TYPE(symbol->info);
	struct symbol_entry entry = {
		.start = symbol->value,
		.name = symbol->name,
		.binding = binding == STB_GLOBAL ? BINDING_GLOBAL
			   : binding == STB_WEAK ? BINDING_WEAK
						 : BINDING_LOCAL,
		.unsized = !symbol->size,
		.kind = type == STT_NOTYPE	? SYMBOL_LABEL
			: type == STT_GNU_IFUNC ? SYMBOL_INDIRECT
						: SYMBOL_PLAIN,
	};

	if (file->machine == EM_ARM && (type == STT_FUNC || type == STT_GNU_IFUNC))
		entry.start &= ~(uint64_t)1; /* the mark of Thumb code */

	uint64_t into_section = entry.start - section->address;
	uint64_t available = into_section < section->size ? section->size - into_section : 0;

	entry.size = min_u64(entry.unsized ? available : symbol->size, UINT32_MAX);
	return entry;
}

static struct error *add_run(struct elf_symbols *symbols, uint8_t source, struct cursor run)
{
	struct elf_file *file = symbols->sources[source].file;

	while (run.left >= elf_symbol_size(file)) {
		struct elf_symbol symbol = elf_symbol_parse(file, &run);

		if (symbols->of_data ? !names_data(file, &symbol, symbols->of_threads ? STT_TLS : STT_OBJECT)
				     : !names_code(file, symbols->sources[source].strings, &symbol))
			continue;

		struct symbol_entry entry = make_entry(file, &symbol);

		entry.source = source;
		if (entry.size)
			TRY_ALLOC(vector_push(&symbols->table.entries, entry));
	}
	return NULL;
}

struct error *elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, uint32_t type)
{
	struct elf_section *section = file ? elf_section_of_type(file, type) : NULL;

	if (!section || section->compressed || symbols->source_count == ARRAY_SIZE(symbols->sources))
		return NULL;

	uint8_t source = symbols->source_count++;
	struct elf_section *strings = elf_section_linked(file, section);
	size_t run_size = SYMBOLS_AT_ONCE * elf_symbol_size(file);
	CLEANUP(free_pointer) uint8_t *run = malloc(run_size);

	TRY_ALLOC(run);
	TRY(elf_section_unpack(file, strings));
	symbols->sources[source].file = file;
	symbols->sources[source].strings = strings;
	for (uint64_t done = 0; done < section->size; done += run_size) {
		size_t size = min_u64(run_size, section->size - done);

		if (!paged_file_copy(&file->contents, section->offset + done, run, size))
			break;
		TRY(add_run(symbols, source, cursor_over(run, size, file->swapped)));
	}
	return NULL;
}

struct error *elf_symbols_finish(struct elf_symbols *symbols)
{
	return symbol_table_finish(&symbols->table, name_entry, symbols);
}

uint64_t elf_symbol_value(struct elf_file *file, const char *name)
{
	const struct elf_section *section = elf_section_of_type(file, SHT_SYMTAB);
	const struct elf_section *strings = elf_section_linked(file, section);

	for (struct cursor all = elf_section_all(file, section); all.left;) {
		struct elf_symbol symbol = elf_symbol_parse(file, &all);
		const char *found = symbol.section ? elf_section_string(file, strings, symbol.name) : NULL;

		if (found && !strcmp(found, name))
			return symbol.value;
	}
	return 0;
}
