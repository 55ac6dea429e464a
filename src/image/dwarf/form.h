/* Attribute values as they are encoded. What one means depends on its unit: see image/dwarf/unit.h. */
#pragma once

#include "image/dwarf/file.h"

struct dwarf_encoding {
	uint16_t version;
	uint8_t address_size;
	uint8_t offset_size;
};

struct dwarf_value {
	uint32_t form; /* 0 for an attribute that is absent; DW_FORM_block for any run of bytes */
	uint32_t size; /* of `block` */
	union {
		uint64_t number;
		const char *string; /* for DW_FORM_string */
		const uint8_t *block;
	};
};

static inline struct dwarf_value dwarf_read_block(struct cursor *cursor, uint64_t size)
{
	const uint8_t *block = cursor_bytes(cursor, size <= UINT32_MAX ? size : UINT64_MAX);

	return (struct dwarf_value){ DW_FORM_block, block ? (uint32_t)size : 0, { .block = block } };
}

/* Steps over a value. A form that is unknown fails the cursor, since nothing after it can be found. */
static inline struct dwarf_value dwarf_read_value(struct cursor *cursor, uint64_t form,
						  struct dwarf_encoding encoding)
{
	if (UNLIKELY(form == DW_FORM_indirect))
		form = cursor_uleb128(cursor);

	struct dwarf_value value = { .form = form };

	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		break;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		value.number = cursor_u8(cursor);
		break;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		value.number = cursor_u16(cursor);
		break;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		value.number = dwarf_number(cursor, 3);
		break;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		value.number = cursor_u32(cursor);
		break;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		value.number = cursor_u64(cursor);
		break;
	case DW_FORM_data16:
		return dwarf_read_block(cursor, 16);
	case DW_FORM_addr:
		value.number = dwarf_number(cursor, encoding.address_size);
		break;
	case DW_FORM_ref_addr:
		value.number = dwarf_number(cursor, encoding.version < 3 ? encoding.address_size
									 : encoding.offset_size);
		break;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		value.number = dwarf_number(cursor, encoding.offset_size);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_uleb128(cursor);
		break;
	case DW_FORM_sdata:
		value.number = cursor_sleb128(cursor);
		break;
	case DW_FORM_string:
		value.string = cursor_string(cursor);
		break;
	case DW_FORM_block1:
		return dwarf_read_block(cursor, cursor_u8(cursor));
	case DW_FORM_block2:
		return dwarf_read_block(cursor, cursor_u16(cursor));
	case DW_FORM_block4:
		return dwarf_read_block(cursor, cursor_u32(cursor));
	case DW_FORM_block:
	case DW_FORM_exprloc:
		return dwarf_read_block(cursor, cursor_uleb128(cursor));
	default:
		cursor_fail(cursor);
	}
	return value;
}
