/* A unit of .debug_info, and what the values of its entries mean. */
#pragma once

#include "image/dwarf/entry.h"
#include "image/dwarf/range_index.h"

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t start, root, end; /* offsets of the header, of the first entry, and past the last */
	struct dwarf_encoding encoding;
	struct dwarf_abbreviations *abbreviations; /* `own_abbreviations`, or an earlier unit's */
	struct dwarf_abbreviations own_abbreviations;
	uint64_t abbreviations_offset;
	uint64_t signature, type_offset; /* of a type unit; the offset is 0 for any other */

	/* From the first entry. */
	uint32_t tag, language;
	const char *directory, *split_name; /* or NULL */
	uint64_t split_id;
	uint64_t base_address, line_offset;
	uint64_t strings_base, addresses_base, range_lists_base, location_lists_base, split_ranges_base;
	bool has_lines;

	const struct dwarf_unit *skeleton; /* for a split unit, its stand-in in the program */

	/* See image/dwarf/call_operators.h. */
	bool has_call_operators;
	const struct call_operator *call_operators;
};

/* Where an entry is. */
struct dwarf_place {
	struct dwarf_unit *unit; /* NULL for nowhere */
	uint64_t offset;
};

/* The unit whose header is at `start`, or NULL. Each finds only its own kind. */
struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t start);
struct dwarf_unit *dwarf_type_unit_at(struct dwarf_file *file, uint64_t start);

/* Reads just the header. False unless it is that of a type unit. */
MUST_USE bool dwarf_unit_signature(struct dwarf_file *file, uint64_t start, uint64_t *signature);

/* Sets `*start` to where unit number `index` starts. False past the last. */
MUST_USE bool dwarf_unit_start(struct dwarf_file *file, size_t index, uint64_t *start);

/* Frees what the file's units hold outside the arena. Accepts NULL. */
void dwarf_units_free(struct dwarf_file *file);

/* The unit's bytes from `offset` to its end. */
struct cursor dwarf_unit_bytes(const struct dwarf_unit *unit, uint64_t offset);

MUST_USE static inline bool dwarf_next_entry(struct dwarf_unit *unit, struct cursor *cursor,
					     struct dwarf_entry *entry)
{
	return dwarf_read_entry(unit->file->context, unit->abbreviations, unit->encoding, cursor, entry);
}

/* Reads one entry without loading all of its unit. */
MUST_USE bool dwarf_entry_at(struct dwarf_place place, struct dwarf_entry *entry);

/* These give NULL, 0 or nowhere for a value that is absent, damaged or of another class. */
const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);

/* An entry of the unit's table in .debug_addr. */
static inline uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	return dwarf_address(unit, (struct dwarf_value){ DW_FORM_addrx, .number = index });
}
struct dwarf_place dwarf_reference(struct dwarf_unit *unit, struct dwarf_value value);

/* Where the list of ranges or locations that `value` names is in its section; past the end if damaged. */
uint64_t dwarf_list_offset(const struct dwarf_unit *unit, struct dwarf_value value);

/* Adds the code that `entry` covers to `index`, with `value`. */
void dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, range_index *index,
		      uint64_t value);
