/*
 * The call frame information of one section or one JIT function, indexed by address.
 *
 * A table borrows the bytes that it is made from. It never changes, so it is safe from any thread. Damaged
 * input is no error: the table then covers less, or nothing. Making one fails only without memory.
 */
#pragma once

#include "base/address.h"
#include "base/error.h"

enum cfi_kind {
	CFI_EH_FRAME, /* a JIT's unwind record is of this kind too */
	CFI_DEBUG_FRAME
};

struct cfi_section {
	const uint8_t *bytes;
	size_t size;
	struct elf_address address;
	bool is_32_bit; /* its addresses have 4 bytes */
};

struct cfi_table;

/* `header` is .eh_frame_hdr, and may be empty. */
MUST_USE struct error *cfi_table_from_eh_frame(struct cfi_section frames, struct cfi_section header,
					       struct cfi_table **table);

MUST_USE struct error *cfi_table_from_debug_frame(struct cfi_section frames, struct cfi_table **table);

/*
 * From the data of a jitdump UNWINDING_INFO record, of which `header_size` bytes at either end are the
 * .eh_frame_hdr. The table's addresses are offsets in the function.
 */
MUST_USE struct error *cfi_table_from_jit(const uint8_t *bytes, size_t size, uint64_t header_size,
					  uint64_t code_size, struct cfi_table **table);

/* The table's entries, with the address at which their relative pointers come out right. */
struct cfi_section cfi_table_section(const struct cfi_table *table);

/* Accepts NULL. */
void cfi_table_destroy(struct cfi_table *table);
