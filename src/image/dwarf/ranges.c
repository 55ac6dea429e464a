/* The code that an entry covers: one range, or a list in the manner of DWARF 5 or of the versions before. */
#include "image/dwarf/unit.h"

enum {
	MAX_ITEM_LENGTH = 32
};

struct collector {
	const struct dwarf_unit *unit;
	struct dwarf_context *context;
	range_index *index;
	uint64_t value;
	uint64_t base;
	bool base_discarded; /* offsets from a discarded function's address may land on other code */
};

static void collect(struct collector *collector, uint64_t start, uint64_t end)
{
	if (dwarf_is_code(collector->context, start, end))
		dwarf_allocated(collector->context,
				range_index_add(collector->index, start, end, collector->value));
}

static void collect_offsets(struct collector *collector, uint64_t start, uint64_t end)
{
	if (!collector->base_discarded)
		collect(collector, collector->base + start, collector->base + end);
}

static void set_base(struct collector *collector, uint64_t base)
{
	collector->base = base;
	collector->base_discarded = !dwarf_is_code(collector->context, base, UINT64_MAX);
}

static uint64_t indexed_address(const struct collector *collector, struct cursor *item)
{
	return dwarf_indexed_address(collector->unit, cursor_uleb128(item));
}

/* Returns false at the end of the list. */
static bool collect_item(struct collector *collector, struct cursor *item)
{
	unsigned size = collector->unit->encoding.address_size;
	uint64_t start;

	switch (cursor_u8(item)) {
	case DW_RLE_base_addressx:
		set_base(collector, indexed_address(collector, item));
		return true;
	case DW_RLE_base_address:
		set_base(collector, dwarf_number(item, size));
		return true;
	case DW_RLE_offset_pair:
		start = cursor_uleb128(item);
		collect_offsets(collector, start, cursor_uleb128(item));
		return true;
	case DW_RLE_startx_endx:
		start = indexed_address(collector, item);
		collect(collector, start, indexed_address(collector, item));
		return true;
	case DW_RLE_startx_length:
		start = indexed_address(collector, item);
		collect(collector, start, start + cursor_uleb128(item));
		return true;
	case DW_RLE_start_end:
		start = dwarf_number(item, size);
		collect(collector, start, dwarf_number(item, size));
		return true;
	case DW_RLE_start_length:
		start = dwarf_number(item, size);
		collect(collector, start, start + cursor_uleb128(item));
		return true;
	default:
		return false;
	}
}

static void collect_list(struct collector *collector, struct dwarf_value list)
{
	const struct dwarf_unit *unit = collector->unit;
	uint64_t offset = dwarf_list_offset(unit, list);

	while (dwarf_spend(collector->context, 1)) {
		struct cursor item = dwarf_window(unit->file, DWARF_RNGLISTS, offset, MAX_ITEM_LENGTH);

		offset += item.left;
		if (!collect_item(collector, &item) || item.overrun)
			return;
		offset -= item.left;
	}
}

static void collect_old_list(struct collector *collector, uint64_t offset)
{
	const struct dwarf_unit *unit = collector->unit;
	struct dwarf_file *file = unit->skeleton ? unit->skeleton->file : unit->file;
	uint64_t size = unit->encoding.address_size;

	offset += unit->skeleton ? unit->skeleton->split_ranges_base : 0;
	for (; dwarf_spend(collector->context, 1); offset += 2 * size) {
		struct cursor item = dwarf_window(file, DWARF_RANGES, offset, 2 * size);
		uint64_t start = dwarf_number(&item, size), end = dwarf_number(&item, size);

		if (item.overrun || (!start && !end))
			return;
		if (start != (size == 8 ? UINT64_MAX : UINT32_MAX)) {
			collect_offsets(collector, start, end);
			continue;
		}
		set_base(collector, end);

		/* LLVM returns to absolute addresses by setting a base of 0. */
		collector->base_discarded &= end != 0;
	}
}

void dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, range_index *index,
		      uint64_t value)
{
	struct collector collector = { unit, unit->file->context, index, value,
				       (unit->skeleton ? unit->skeleton : unit)->base_address };

	if (dwarf_has(entry, ATTRIBUTE_RANGES)) {
		if (unit->encoding.version >= 5)
			collect_list(&collector, entry->values[ATTRIBUTE_RANGES]);
		else
			collect_old_list(&collector, entry->values[ATTRIBUTE_RANGES].number);
	} else if (dwarf_has(entry, ATTRIBUTE_HIGH_PC)) {
		struct dwarf_value high = entry->values[ATTRIBUTE_HIGH_PC];
		uint64_t start = dwarf_address(unit, dwarf_get(entry, ATTRIBUTE_LOW_PC));

		/* The end is an address, or else a size. */
		collect(&collector, start, dwarf_address(unit, high) ?: start + high.number);
	}
}
