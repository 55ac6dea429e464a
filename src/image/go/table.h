/*
 * Go's function table, .gopclntab. The runtime needs it for its own tracebacks, so it survives stripping.
 *
 * A header leads to an index of functions by address. Each function has a record, which leads to its name and
 * to tables that map its addresses to a file, a line and an inlined call. Go 1.16, 1.18 and 1.20 each changed
 * the layout. Since 1.18 addresses are offsets from bases that only the runtime's `moduledata` holds.
 *
 * Damaged input is no error: the table then covers less, or nothing.
 */
#pragma once

#include "image/elf_file.h"

enum go_version {
	GO_NONE,
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20
};

struct go_relocation {
	uint64_t address, value;
};

struct go_table {
	enum go_version version;
	struct elf_file *file;
	uint8_t quantum; /* the unit of distances in code */
	uint64_t count; /* of functions */
	uint64_t text; /* the base of the functions' addresses */
	uint64_t data; /* the base of their trees of inlined calls, or 0 where it is not known */
	bool data_sought;
	uint64_t module; /* the address of `moduledata`, or 0 */

	/* Parts of the table, each as a section of its own. */
	struct elf_section names, index, records, file_numbers, file_names, values;

	VECTOR(struct go_relocation)
	relocations; /* by address, if pointers are left to the loader */
};

/* Leaves `version` at GO_NONE if the file has no valid table. Fails only without memory. */
MUST_USE struct error *go_table_open(struct go_table *table, struct elf_file *file);
void go_table_close(struct go_table *table);

static inline unsigned go_word_size(const struct go_table *table)
{
	return table->file->wide ? 8 : 4;
}

/* Empty unless one section holds all of them. */
struct cursor go_bytes_at(const struct go_table *table, uint64_t address, uint64_t size);

/* The pointer at `address`, as it is once the file is loaded at its ELF addresses. 0 if there is none. */
uint64_t go_pointer_at(const struct go_table *table, uint64_t address);

/* Where the function `number` starts. For `count`, where the last one ends. */
uint64_t go_function_start(const struct go_table *table, uint64_t number);

/* Where its record is in `records`. */
uint64_t go_function_record(const struct go_table *table, uint64_t number);
