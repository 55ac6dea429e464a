/* The entries of .eh_frame and .debug_frame: an FDE for each function, and the CIEs that they share. */
#pragma once

#include "base/eh_pointer.h"
#include "unwind/cfi_table.h"

/* An FDE together with its CIE. */
struct cfi_entry {
	struct cfi_section section;
	uint64_t start, size; /* of the code */
	struct cursor common_program, program;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
	bool may_have_handlers; /* for exceptions, or to clean up after them */
};

/* `cursor` runs over a part of `section`. A pointer that cannot be worked out from the file fails it. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, const struct cfi_section *section);

/* Moves `*offset` past the CIE or FDE there. Returns false at the end of the section. */
bool cfi_entry_skip(const struct cfi_section *section, uint64_t *offset);

/* Returns false unless there is a valid FDE at `offset`. */
bool cfi_entry_read(const struct cfi_section *section, enum cfi_kind kind, uint64_t offset,
		    struct cfi_entry *entry);

/* Finds the FDE that covers `address`. Accepts a NULL table. */
bool cfi_table_find(const struct cfi_table *table, struct elf_address address, struct cfi_entry *entry);
