#include "image/fingerprint.h"

#include <endian.h>
#include <libdeflate.h>

#include "image/elf_symbols.h"

enum {
	PIECE_SIZE = 16 << 10,
	PIECES_OF_A_SECTION = 8,
	MAX_SECTIONS = 32,
	MAX_FUNCTIONS = 2048,
	FUNCTIONS_FOR_A_NAME = 32, /* in a file that has the most */
	MAX_NAME_LENGTH = 255,
	SMALL_STRING_TABLE = 256 << 10,
	SYMBOLS_AT_ONCE = 1024
};

static bool has_fixed_place(const struct elf_section *section)
{
	return section->size && (section->flags & SHF_EXECINSTR || !strcmp(section->name, ".rodata"));
}

/* The tables stand for what pieces of a large section miss: where functions start, and what is exported. */
static bool counts_as_code(const struct elf_section *section)
{
	return has_fixed_place(section) || section->type == SHT_GNU_HASH ||
	       !strcmp(section->name, ".eh_frame_hdr") || !strcmp(section->name, ".gopclntab");
}

static const struct elf_section *plain_lines(const struct elf_file *file)
{
	const struct elf_section *lines = elf_section_named(file, ".debug_line");

	return lines && !lines->compressed && !lines->unpacked ? lines : NULL;
}

static bool has_part(const struct elf_file *file, enum fingerprint_part part)
{
	if (part == FINGERPRINT_LINES)
		return plain_lines(file);
	if (part == FINGERPRINT_FUNCTION_COUNT || part == FINGERPRINT_FUNCTIONS)
		return elf_section_of_type(file, SHT_SYMTAB);
	vector_for_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR && section->size)
			return part == FINGERPRINT_LAYOUT || section->type != SHT_NOBITS;
	return false;
}

static uint32_t sum_number(uint32_t sum, uint64_t number)
{
	return libdeflate_crc32(sum, &(uint64_t){ htole64(number) }, sizeof(number));
}

/* All of a small section, and evenly spaced pieces of a large one. */
static uint32_t sum_contents(struct elf_file *file, const struct elf_section *section)
{
	uint64_t step = max_u64(section->size / PIECES_OF_A_SECTION, PIECE_SIZE);
	uint32_t sum = sum_number(0, section->size);
	uint8_t piece[PIECE_SIZE];

	for (uint64_t i = 0; i < PIECES_OF_A_SECTION && i * step < section->size; i++) {
		size_t size = min_u64(section->size - i * step, PIECE_SIZE);

		if (paged_file_copy(&file->contents, saturating_add(section->offset, i * step), piece, size))
			sum = libdeflate_crc32(sum, piece, size);
	}
	return sum;
}

/* Tools such as patchelf reorder the sections' headers, hence a plain sum. */
static uint32_t sum_sections(struct elf_file *file, enum fingerprint_part part)
{
	uint32_t sum = 0, count = 0;

	vector_for_each(section, &file->sections) {
		if (!(part == FINGERPRINT_CODE ? counts_as_code(section) : has_fixed_place(section)))
			continue;
		if (part != FINGERPRINT_CODE)
			sum += sum_number(sum_number(0, section->address),
					  part == FINGERPRINT_LAYOUT ? section->size : section->offset);
		else if (section->type != SHT_NOBITS && count++ < MAX_SECTIONS)
			sum += sum_contents(file, section);
	}
	return sum;
}

/* Without its version. The names lie all over a large table, so little of that is read. */
static uint32_t sum_name(struct elf_file *file, const struct elf_section *strings, uint32_t offset)
{
	char name[MAX_NAME_LENGTH + 1] = "";
	size_t size =
		strings && offset < strings->size ? min_u64(strings->size - offset, MAX_NAME_LENGTH) : 0;

	if (size && strings->size <= SMALL_STRING_TABLE) {
		struct cursor all = elf_section_all(file, strings);

		if (all.left)
			memcpy(name, all.at + offset, size);
	} else if (size &&
		   !paged_file_copy(&file->contents, saturating_add(strings->offset, offset), name, size)) {
		return 0;
	}
	return libdeflate_crc32(0, name, strcspn(name, "@"));
}

struct function {
	uint64_t address;
	uint32_t size, name;
};

