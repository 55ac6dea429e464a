/* Debugging information entries, read through their unit's abbreviations. Only some attributes are kept. */
#pragma once

#include "image/dwarf/form.h"

enum dwarf_attribute {
	ATTRIBUTE_IGNORED,
	ATTRIBUTE_SIBLING,
	ATTRIBUTE_NAME,
	ATTRIBUTE_LINKAGE_NAME,
	ATTRIBUTE_ABSTRACT_ORIGIN,
	ATTRIBUTE_SPECIFICATION,
	ATTRIBUTE_LOW_PC,
	ATTRIBUTE_HIGH_PC,
	ATTRIBUTE_RANGES,
	ATTRIBUTE_CALL_FILE,
	ATTRIBUTE_CALL_LINE,
	ATTRIBUTE_STMT_LIST,
	ATTRIBUTE_COMP_DIR,
	ATTRIBUTE_STR_OFFSETS_BASE,
	ATTRIBUTE_ADDR_BASE,
	ATTRIBUTE_RNGLISTS_BASE,
	ATTRIBUTE_RANGES_BASE,
	ATTRIBUTE_DWO_NAME,
	ATTRIBUTE_DWO_ID,
	ATTRIBUTE_LANGUAGE,
	ATTRIBUTE_TYPE,
	ATTRIBUTE_SIGNATURE,
	ATTRIBUTE_BYTE_SIZE,
	ATTRIBUTE_ALIGNMENT,
	ATTRIBUTE_ENCODING,
	ATTRIBUTE_MEMBER_LOCATION,
	ATTRIBUTE_BIT_SIZE,
	ATTRIBUTE_BIT_OFFSET,
	ATTRIBUTE_DATA_BIT_OFFSET,
	ATTRIBUTE_LOWER_BOUND,
	ATTRIBUTE_UPPER_BOUND,
	ATTRIBUTE_ITEM_COUNT,
	ATTRIBUTE_CONST_VALUE,
	ATTRIBUTE_DECLARATION,
	ATTRIBUTE_DECL_LINE,
	ATTRIBUTE_ARTIFICIAL,
	ATTRIBUTE_DEFAULTED,
	ATTRIBUTE_DELETED,
	ATTRIBUTE_PROTOTYPED,
	ATTRIBUTE_CALLING_CONVENTION,
	ATTRIBUTE_LOCATION,
	ATTRIBUTE_LOCLISTS_BASE,
	ATTRIBUTE_FRAME_BASE,
	ATTRIBUTE_ALL_TAIL_CALLS,
	ATTRIBUTE_RETURN_PC,
	ATTRIBUTE_CALL_ORIGIN,
	ATTRIBUTE_CALL_TARGET,
	ATTRIBUTE_CALL_VALUE,
	ATTRIBUTE_CALL_PARAMETER,
	ATTRIBUTE_TAIL_CALL,
	ATTRIBUTE_VECTOR,
	ATTRIBUTE_VARIABLE_PARAMETER,
	ATTRIBUTE_DISCRIMINANT_VALUE,
	ATTRIBUTE_COUNT
};

struct dwarf_entry {
	uint32_t tag; /* 0 for the entry that ends a list of children */
	bool has_children;
	uint64_t present; /* a bit for each of `values` that is set */
	struct dwarf_value values[ATTRIBUTE_COUNT];
};

static inline bool dwarf_has(const struct dwarf_entry *entry, enum dwarf_attribute attribute)
{
	return entry->present >> attribute & 1;
}

static inline struct dwarf_value dwarf_get(const struct dwarf_entry *entry, enum dwarf_attribute attribute)
{
	return dwarf_has(entry, attribute) ? entry->values[attribute] : (struct dwarf_value){ 0 };
}

/* A unit's abbreviations, parsed only as far as they have been needed. Set `unread`, and zero the rest. */
struct dwarf_abbreviations {
	struct cursor unread;
	VECTOR(struct dwarf_abbreviation) parsed;
	VECTOR(struct dwarf_field) fields;
};

/* Reads the entry at `cursor`. False where the bytes end or are damaged. */
MUST_USE bool dwarf_read_entry(struct dwarf_context *context, struct dwarf_abbreviations *abbreviations,
			       struct dwarf_encoding encoding, struct cursor *cursor,
			       struct dwarf_entry *entry);

void dwarf_abbreviations_free(struct dwarf_abbreviations *abbreviations);
