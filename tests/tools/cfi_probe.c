/*
 * Drives the CFI interpreter for tests: cfi_probe FILE eh_frame|unindexed|debug_frame. Each line of input is
 * an ELF address. Each answer is "-", or the row there in the notation of readelf's frames-interp, with DWARF
 * numbers for the registers: "r7+16 6:c-16 16:c-8".
 */
#include <inttypes.h>
#include <stdio.h>

#include "image/code.h"
#include "unwind/cfi_row.h"

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(1);
	}
}

static struct cfi_section section_of(struct image *image, enum unwind_section which)
{
	struct image_section section;

	check(image_unwind_section(image, which, &section));
	return (struct cfi_section){ section.bytes, section.size, section.address,
				     image_arch(image) == ARCH_I386 };
}

static void print_row(const struct cfi_row *row)
{
	static const char *const words[] = {
		[CFI_SAME] = "s",	 [CFI_AT_OFFSET] = "c",	      [CFI_IS_OFFSET] = "v",
		[CFI_IN_REGISTER] = "r", [CFI_AT_EXPRESSION] = "exp", [CFI_IS_EXPRESSION] = "vexp"
	};

	if (row->cfa.how == CFI_IN_REGISTER)
		printf("r%d%+" PRId64, row->cfa.source, (int64_t)row->cfa.offset);
	else
		printf("exp");
	for (int number = 0; number < FRAME_REGISTERS; number++) {
		const struct cfi_rule *rule = &row->registers[number];

		if (words[rule->how])
			printf(" %d:%s", number, words[rule->how]);
		if (rule->how == CFI_AT_OFFSET || rule->how == CFI_IS_OFFSET)
			printf("%+" PRId64, (int64_t)rule->offset);
		if (rule->how == CFI_IN_REGISTER)
			printf("%d", rule->source);
	}
	printf("\n");
}

int main(int count, char **arguments)
{
	struct image *image;
	struct cfi_table *table;
	struct cfi_section header = { 0 };
	char line[64];

	if (count != 3)
		return 2;
	check(image_open(&(struct image_identity){ .path = arguments[1] }, &(struct image_search){ 0 },
			 &image));
	if (!strcmp(arguments[2], "eh_frame"))
		header = section_of(image, SECTION_EH_FRAME_HDR);
	if (!strcmp(arguments[2], "debug_frame"))
		check(cfi_table_from_debug_frame(section_of(image, SECTION_DEBUG_FRAME), &table));
	else
		check(cfi_table_from_eh_frame(section_of(image, SECTION_EH_FRAME), header, &table));
	while (fgets(line, sizeof(line), stdin)) {
		struct elf_address address = ELF_ADDRESS(strtoull(line, NULL, 16));
		struct cfi_entry entry;
		struct cfi_row row;

		if (cfi_table_find(table, address, &entry) && cfi_row_at(&entry, address, &row))
			print_row(&row);
		else
			printf("-\n");
	}
	cfi_table_destroy(table);
	image_close(image);
	return 0;
}