/* From the table's end, where the global symbols are. Returns how many. */
static uint32_t list_functions(struct elf_file *file, const struct elf_section *table,
			       struct function functions[MAX_FUNCTIONS])
{
	size_t size = elf_symbol_size(file);
	uint32_t count = 0;

	for (uint64_t left = table->size / size; left && count < MAX_FUNCTIONS;) {
		size_t taken = min_u64(left, SYMBOLS_AT_ONCE);
		struct cursor run = elf_section_range(file, table, (left - taken) * size, taken * size);

		left = run.overrun ? 0 : left - taken;
		for (; run.left && count < MAX_FUNCTIONS; run.left -= size) {
			struct cursor entry = cursor_over(run.at + run.left - size, size, file->swapped);
			struct elf_symbol symbol = elf_symbol_parse(file, &entry);

			if (symbol.section && ELF64_ST_TYPE(symbol.info) == STT_FUNC)
				functions[count++] =
					(struct function){ symbol.value, symbol.size, symbol.name };
		}
	}
	return count;
}

/* Their order does not count. In a large file each name takes a read, so the address chooses a few. */
static void sum_functions(struct elf_file *file)
{
	const struct elf_section *table = elf_section_of_type(file, SHT_SYMTAB);
	const struct elf_section *strings = elf_section_linked(file, table);
	struct function functions[MAX_FUNCTIONS];
	uint32_t count = list_functions(file, table, functions);
	uint64_t sum = 0;

	for (const struct function *function = functions; function < functions + count; function++) {
		uint32_t mark = sum_number(0, function->address);

		if (count < MAX_FUNCTIONS || mark % FUNCTIONS_FOR_A_NAME == 0)
			mark = sum_name(file, strings, function->name);
		sum += mark * (2 * function->address + 1) + function->size;
	}
	file->fingerprint.parts[FINGERPRINT_FUNCTION_COUNT] = count;
	file->fingerprint.parts[FINGERPRINT_FUNCTIONS] = sum_number(0, sum) ?: 1;
}

static uint32_t part_of(struct elf_file *file, enum fingerprint_part part)
{
	uint32_t *known = &file->fingerprint.parts[part];

	if (*known || !has_part(file, part))
		return *known;
	paged_file_hold(&file->contents);
	if (part == FINGERPRINT_FUNCTION_COUNT || part == FINGERPRINT_FUNCTIONS)
		sum_functions(file);
	else if (part == FINGERPRINT_LINES)
		*known = sum_contents(file, plain_lines(file)) ?: 1;
	else
		*known = sum_sections(file, part) ?: 1;
	paged_file_release(&file->contents);
	return *known;
}

struct fingerprint fingerprint_of(struct elf_file *file)
{
	for (int part = 0; part < FINGERPRINT_PART_COUNT; part++)
		part_of(file, part);
	return file->fingerprint;
}

uint64_t fingerprint_names_hash(struct elf_file *file)
{
	return part_of(file, FINGERPRINT_FUNCTION_COUNT) == MAX_FUNCTIONS ? elf_names_hash(file) : 0;
}

static bool part_differs(const struct fingerprint *wanted, struct elf_file *file, enum fingerprint_part part)
{
	return wanted->parts[part] && part_of(file, part) && part_of(file, part) != wanted->parts[part];
}

bool fingerprint_rules_out(const struct fingerprint *wanted, struct elf_file *file)
{
	/* With the same code, another number of functions means that some were stripped. */
	return part_differs(wanted, file, FINGERPRINT_LAYOUT) ||
	       part_differs(wanted, file, FINGERPRINT_CODE) ||
	       part_differs(wanted, file, FINGERPRINT_LINES) ||
	       (part_differs(wanted, file, FINGERPRINT_FUNCTIONS) &&
		part_of(file, FINGERPRINT_FUNCTION_COUNT) == wanted->parts[FINGERPRINT_FUNCTION_COUNT]);
}

bool fingerprint_rules_out_copy(const struct fingerprint *wanted, struct elf_file *file)
{
	return part_differs(wanted, file, FINGERPRINT_OFFSETS) || fingerprint_rules_out(wanted, file);
}

bool fingerprints_differ(struct elf_file *one, struct elf_file *other)
{
	struct fingerprint shared = { 0 };

	for (int part = 0; part < FINGERPRINT_PART_COUNT; part++)
		if (has_part(other, part))
			shared.parts[part] = part_of(one, part);
	return fingerprint_rules_out(&shared, other);
}
