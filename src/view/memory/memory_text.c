#include <inttypes.h>

#include "base/text.h"
#include "view/memory/memory.h"
#include "view/memory/words.h"
#include "view/sample_words.h"

static const char *const titles[BY_COUNT] = {
	"Data object", "Region",	"Address",     "Cache line", "Page", "Physical page", "Node",
	"Symbol",      "Shared Object", "Source:Line", "Pid",	     "Tid",  "Command",	      "Access",
	"Size",	       "Page size",	"Level",       "Snoop",	     "TLB",
};

static void write_object(struct buffer *out, const struct memory_row *row, bool whole)
{
	const struct named_data *datum = &row->datum;
	const char *name = whole ? datum->variable : datum->field;

	if (name) {
		text_append(out, name);
		buffer_string(out, datum->is_padding && !whole ? " padding (" : " (");
	}
	area_text(out, datum->area);
	if (name) {
		buffer_char(out, ')');
	} else if (!whole && (datum->area->kind == AREA_FILE || datum->area->kind == AREA_GLOBAL)) {
		buffer_printf(out, "+0x%" PRIx64, row->first_offset);
		if (row->last_offset != row->first_offset)
			buffer_printf(out, "..0x%" PRIx64, row->last_offset);
	}
}

/* An address alone does not say whose it is. */
static void write_address(struct buffer *out, enum memory_key_kind kind, const struct accessor *accessor,
			  const struct memory_row *row)
{
	const struct data_area *area = row->datum.area;
	uint64_t start = memory_key_start(kind, accessor, row->access->address);

	if (area->kind == AREA_THREAD_LOCAL)
		buffer_printf(out, "fs:%s0x%" PRIx64 " ", start >> 63 ? "-" : "",
			      start >> 63 ? -start : start);
	else
		buffer_printf(out, "0x%" PRIx64 " ", start);
	if (kind == BY_ADDRESS && row->datum.field)
		text_append(out, row->datum.field);
	else
		area_text(out, area);
	if (area->kind == AREA_FILE)
		buffer_printf(out, "+0x%" PRIx64, start - area->origin);
	else if (area->kind == AREA_GLOBAL)
		buffer_printf(out, " of process %d", accessor->key.pid);
}

static void write_physical(struct buffer *out, enum memory_key_kind kind, const struct accesses *accesses,
			   const struct access *access)
{
	int32_t node = access_node(accesses, access);

	if (kind == BY_NODE ? node < 0 : !access->physical_page)
		buffer_string(out, UNKNOWN_NAME);
	else if (kind == BY_NODE)
		buffer_unsigned(out, node);
	else
		buffer_printf(out, "0x%" PRIx64,
			      memory_key_start(kind, accessor_of(accesses, access), access_physical(access)));
}

static void write_page_size(struct buffer *out, unsigned bits)
{
	if (bits < 10)
		buffer_string(out, UNKNOWN_NAME);
	else
		buffer_printf(out, "%u%c", 1U << bits % 10, "KMGTPE"[bits / 10 - 1]);
}

static void write_accessor(struct buffer *out, enum memory_key_kind kind, const struct accesses *accesses,
			   const struct access *access)
{
	const struct accessor_key *accessor = &accessor_of(accesses, access)->key;
	const struct frame *frame = access_frame(accesses, access);
	char scratch[TASK_NAME_SIZE];

	if (kind == BY_SYMBOL)
		text_append(out, frame->function ? frame->function : UNKNOWN_NAME);
	else if (kind == BY_DSO)
		text_append(out, frame_object_name(frame));
	else if (kind == BY_SOURCE_LINE && frame_own_site(frame)->file)
		source_line_text(out, frame_own_site(frame));
	else if (kind == BY_SIZE && accessor->size)
		buffer_unsigned(out, accessor->size);
	else if (kind == BY_SOURCE_LINE || kind == BY_SIZE)
		buffer_string(out, UNKNOWN_NAME);
	else if (kind == BY_PROCESS || kind == BY_THREAD)
		buffer_signed(out, kind == BY_PROCESS ? accessor->pid : accessor->tid, 0);
	else if (kind == BY_COMM)
		text_append(out, task_name(timeline_comm(engine_timeline(accesses->engine), accessor->comm),
					   accessor->tid, scratch));
	else if (kind == BY_ACCESS)
		buffer_string(out, access_kind_word(accessor->flags));
	else if (kind == BY_PAGE_SIZE)
		write_page_size(out, accessor->page_bits);
	else
		data_source_part(out, accessor->data_source,
				 kind == BY_LEVEL   ? SOURCE_LEVEL
				 : kind == BY_SNOOP ? SOURCE_SNOOP
						    : SOURCE_TLB);
}

static void add_row(struct grid *grid, const struct accesses *accesses, const struct memory_table *table,
		    const struct memory_row *row)
{
	const struct memory_keys *keys = &table->keys;
	struct buffer *out = &grid->cells;

	buffer_printf(out, "%.2f%%%c%" PRIu64 "%c%" PRIu64 "%c%" PRIu64 "%c", memory_row_percent(table, row),
		      0, row->samples, 0, row->reads, 0, row->writes, 0);
	if (accesses->has_latency) {
		if (row->latency.samples)
			buffer_printf(out, "%.0f", (double)row->latency.total / (double)row->latency.samples);
		grid_end_cell(grid);
	}
	for (const enum memory_key_kind *kind = keys->kinds; kind < keys->kinds + keys->count; kind++) {
		if (*kind <= BY_REGION)
			write_object(out, row, *kind == BY_REGION);
		else if (*kind <= BY_PAGE)
			write_address(out, *kind, accessor_of(accesses, row->access), row);
		else if (*kind <= BY_NODE)
			write_physical(out, *kind, accesses, row->access);
		else
			write_accessor(out, *kind, accesses, row->access);
		grid_end_cell(grid);
	}
}

void memory_text_append(struct buffer *out, const struct accesses *accesses, const struct memory_table *table,
			double percent_limit)
{
	static const char *const numbers[] = { "Share", "Samples", "Reads", "Writes", "Cycles" };
	size_t count = ARRAY_SIZE(numbers) - !accesses->has_latency, shown = 0;
	struct grid grid = { count + table->keys.count, (1U << count) - 1 };

	accesses_heading(out, accesses);
	if (!table->rows.count)
		return;
	buffer_string(out, accesses->has_latency
				   ? "# Shares are of latency; an access without one counts as one cycle\n#\n"
				   : "#\n");
	for (size_t i = 0; i < grid.columns; i++)
		grid_cell(&grid, i < count ? numbers[i] : titles[table->keys.kinds[i - count]]);
	for (; shown < table->rows.count &&
	       memory_row_percent(table, &table->rows.items[shown]) >= percent_limit;
	     shown++)
		add_row(&grid, accesses, table, &table->rows.items[shown]);
	grid_flush(&grid, "# ", "  ", out);
	if (shown < table->rows.count)
		buffer_printf(out, "# Rows below %g%%: %zu more; --percent-limit 0 shows them\n",
			      percent_limit, table->rows.count - shown);
}
