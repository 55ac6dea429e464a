/*
 * A reader for the part of DWARF 2 to 5 that leads from an address to functions, lines and parameters.
 *
 *	address -> unit (.debug_aranges, or the units' own ranges)
 *		-> function (the unit's index)   -> inlined calls (the function's tree)
 *		-> line (the unit's line table)
 *
 * Each step is built when an address first needs it. libdw cannot work that way: before it answers anything
 * it inflates every compressed section, locations included, and it sorts a whole line table through
 * pointers. Either step alone takes longer than all lookups of a typical profile do here.
 *
 * Damage is no error: whatever cannot be read is absent. A lack of memory also makes things absent, and is
 * noted in the context, so that only the outermost call has to check.
 */
#pragma once

#include "base/arena.h"
#include "base/id_table.h"
#include "image/dwarf/constants.h"
#include "image/elf_file.h"

/* What all DWARF files of an image share. */
struct dwarf_context {
	struct arena arena;
	uint64_t code_start, code_end; /* linkers move what they discard to 0, 1 or -1, outside of these */
	uint64_t budget;
	bool out_of_memory;
};

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_ADDR,
	DWARF_ARANGES,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_LOC,
	DWARF_LOCLISTS,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_TYPES,
	DWARF_CU_INDEX, /* these two are set only in a package */
	DWARF_TU_INDEX,
	DWARF_SECTION_COUNT
};

enum {
	PACKAGE_PLACES = 4
};

struct dwarf_file {
	struct dwarf_context *context;
	struct elf_file *elf;
	struct elf_section *sections[DWARF_SECTION_COUNT];
	struct dwarf_file *supplement; /* what dwz moved out to be shared; or NULL */
	struct dwarf_file *whole; /* see dwarf_file_part(); or NULL */
	bool has_old_types; /* DWARF_INFO is in truth .debug_types */
	struct dwarf_type_units *type_units; /* of a whole file; NULL until a signature is met */

	/* Of the program's own file: the .dwp files that lie where its package may be. */
	struct dwarf_file *packages[PACKAGE_PLACES];
	bool packages_sought;

	VECTOR(struct dwarf_unit *) units; /* those opened so far */
	struct id_table units_by_offset, units_by_abbreviations;
	u64_vector unit_starts; /* of the units from the first to the furthest one needed */
	uint64_t next_unit_start;
};

/*
 * `suffix` is ".dwo" in a split unit's file and "" elsewhere. `elf` stays the caller's. NULL without memory.
 */
struct dwarf_file *dwarf_file_new(struct dwarf_context *context, struct elf_file *elf, const char *suffix);

/* A second view of `whole`, whose sections the caller changes. It owns no ELF file. NULL without memory. */
struct dwarf_file *dwarf_file_part(struct dwarf_file *whole);

/* Notes a failed allocation, and passes `succeeded` on. */
static inline bool dwarf_allocated(struct dwarf_context *context, bool succeeded)
{
	context->out_of_memory |= !succeeded;
	return succeeded;
}

/*
 * Parts of a damaged file can all point at the same long list, which would take quadratic time and memory.
 * So work is paid for from a budget that grows with the bytes read, and that valid files never use up.
 */
static inline bool dwarf_spend(struct dwarf_context *context, uint64_t steps)
{
	context->budget -= min_u64(steps, context->budget);
	return context->budget;
}

/* Adds to the budget for up to `max` bytes of a section, unless that is NULL or compressed. */
void dwarf_earn(struct dwarf_context *context, const struct elf_section *section, uint64_t max);

/* Each of these decompresses its section on first use. */
uint64_t dwarf_section_size(struct dwarf_file *file, enum dwarf_section which);
const char *dwarf_section_string(struct dwarf_file *file, enum dwarf_section which, uint64_t offset);

/* At most `size` bytes, fewer where the section ends. */
struct cursor dwarf_window(struct dwarf_file *file, enum dwarf_section which, uint64_t offset, uint64_t size);

/* A number of 1, 2, 3, 4 or 8 bytes. */
static inline uint64_t dwarf_number(struct cursor *cursor, unsigned size)
{
	if (size == 4)
		return cursor_u32(cursor);
	if (size == 8)
		return cursor_u64(cursor);

	bool big_endian = cursor->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value = big_endian ? value << 8 | cursor_u8(cursor)
				   : value | (uint64_t)cursor_u8(cursor) << 8 * i;
	return value;
}

/* The length that opens a unit or a table. Its own form tells whether offsets take 4 or 8 bytes. */
static inline uint64_t dwarf_length(struct cursor *cursor, uint8_t *offset_size)
{
	uint32_t length = cursor_u32(cursor);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor_u64(cursor) : length;
}

static inline bool dwarf_is_code(const struct dwarf_context *context, uint64_t start, uint64_t end)
{
	return start >= context->code_start && start < context->code_end && start < end;
}
