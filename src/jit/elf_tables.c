/* The tables by which a reader finds its way in an image: symbols, sections, segments and the ELF header. */
#include <elf.h>

#include "jit/image.h"

static const struct {
	const char *name;
	uint32_t type, flags;
} kinds[SECTION_KINDS] = {
	[SECTION_TEXT] = { ".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR },
	[SECTION_EH_FRAME] = { ".eh_frame", SHT_PROGBITS, SHF_ALLOC },
	[SECTION_EH_FRAME_HDR] = { ".eh_frame_hdr", SHT_PROGBITS, SHF_ALLOC },
	[SECTION_BUILD_ID] = { ".note.gnu.build-id", SHT_NOTE, SHF_ALLOC },
	[SECTION_DEBUG_LINE] = { ".debug_line", SHT_PROGBITS },
	[SECTION_DEBUG_RANGES] = { ".debug_ranges", SHT_PROGBITS },
	[SECTION_DEBUG_INFO] = { ".debug_info", SHT_PROGBITS },
	[SECTION_DEBUG_ABBREV] = { ".debug_abbrev", SHT_PROGBITS },
	[SECTION_DEBUG_ARANGES] = { ".debug_aranges", SHT_PROGBITS },
	[SECTION_ARM_ATTRIBUTES] = { ".ARM.attributes", SHT_ARM_ATTRIBUTES },
	[SECTION_SYMTAB] = { ".symtab", SHT_SYMTAB },
	[SECTION_STRTAB] = { ".strtab", SHT_STRTAB },
	[SECTION_SHSTRTAB] = { ".shstrtab", SHT_STRTAB },
};

/* Tells disassemblers that Thumb code starts here. */
static const char thumb_mark[] = "$t";

static bool is_thumb(const struct new_image *image)
{
	return image->options.flags & SONDE_ELF_THUMB;
}

/* For the size of a struct in the image's class. */
#define SIZE_OF(image, type) ((image)->word == 8 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static uint32_t section_index(const struct new_image *image, enum section_kind kind)
{
	uint32_t index = 1;

	for (enum section_kind earlier = 0; earlier < kind; earlier++)
		index += image->sections[earlier].size > 0;
	return index;
}

static uint64_t address_of(const struct new_image *image, size_t offset)
{
	return image->address + offset - image->sections[SECTION_TEXT].offset;
}

static void put_symbol(struct new_image *image, uint32_t name, uint8_t info, uint64_t value, uint32_t size)
{
	struct bytes *out = &image->out;

	put_number(out, name, 4);
	if (image->word == 4) {
		put_word(image, value);
		put_word(image, size);
	}
	put_number(out, info, 1);
	put_number(out, STV_DEFAULT, 1);
	put_number(out, section_index(image, SECTION_TEXT), 2);
	if (image->word == 8) {
		put_word(image, value);
		put_word(image, size);
	}
}

static void put_symbols(struct new_image *image)
{
	const struct sonde_elf_symbol *symbols = image->options.symbols;
	struct bytes *out = &image->out;
	size_t name = 1 + sizeof(thumb_mark);

	put_padding(out, 0, image->word);

	size_t start = out->size;

	put_zeros(out, SIZE_OF(image, Sym));
	if (is_thumb(image))
		put_symbol(image, 1, ELF32_ST_INFO(STB_LOCAL, STT_NOTYPE), image->address, 0);
	for (size_t i = 0; i < image->options.symbol_count; i++) {
		put_symbol(image, name, ELF32_ST_INFO(STB_GLOBAL, STT_FUNC),
			   (image->address + symbols[i].offset) | is_thumb(image), symbols[i].size);
		name += strlen(symbols[i].name) + 1;
	}
	end_section(image, SECTION_SYMTAB, start);
	start = out->size;
	put_string(out, "");
	put_string(out, thumb_mark);
	for (size_t i = 0; i < image->options.symbol_count; i++)
		put_string(out, symbols[i].name);
	end_section(image, SECTION_STRTAB, start);
}

/* Without them LLVM's disassembler knows only the instructions of ARMv4. */
static void put_arm_attributes(struct new_image *image)
{
	/* Tags with their values: ARMv7-A with both instruction sets, VFPv4, NEON and division. */
	static const uint8_t attributes[] = { 6, 10, 7, 'A', 8, 1, 9, 2, 10, 5, 12, 2, 44, 2 };
	static const char vendor[] = "aeabi";
	const size_t file_size = 1 + 4 + sizeof(attributes);
	struct bytes *out = &image->out;
	size_t start = out->size;

	put_number(out, 'A', 1); /* the format's version */
	put_number(out, 4 + sizeof(vendor) + file_size, 4);
	put_string(out, vendor);
	put_number(out, 1, 1); /* they hold for the whole file */
	put_number(out, file_size, 4);
	put_bytes(out, attributes, sizeof(attributes));
	end_section(image, SECTION_ARM_ATTRIBUTES, start);
}

static void put_section_header(struct new_image *image, enum section_kind kind, uint32_t name)
{
	struct section section = image->sections[kind];
	struct bytes *out = &image->out;
	bool symbols = kind == SECTION_SYMTAB, loaded = kinds[kind].flags & SHF_ALLOC;
	uint64_t address = loaded ? address_of(image, section.offset) : 0;
	uint64_t alignment = symbols ? image->word : loaded && !(address % 4) ? 4 : 1;

	put_number(out, name, 4);
	put_number(out, kinds[kind].type, 4);
	put_word(image, kinds[kind].flags);
	put_word(image, address);
	put_word(image, section.offset);
	put_word(image, section.size);
	put_number(out, symbols ? section_index(image, SECTION_STRTAB) : 0, 4);
	put_number(out, symbols ? 1 + is_thumb(image) : 0, 4); /* the first global symbol */
	put_word(image, alignment);
	put_word(image, symbols ? SIZE_OF(image, Sym) : 0);
}

/* Returns where the headers start. */
static size_t put_sections(struct new_image *image)
{
	struct bytes *out = &image->out;
	uint32_t names[SECTION_KINDS];
	size_t start = out->size;

	put_string(out, "");
	for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
		names[kind] = out->size - start;
		if (image->sections[kind].size || kind == SECTION_SHSTRTAB)
			put_string(out, kinds[kind].name);
	}
	end_section(image, SECTION_SHSTRTAB, start);
	put_padding(out, 0, image->word);
	start = out->size;
	put_zeros(out, SIZE_OF(image, Shdr));
	for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++)
		if (image->sections[kind].size)
			put_section_header(image, kind, names[kind]);
	return start;
}

