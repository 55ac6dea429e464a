#include "image/dwarf/locations.h"

#include "image/dwarf/tree.h"

enum {
	MAX_HEAD_SIZE = 32, /* of an item, up to its expression */
	MAX_LIST_LENGTH = 1 << 20
};

static uint64_t indexed(const struct dwarf_locations *list, struct cursor *head)
{
	return dwarf_indexed_address(list->unit, cursor_uleb128(head));
}

/* These return false at the end of the list. */
static bool read_head(struct dwarf_locations *list, struct cursor *head)
{
	unsigned size = list->unit->encoding.address_size;

	switch (cursor_u8(head)) {
	case DW_LLE_base_addressx:
		list->base = indexed(list, head);
		return true;
	case DW_LLE_base_address:
		list->base = dwarf_number(head, size);
		return true;
	case DW_LLE_offset_pair:
		list->start = list->base + cursor_uleb128(head);
		list->end = list->base + cursor_uleb128(head);
		break;
	case DW_LLE_startx_endx:
		list->start = indexed(list, head);
		list->end = indexed(list, head);
		break;
	case DW_LLE_startx_length:
		list->start = indexed(list, head);
		list->end = list->start + cursor_uleb128(head);
		break;
	case DW_LLE_start_end:
		list->start = dwarf_number(head, size);
		list->end = dwarf_number(head, size);
		break;
	case DW_LLE_start_length:
		list->start = dwarf_number(head, size);
		list->end = list->start + cursor_uleb128(head);
		break;
	case DW_LLE_default_location:
		list->end = UINT64_MAX;
		break;
	default:
		return false;
	}
	list->size = cursor_uleb128(head);
	return true;
}

static bool read_old_head(struct dwarf_locations *list, struct cursor *head)
{
	unsigned size = list->unit->encoding.address_size;
	uint64_t start = dwarf_number(head, size), end = dwarf_number(head, size);

	if (!start && !end)
		return false;
	if (start == (size == 8 ? UINT64_MAX : UINT32_MAX)) {
		list->base = end;
		return true;
	}
	list->start = list->base + start;
	list->end = list->base + end;
	list->size = cursor_u16(head);
	return true;
}

/* GNU's split DWARF 4 has the first three kinds of DWARF 5, with lengths of a fixed width. */
static bool read_split_head(struct dwarf_locations *list, struct cursor *head)
{
	uint8_t kind = cursor_u8(head);

	if (kind == DW_LLE_base_addressx)
		list->base = indexed(list, head);
	if (kind != DW_LLE_startx_endx && kind != DW_LLE_startx_length)
		return kind == DW_LLE_base_addressx;
	list->start = indexed(list, head);
	list->end = kind == DW_LLE_startx_endx ? indexed(list, head) : list->start + cursor_u32(head);
	list->size = cursor_u16(head);
	return true;
}

bool dwarf_locations_start(struct dwarf_locations *list, struct dwarf_unit *unit, struct dwarf_value value)
{
	if (value.form != DW_FORM_sec_offset && value.form != DW_FORM_data4 && value.form != DW_FORM_data8 &&
	    value.form != DW_FORM_loclistx)
		return false;
	*list = (struct dwarf_locations){ unit, unit->encoding.version < 5 ? DWARF_LOC : DWARF_LOCLISTS,
					  (unit->skeleton ? unit->skeleton : unit)->base_address,
					  dwarf_list_offset(unit, value) };
	return true;
}

bool dwarf_locations_next(struct dwarf_locations *list)
{
	const struct dwarf_unit *unit = list->unit;

	list->offset += list->size;

	struct cursor head = dwarf_window(unit->file, list->section, list->offset, MAX_HEAD_SIZE);

	list->offset += head.left;
	list->start = list->end = list->size = 0;
	if (list->count++ == MAX_LIST_LENGTH || !(list->section == DWARF_LOCLISTS ? read_head
						  : unit->skeleton		  ? read_split_head
								   : read_old_head)(list, &head))
		return false;
	list->offset -= head.left;
	return !head.overrun && list->size <= UINT32_MAX;
}

struct location dwarf_locations_get(const struct dwarf_locations *list)
{
	struct cursor bytes = dwarf_window(list->unit->file, list->section, list->offset, list->size);

	if (!list->size || bytes.left != list->size)
		return (struct location){ 0 };
	return (struct location){ LOCATION_LISTED, list->size, bytes.at, .unit = list->unit };
}

struct location dwarf_location_at(struct dwarf_unit *unit, struct dwarf_value value, uint64_t address,
				  bool on_arrival)
{
	struct dwarf_locations list;

	if (value.form == DW_FORM_block && value.size)
		return (struct location){ LOCATION_FIXED, value.size, value.block, .unit = unit };
	if (dwarf_locations_start(&list, unit, value))
		while (dwarf_locations_next(&list))
			if ((list.start <= address && address < list.end) ||
			    (on_arrival && list.start == address))
				return dwarf_locations_get(&list);
	return (struct location){ 0 };
}

struct location dwarf_constant(struct dwarf_value value)
{
	if (value.form == DW_FORM_block)
		return (struct location){ LOCATION_BYTES, value.size, value.block };
	return dwarf_is_constant(value)
		       ? (struct location){ LOCATION_NUMBER, .number = (int64_t)value.number }
		       : (struct location){ 0 };
}

uint64_t location_address(const struct location *location, uint64_t index)
{
	return dwarf_indexed_address(location->unit, index);
}

bool location_integer_type(const struct location *location, uint64_t offset, unsigned *bits, bool *is_signed)
{
	struct dwarf_entry entry;

	if (!dwarf_entry_at((struct dwarf_place){ location->unit, location->unit->start + offset }, &entry))
		return false;

	uint64_t encoding = dwarf_get(&entry, ATTRIBUTE_ENCODING).number;

	/* LLVM converts to types of single bits, whose size in bytes is 0 or rounded. */
	const char *name = dwarf_string(location->unit, dwarf_get(&entry, ATTRIBUTE_NAME));
	const char *width =
		name && !strncmp(name, "DW_ATE_", strlen("DW_ATE_")) ? strrchr(name, '_') + 1 : NULL;

	*bits = width ? strtoul(width, NULL, 10) : 8 * dwarf_get(&entry, ATTRIBUTE_BYTE_SIZE).number;
	*is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	return *bits && *bits <= 64 && encoding >= DW_ATE_signed && encoding <= DW_ATE_unsigned_char;
}

struct parameter_id location_parameter(const struct location *location, uint64_t offset)
{
	struct dwarf_place place =
		dwarf_abstract((struct dwarf_place){ location->unit, location->unit->start + offset });

	return (struct parameter_id){ place.unit, place.offset };
}
