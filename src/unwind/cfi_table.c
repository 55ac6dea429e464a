#include "unwind/cfi_table.h"

#include "arch/frame_convention.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/vector.h"
#include "unwind/cfi_entry.h"

enum {
	HEADER_VERSION = 1,
	HEADER_ROW_ENCODING = POINTER_FROM_DATA | POINTER_SIGNED | POINTER_U32,
	HEADER_ROW_SIZE = 8,
	MAX_EQUAL_STARTS = 8
};

struct index_row {
	uint64_t start; /* of the code */
	uint64_t offset; /* of its FDE */
};

struct cfi_table {
	enum cfi_kind kind;
	struct cfi_section frames;
	uint64_t bias; /* what the entries' addresses are too high by */

	/* Rows sorted by start: those of .eh_frame_hdr where they are valid, else our own. */
	size_t count;
	const uint8_t *header_rows;
	uint64_t header_address;
	VECTOR(struct index_row) own_rows;
};

static struct index_row row_at(const struct cfi_table *table, size_t index)
{
	if (table->own_rows.items)
		return table->own_rows.items[index];

	const uint8_t *row = table->header_rows + index * HEADER_ROW_SIZE;
	uint64_t start = (uint64_t)(int32_t)load_u32(row, FRAME_DATA_SWAPPED);
	uint64_t entry = (uint64_t)(int32_t)load_u32(row + 4, FRAME_DATA_SWAPPED);

	return (struct index_row){ table->header_address + start,
				   table->header_address + entry - table->frames.address.value };
}

static bool rows_are_sound(const struct cfi_table *table)
{
	uint64_t previous = 0;

	for (size_t i = 0; i < table->count; i++) {
		struct index_row row = row_at(table, i);

		if (row.start < previous || row.offset >= table->frames.size)
			return false;
		previous = row.start;
	}
	return table->count > 0;
}

static bool adopt_header(struct cfi_table *table, const struct cfi_section *header)
{
	struct cursor cursor = cursor_over(header->bytes, header->size, FRAME_DATA_SWAPPED);
	uint8_t version = cursor_u8(&cursor);
	uint8_t frames_encoding = cursor_u8(&cursor);
	uint8_t count_encoding = cursor_u8(&cursor);
	uint8_t row_encoding = cursor_u8(&cursor);
	uint64_t frames = cfi_read_pointer(&cursor, frames_encoding, header);

	table->count = cfi_read_pointer(&cursor, count_encoding, header);
	table->header_rows = cursor_array(&cursor, table->count, HEADER_ROW_SIZE);
	table->header_address = header->address.value;
	return table->header_rows && !cursor.overrun && version == HEADER_VERSION &&
	       row_encoding == HEADER_ROW_ENCODING && frames == table->frames.address.value &&
	       rows_are_sound(table);
}

static bool build_index(struct cfi_table *table)
{
	struct cfi_entry entry;

	for (uint64_t offset = 0, next = 0; cfi_entry_skip(&table->frames, &next); offset = next) {
		if (!cfi_entry_read(&table->frames, table->kind, offset, &entry) || !entry.size)
			continue;
		/* The linker leaves the entries of discarded functions here, with a start of 0. */
		if (table->kind == CFI_DEBUG_FRAME && !entry.start)
			continue;
		if (!vector_push(&table->own_rows, (struct index_row){ entry.start, offset }))
			return false;
	}
	table->count = table->own_rows.count;
	return vector_sort_by_key(&table->own_rows);
}

static struct error *create(enum cfi_kind kind, struct cfi_section frames, struct cfi_section header,
			    struct cfi_table **result)
{
	struct cfi_table *table = calloc(1, sizeof(*table));

	TRY_ALLOC(table);
	table->kind = kind;
	table->frames = frames;
	if (!adopt_header(table, &header) && !build_index(table)) {
		cfi_table_destroy(table);
		return error_no_memory();
	}
	*result = table;
	return NULL;
}

struct error *cfi_table_from_eh_frame(struct cfi_section frames, struct cfi_section header,
				      struct cfi_table **table)
{
	return create(CFI_EH_FRAME, frames, header, table);
}

struct error *cfi_table_from_debug_frame(struct cfi_section frames, struct cfi_table **table)
{
	return create(CFI_DEBUG_FRAME, frames, (struct cfi_section){ 0 }, table);
}

/* Writers disagree on where their data is taken to lie, but a lone entry can only mean the whole function. */
static void place_lone_entry(struct cfi_table *table, uint64_t code_size)
{
	struct cfi_entry entry;

	if (table->count != 1 ||
	    !cfi_entry_read(&table->frames, table->kind, row_at(table, 0).offset, &entry))
		return;
	if (entry.start >= code_size || entry.size > code_size - entry.start)
		table->bias = entry.start;
}

struct error *cfi_table_from_jit(const uint8_t *bytes, size_t size, uint64_t header_size, uint64_t code_size,
				 struct cfi_table **table)
{
	struct cfi_section frames = { 0 };

	if (header_size < size) {
		/*
		 * The specification puts the header first, V8 and CPython put it last. The second word is 0
		 * in a CIE, and a distance in a header. The data is taken to follow the code.
		 */
		struct cursor cursor = cursor_over(bytes, size, FRAME_DATA_SWAPPED);
		uint64_t skipped = cursor_u64(&cursor) >> 32 ? header_size : 0;

		frames = (struct cfi_section){ bytes + skipped, size - header_size,
					       ELF_ADDRESS(align_up(code_size, 8) + skipped) };
	}
	TRY(create(CFI_EH_FRAME, frames, (struct cfi_section){ 0 }, table));
	place_lone_entry(*table, code_size);
	return NULL;
}

struct cfi_section cfi_table_section(const struct cfi_table *table)
{
	return (struct cfi_section){ table->frames.bytes, table->frames.size,
				     ELF_ADDRESS(table->frames.address.value - table->bias) };
}

void cfi_table_destroy(struct cfi_table *table)
{
	if (table)
		vector_free(&table->own_rows);
	free(table);
}

bool cfi_table_find(const struct cfi_table *table, struct elf_address address, struct cfi_entry *entry)
{
	if (!table)
		return false;

	uint64_t wanted = address.value + table->bias;
	size_t begun = search_boundary(i, 0, table->count, row_at(table, i).start <= wanted);

	/* An empty function shares its start with the next one, in either order. */
	for (size_t back = 1; back <= begun && back <= MAX_EQUAL_STARTS; back++) {
		struct index_row row = row_at(table, begun - back);

		if (row.start != row_at(table, begun - 1).start)
			break;
		if (cfi_entry_read(&table->frames, table->kind, row.offset, entry) &&
		    wanted - entry->start < entry->size) {
			entry->start -= table->bias;
			return true;
		}
	}
	return false;
}