static void put_segment(struct new_image *image, uint32_t type, struct section extent)
{
	uint32_t flags = type == PT_LOAD ? PF_R | PF_X : PF_R;

	put_number(&image->out, type, 4);
	if (image->word == 8)
		put_number(&image->out, flags, 4);
	put_word(image, extent.offset);
	put_word(image, address_of(image, extent.offset));
	put_word(image, address_of(image, extent.offset));
	put_word(image, extent.size);
	put_word(image, extent.size);
	if (image->word == 4)
		put_number(&image->out, flags, 4);
	put_word(image, type == PT_LOAD ? IMAGE_ALIGNMENT : 4);
}

static void put_file_header(struct new_image *image, size_t section_headers)
{
	struct bytes *out = &image->out;
	struct section note = image->sections[SECTION_BUILD_ID];
	struct section unwind_header = image->sections[SECTION_EH_FRAME_HDR];

	put_bytes(out, ELFMAG, SELFMAG);
	put_number(out, image->word == 8 ? ELFCLASS64 : ELFCLASS32, 1);
	put_number(out, ELFDATA2LSB, 1);
	put_number(out, EV_CURRENT, 1);
	put_padding(out, 0, EI_NIDENT);
	put_number(out, ET_DYN, 2);
	put_number(out, image->options.machine, 2);
	put_number(out, EV_CURRENT, 4);
	put_word(image, image->address | is_thumb(image));
	put_word(image, SIZE_OF(image, Ehdr));
	put_word(image, section_headers);
	put_number(out, image->options.machine == EM_ARM ? EF_ARM_EABI_VER5 : 0, 4);
	put_number(out, SIZE_OF(image, Ehdr), 2);
	put_number(out, SIZE_OF(image, Phdr), 2);
	put_number(out, unwind_header.size ? 3 : 2, 2);
	put_number(out, SIZE_OF(image, Shdr), 2);
	put_number(out, section_index(image, SECTION_KINDS), 2);
	put_number(out, section_index(image, SECTION_SHSTRTAB), 2);
	put_segment(image, PT_LOAD, (struct section){ 0, note.offset + note.size });
	put_segment(image, PT_NOTE, note);
	if (unwind_header.size)
		put_segment(image, PT_GNU_EH_FRAME, unwind_header);
}

void sonde_put_elf_tables(struct new_image *image)
{
	if (image->options.machine == EM_ARM)
		put_arm_attributes(image);
	put_symbols(image);

	size_t section_headers = put_sections(image), size = image->out.size;

	if (image->out.failed)
		return;
	image->out.size = 0;
	put_file_header(image, section_headers);
	image->out.size = size;
}
