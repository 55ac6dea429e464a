/* The code symbols of one or more ELF symbol tables, merged. */
#pragma once

#include "image/elf_file.h"
#include "image/symbol_table.h"

/* Zeroed, it is empty and ready. The files must outlive it. */
struct elf_symbols {
	struct symbol_table table;
	struct {
		struct elf_file *file;
		const struct elf_section *strings;
	} sources[2]; /* the dynamic table, and a full one or Go's */
	uint8_t source_count;
	bool of_data; /* set by the owner to keep variables in place of code */
	bool of_threads; /* and of those the thread-local ones, by their offsets */
};

struct elf_symbol {
	uint64_t value, size;
	uint32_t name;
	uint16_t section;
	uint8_t info, other;
};

static inline size_t elf_symbol_size(const struct elf_file *file)
{
	return file->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symbol elf_symbol_parse(const struct elf_file *file, struct cursor *cursor);

/* Adds the file's SHT_SYMTAB or SHT_DYNSYM, if it has one. */
MUST_USE struct error *elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, uint32_t type);
MUST_USE struct error *elf_symbols_finish(struct elf_symbols *symbols);

/* The value of a symbol of any kind in the file's full table, or 0. */
uint64_t elf_symbol_value(struct elf_file *file, const char *name);
