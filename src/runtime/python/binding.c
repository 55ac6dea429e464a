#include "runtime/python/binding.h"

#include <elf.h>

enum {
	MAX_DYNAMIC_ENTRIES = 1024,
	MAX_RELOCATIONS = 1 << 17 /* of those that have a symbol */
};

struct dynamic_tables {
	uint64_t bias, symbols, relocations, relocation_count;
};

/* Returns the address of the dynamic section of a shared library or a PIE, or 0. */
static uint64_t find_dynamic(struct runtime_memory *memory, uint64_t base, uint64_t *bias)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint64_t dynamic = 0;

	memory_read(memory, base, &header, sizeof(header));
	*bias = base;
	for (size_t i = 0; header.e_type == ET_DYN && i < header.e_phnum && !memory->failed; i++) {
		memory_read(memory, base + header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			*bias = base - segment.p_vaddr;
		else if (segment.p_type == PT_DYNAMIC)
			dynamic = segment.p_vaddr;
	}
	return dynamic ? *bias + dynamic : 0;
}

/* glibc adds the bias to the addresses in the dynamic section, and musl does not. */
static struct dynamic_tables find_tables(struct runtime_memory *memory, uint64_t base)
{
	struct dynamic_tables tables = { 0 };
	uint64_t dynamic = find_dynamic(memory, base, &tables.bias), relative_count = 0;
	Elf64_Dyn entry = { .d_tag = DT_NEEDED };

	for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES && entry.d_tag != DT_NULL; i++) {
		memory_read(memory, dynamic + i * sizeof(entry), &entry, sizeof(entry));

		uint64_t value = entry.d_un.d_val, address = value < base ? value + tables.bias : value;

		if (entry.d_tag == DT_SYMTAB)
			tables.symbols = address;
		else if (entry.d_tag == DT_RELA)
			tables.relocations = address;
		else if (entry.d_tag == DT_RELASZ)
			tables.relocation_count = value / sizeof(Elf64_Rela);
		else if (entry.d_tag == DT_RELACOUNT)
			relative_count = value;
	}
	relative_count = min_u64(relative_count, tables.relocation_count);
	tables.relocations += relative_count * sizeof(Elf64_Rela);
	tables.relocation_count = min_u64(tables.relocation_count - relative_count, MAX_RELOCATIONS);
	return tables;
}

/* The answer is in the global offset table. A binary without an entry there uses its own definition. */
uint64_t python_bound_variable(struct runtime_attachment *attachment, const char *name)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t address = attach_symbol(attachment, name);
	uint32_t wanted = attachment->arch == ARCH_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	struct dynamic_tables tables = find_tables(memory, attachment->binary.base);
	CLEANUP(buffer_free) struct buffer relocations = { 0 };

	if (address && tables.relocation_count)
		memory_append(memory, tables.relocations, tables.relocation_count * sizeof(Elf64_Rela),
			      &relocations);
	for (size_t done = 0; done < relocations.size && !memory->failed; done += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation;
		Elf64_Sym symbol;

		memcpy(&relocation, relocations.bytes + done, sizeof(relocation));
		if (ELF64_R_TYPE(relocation.r_info) != wanted)
			continue;
		memory_read(memory, tables.symbols + ELF64_R_SYM(relocation.r_info) * sizeof(symbol), &symbol,
			    sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF && tables.bias + symbol.st_value == address)
			return memory_u64(memory, tables.bias + relocation.r_offset);
	}
	return memory->failed ? 0 : address;
}
