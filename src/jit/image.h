/* An ELF image while it is being written, front to back, by elf.c and the writers of its parts. */
#pragma once

#include <sonde/elf.h>

#include "jit/bytes.h"

enum {
	IMAGE_HEADERS_SIZE = 0x100, /* room for the ELF header and the program headers */
	IMAGE_ALIGNMENT = 16 /* addresses and offsets agree modulo this */
};

/* In the order of the file. Those that stay empty are left out. */
enum section_kind {
	SECTION_TEXT,
	SECTION_EH_FRAME,
	SECTION_EH_FRAME_HDR,
	SECTION_BUILD_ID,
	SECTION_DEBUG_LINE,
	SECTION_DEBUG_RANGES,
	SECTION_DEBUG_INFO,
	SECTION_DEBUG_ABBREV,
	SECTION_DEBUG_ARANGES,
	SECTION_ARM_ATTRIBUTES,
	SECTION_SYMTAB,
	SECTION_STRTAB,
	SECTION_SHSTRTAB,
	SECTION_KINDS
};

struct section {
	size_t offset, size;
};

struct new_image {
	struct sonde_jit_code code;
	struct sonde_elf_options options;
	unsigned word; /* the size of an address */
	uint64_t address; /* of the code */
	struct bytes out;
	struct section sections[SECTION_KINDS];
};

static inline void put_word(struct new_image *image, uint64_t value)
{
	put_number(&image->out, value, image->word);
}

/* Makes a section of what was added since `start`. */
static inline void end_section(struct new_image *image, enum section_kind kind, size_t start)
{
	image->sections[kind] = (struct section){ start, image->out.size - start };
}

/* Adds .debug_line, and gives the number in it of each inlined call's file. False without memory. */
MUST_USE bool sonde_put_debug_line(struct new_image *image, uint32_t *call_files);

/* Adds all DWARF sections, for code that has lines. False without memory. */
MUST_USE bool sonde_put_dwarf(struct new_image *image);

/* Adds the symbols and the section headers, and fills in the headers at the start. */
void sonde_put_elf_tables(struct new_image *image);
