#include "image/dwarf/entry.h"

enum {
	MAX_FIELDS = 255
};

struct dwarf_field {
	uint16_t form;
	uint8_t attribute;
	int64_t constant; /* for DW_FORM_implicit_const */
};

struct dwarf_abbreviation {
	uint64_t code;
	uint32_t first_field;
	uint16_t tag;
	uint8_t field_count;
	bool has_children;
};

static enum dwarf_attribute attribute_of(uint64_t name)
{
	static const uint8_t standard[] = {
		[DW_AT_sibling] = ATTRIBUTE_SIBLING,
		[DW_AT_name] = ATTRIBUTE_NAME,
		[DW_AT_linkage_name] = ATTRIBUTE_LINKAGE_NAME,
		[DW_AT_abstract_origin] = ATTRIBUTE_ABSTRACT_ORIGIN,
		[DW_AT_specification] = ATTRIBUTE_SPECIFICATION,
		[DW_AT_low_pc] = ATTRIBUTE_LOW_PC,
		[DW_AT_high_pc] = ATTRIBUTE_HIGH_PC,
		[DW_AT_ranges] = ATTRIBUTE_RANGES,
		[DW_AT_call_file] = ATTRIBUTE_CALL_FILE,
		[DW_AT_call_line] = ATTRIBUTE_CALL_LINE,
		[DW_AT_stmt_list] = ATTRIBUTE_STMT_LIST,
		[DW_AT_comp_dir] = ATTRIBUTE_COMP_DIR,
		[DW_AT_str_offsets_base] = ATTRIBUTE_STR_OFFSETS_BASE,
		[DW_AT_addr_base] = ATTRIBUTE_ADDR_BASE,
		[DW_AT_rnglists_base] = ATTRIBUTE_RNGLISTS_BASE,
		[DW_AT_dwo_name] = ATTRIBUTE_DWO_NAME,
		[DW_AT_language] = ATTRIBUTE_LANGUAGE,
		[DW_AT_type] = ATTRIBUTE_TYPE,
		[DW_AT_signature] = ATTRIBUTE_SIGNATURE,
		[DW_AT_byte_size] = ATTRIBUTE_BYTE_SIZE,
		[DW_AT_alignment] = ATTRIBUTE_ALIGNMENT,
		[DW_AT_encoding] = ATTRIBUTE_ENCODING,
		[DW_AT_data_member_location] = ATTRIBUTE_MEMBER_LOCATION,
		[DW_AT_bit_size] = ATTRIBUTE_BIT_SIZE,
		[DW_AT_bit_offset] = ATTRIBUTE_BIT_OFFSET,
		[DW_AT_data_bit_offset] = ATTRIBUTE_DATA_BIT_OFFSET,
		[DW_AT_lower_bound] = ATTRIBUTE_LOWER_BOUND,
		[DW_AT_upper_bound] = ATTRIBUTE_UPPER_BOUND,
		[DW_AT_count] = ATTRIBUTE_ITEM_COUNT,
		[DW_AT_const_value] = ATTRIBUTE_CONST_VALUE,
		[DW_AT_discr_value] = ATTRIBUTE_DISCRIMINANT_VALUE,
		[DW_AT_declaration] = ATTRIBUTE_DECLARATION,
		[DW_AT_decl_line] = ATTRIBUTE_DECL_LINE,
		[DW_AT_variable_parameter] = ATTRIBUTE_VARIABLE_PARAMETER,
		[DW_AT_artificial] = ATTRIBUTE_ARTIFICIAL,
		[DW_AT_defaulted] = ATTRIBUTE_DEFAULTED,
		[DW_AT_deleted] = ATTRIBUTE_DELETED,
		[DW_AT_prototyped] = ATTRIBUTE_PROTOTYPED,
		[DW_AT_calling_convention] = ATTRIBUTE_CALLING_CONVENTION,
		[DW_AT_location] = ATTRIBUTE_LOCATION,
		[DW_AT_loclists_base] = ATTRIBUTE_LOCLISTS_BASE,
		[DW_AT_frame_base] = ATTRIBUTE_FRAME_BASE,
		[DW_AT_call_all_calls] = ATTRIBUTE_ALL_TAIL_CALLS,
		[DW_AT_call_return_pc] = ATTRIBUTE_RETURN_PC,
		[DW_AT_call_origin] = ATTRIBUTE_CALL_ORIGIN,
		[DW_AT_call_target] = ATTRIBUTE_CALL_TARGET,
		[DW_AT_call_value] = ATTRIBUTE_CALL_VALUE,
		[DW_AT_call_parameter] = ATTRIBUTE_CALL_PARAMETER,
		[DW_AT_call_tail_call] = ATTRIBUTE_TAIL_CALL,
		[DW_AT_call_all_tail_calls] = ATTRIBUTE_ALL_TAIL_CALLS,
	};

