/* The headers and the dynamic section of a runtime's binary, as they lie in the process. */
#include <elf.h>

#include "runtime/attach.h"

enum {
	MAX_SEGMENTS = 64,
	MAX_DYNAMIC_ENTRIES = 1024,
	MAX_RELOCATIONS = 1 << 17 /* of those that have a symbol */
};

static uint64_t find_segment(const struct runtime_attachment *attachment, uint32_t type, uint64_t *bias)
{
	uint64_t base = attachment->binary.base, found = 0;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	*bias = base;
	memory_read(attachment->memory, base, &header, sizeof(header));
	for (size_t i = 0; i < min_u64(header.e_phnum, MAX_SEGMENTS); i++) {
		memory_read(attachment->memory, base + header.e_phoff + i * sizeof(segment), &segment,
			    sizeof(segment));
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			*bias = base - segment.p_vaddr;
		if (segment.p_type == type)
			found = segment.p_vaddr;
	}
	return found ? found + *bias : 0;
}

uint64_t attach_segment(const struct runtime_attachment *attachment, uint32_t type)
{
	return find_segment(attachment, type, &(uint64_t){ 0 });
}

uint64_t attach_dynamic_value(const struct runtime_attachment *attachment, int64_t tag)
{
	uint64_t dynamic = attach_segment(attachment, PT_DYNAMIC);
	Elf64_Dyn entry = { .d_tag = DT_NEEDED };

	for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES && entry.d_tag != DT_NULL; i++) {
		memory_read(attachment->memory, dynamic + i * sizeof(entry), &entry, sizeof(entry));
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

/* glibc adds the bias to the addresses in the dynamic section, and musl does not. */
static uint64_t dynamic_address(const struct runtime_attachment *attachment, int64_t tag, uint64_t bias)
{
	uint64_t value = attach_dynamic_value(attachment, tag);

	return value < attachment->binary.base ? value + bias : value;
}

/* The answer is in the global offset table. A binary without an entry there uses its own definition. */
uint64_t attach_variable(const struct runtime_attachment *attachment, const char *name)
{
	struct runtime_memory *memory = attachment->memory;
	uint64_t address = attach_symbol(attachment, name), bias;
	uint32_t wanted = attachment->arch == ARCH_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	CLEANUP(buffer_free) struct buffer relocations = { 0 };
	Elf64_Rela relocation;
	Elf64_Sym symbol;

	find_segment(attachment, PT_DYNAMIC, &bias);

	uint64_t symbols = dynamic_address(attachment, DT_SYMTAB, bias);
	uint64_t end = attach_dynamic_value(attachment, DT_RELASZ) / sizeof(relocation);
	uint64_t first = attach_dynamic_value(attachment, DT_RELACOUNT);

	if (address && first < end)
		memory_append(memory, dynamic_address(attachment, DT_RELA, bias) + first * sizeof(relocation),
			      min_u64(end - first, MAX_RELOCATIONS) * sizeof(relocation), &relocations);
	for (size_t done = 0; done < relocations.size && !memory->failed; done += sizeof(relocation)) {
		memcpy(&relocation, relocations.bytes + done, sizeof(relocation));
		if (ELF64_R_TYPE(relocation.r_info) != wanted)
			continue;
		memory_read(memory, symbols + ELF64_R_SYM(relocation.r_info) * sizeof(symbol), &symbol,
			    sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF && bias + symbol.st_value == address)
			return memory_u64(memory, bias + relocation.r_offset);
	}
	return memory->failed ? 0 : address;
}