	switch (name) {
	case DW_AT_MIPS_linkage_name:
		return ATTRIBUTE_LINKAGE_NAME;
	case DW_AT_GNU_addr_base:
		return ATTRIBUTE_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return ATTRIBUTE_RANGES_BASE;
	case DW_AT_GNU_dwo_name:
		return ATTRIBUTE_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return ATTRIBUTE_DWO_ID;
	case DW_AT_GNU_all_call_sites:
	case DW_AT_GNU_all_tail_call_sites:
		return ATTRIBUTE_ALL_TAIL_CALLS;
	case DW_AT_GNU_call_site_target:
		return ATTRIBUTE_CALL_TARGET;
	case DW_AT_GNU_call_site_value:
		return ATTRIBUTE_CALL_VALUE;
	case DW_AT_GNU_tail_call:
		return ATTRIBUTE_TAIL_CALL;
	case DW_AT_GNU_vector:
		return ATTRIBUTE_VECTOR;
	default:
		return name < ARRAY_SIZE(standard) ? standard[name] : ATTRIBUTE_IGNORED;
	}
}

static bool parse_next(struct dwarf_context *context, struct dwarf_abbreviations *table)
{
	struct cursor *cursor = &table->unread;
	struct dwarf_abbreviation next = { .code = cursor_uleb128(cursor),
					   .first_field = table->fields.count };

	next.tag = cursor_uleb128(cursor);
	next.has_children = cursor_u8(cursor);
	while (next.code && next.tag && next.field_count < MAX_FIELDS && dwarf_spend(context, 1)) {
		uint64_t name = cursor_uleb128(cursor), form = cursor_uleb128(cursor);
		struct dwarf_field field = { min_u64(form, UINT16_MAX), attribute_of(name),
					     form == DW_FORM_implicit_const ? cursor_sleb128(cursor) : 0 };

		if (!name && !form && !cursor->overrun)
			return dwarf_allocated(context, vector_push(&table->parsed, next));
		if (cursor->overrun || !dwarf_allocated(context, vector_push(&table->fields, field)))
			break;
		next.field_count++;
	}
	cursor_fail(cursor);
	return false;
}

/* For a code that lies ahead, or in a table that does not number them 1, 2, 3 as compilers do. */
static const struct dwarf_abbreviation *search(struct dwarf_context *context,
					       struct dwarf_abbreviations *table, uint64_t code)
{
	if (!dwarf_spend(context, table->parsed.count / 64))
		return NULL;
	vector_for_each(abbreviation, &table->parsed)
		if (abbreviation->code == code)
			return abbreviation;
	while (parse_next(context, table))
		if (vector_last(&table->parsed)->code == code)
			return vector_last(&table->parsed);
	return NULL;
}

bool dwarf_read_entry(struct dwarf_context *context, struct dwarf_abbreviations *abbreviations,
		      struct dwarf_encoding encoding, struct cursor *cursor, struct dwarf_entry *entry)
{
	uint64_t code = cursor_uleb128(cursor);

	entry->tag = entry->present = 0;
	entry->has_children = false;
	if (!code)
		return !cursor->overrun;

	const struct dwarf_abbreviation *abbreviation =
		code <= abbreviations->parsed.count && abbreviations->parsed.items[code - 1].code == code
			? &abbreviations->parsed.items[code - 1]
			: search(context, abbreviations, code);

	if (!abbreviation)
		return false;

	struct cursor bytes = *cursor; /* a copy, which the compiler can keep in registers */
	uint64_t present = 0;

	for (size_t i = 0; i < abbreviation->field_count; i++) {
		struct dwarf_field field = abbreviations->fields.items[abbreviation->first_field + i];
		struct dwarf_value value = dwarf_read_value(&bytes, field.form, encoding);

		if (field.form == DW_FORM_implicit_const)
			value.number = field.constant;
		entry->values[field.attribute] = value;
		present |= 1ULL << field.attribute;
	}
	*cursor = bytes;
	entry->tag = abbreviation->tag;
	entry->has_children = abbreviation->has_children;
	entry->present = present;
	return !cursor->overrun;
}

void dwarf_abbreviations_free(struct dwarf_abbreviations *abbreviations)
{
	vector_free(&abbreviations->parsed);
	vector_free(&abbreviations->fields);
}
