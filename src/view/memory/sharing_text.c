/*
 * Each line is drawn with a row for each thread and a column for each byte, above the list of its accesses.
 */
#include <inttypes.h>

#include "base/text.h"
#include "view/colour.h"
#include "view/memory/origins.h"
#include "view/memory/sharing.h"
#include "view/memory/words.h"
#include "view/short_names.h"
#include "view/table/text.h"

enum {
	MAX_MAP_ROWS = 16,
	WORD_SIZE = 8,
	TASK_WIDTH = 24,
	FEW_SAMPLES = 100
};

struct page {
	struct buffer *out;
	const struct accesses *accesses;
	unsigned line_size;
	bool colour;
	struct short_names names;
};

static void page_free_names(struct page *page)
{
	short_names_free(&page->names);
}

/* `scale` is in names' widths. */
static void write_declaration(const struct page *page, struct buffer *out, const char *text, size_t scale)
{
	short_declaration_append(out, text, scale * page->names.width ?: SIZE_MAX);
}

static void write_place(const struct page *page, const struct contended_line *line)
{
	struct buffer *out = page->out;

	if (line->variable || line->data_type) {
		write_declaration(page, out, line->variable ?: line->data_type, 1);
		buffer_string(out, " in ");
	}
	area_text(out, line->area);
	if (line->area->kind == AREA_FILE || line->area->kind == AREA_GLOBAL)
		buffer_printf(out, "+0x%" PRIx64, line->offset);
	if (line->processes == 1 || line->area->kind == AREA_KERNEL)
		buffer_printf(out, ", address 0x%" PRIx64, line->address);
	if (line->physical)
		buffer_printf(out, ", physical 0x%" PRIx64, line->physical);
	if (line->node >= 0)
		buffer_printf(out, " on node %d", line->node);
}

static void write_title(const struct page *page, const struct contended_line *line, size_t number)
{
	const struct sharing_counts *counts = &line->counts;
	struct buffer *out = page->out;

	buffer_printf(out, "\n%s%zu. %s sharing%s: %" PRIu64 " samples (%.1f%%), %u threads",
		      page->colour ? COLOUR_BOLD : "", number, line->is_true_sharing ? "True" : "False",
		      page->colour ? COLOUR_PLAIN : "", counts->samples,
		      100.0 * (double)counts->samples / (double)page->accesses->summary.samples,
		      line->threads);
	if (line->processes > 1)
		buffer_printf(out, " in %u processes", line->processes);
	if (counts->truly_shared && counts->truly_shared < counts->samples)
		buffer_printf(out, ", %" PRIu64 " on bytes in common", counts->truly_shared);
	if (page->accesses->summary.has_levels)
		buffer_printf(out, ", %" PRIu64 " HITM (%" PRIu64 " remote)", counts->hitm,
			      counts->remote_hitm);
	buffer_string(out, "\n   ");
	write_place(page, line);
	line_origins_text(out, line, &page->accesses->summary);
	buffer_string(out, "\n\n");
}

static void write_task(struct buffer *out, const struct line_access *access, bool with_pid)
{
	if (with_pid)
		buffer_printf(out, "%d/", access->pid);
	buffer_printf(out, "%d ", access->tid);
	text_append(out, access->comm ? access->comm : "");
}

static void write_map_row(const struct page *page, const struct contended_line *line,
			  const struct line_access *first)
{
	CLEANUP(buffer_free) struct buffer task = { 0 };
	char marks[MAX_LINE_SIZE];

	memset(marks, '.', sizeof(marks));
	for (const struct line_access *access = first; access < line->accesses + line->access_count;
	     access++) {
		unsigned end = min_u64(access->offset + max_u64(access->size, 1), page->line_size);

		for (unsigned byte = access->offset; access->tid == first->tid && byte < end; byte++)
			if (marks[byte] != 'W')
				marks[byte] = (char)(access->flags & ACCESS_WRITE ? 'W'
						     : access->flags		  ? 'r'
										  : '?');
	}
	write_task(&task, first, false);
	buffer_string(page->out, "   ");
	text_append_padded(page->out, buffer_text(&task), -TASK_WIDTH);
	for (unsigned byte = 0; byte < page->line_size; byte++) {
		bool is_coloured = page->colour && marks[byte] != '.';

		buffer_printf(page->out, "%s%s%c%s", byte % WORD_SIZE ? "" : " ",
			      !is_coloured	   ? ""
			      : marks[byte] == 'W' ? COLOUR_BOLD COLOUR_RED
						   : COLOUR_GREEN,
			      marks[byte], is_coloured ? COLOUR_PLAIN : "");
	}
	buffer_char(page->out, '\n');
}

static void write_map(const struct page *page, const struct contended_line *line)
{
	int32_t drawn[MAX_MAP_ROWS];
	size_t count = 0;

	buffer_printf(page->out, "   %-*s", TASK_WIDTH, "Byte");
	for (unsigned byte = 0; byte < page->line_size; byte += WORD_SIZE)
		buffer_printf(page->out, " %-*u", byte + WORD_SIZE < page->line_size ? WORD_SIZE : 0, byte);
	buffer_char(page->out, '\n');
	for (const struct line_access *access = line->accesses;
	     access < line->accesses + line->access_count && count < MAX_MAP_ROWS; access++) {
		size_t row = 0;

		while (row < count && drawn[row] != access->tid)
			row++;
		if (row < count)
			continue;
		drawn[count++] = access->tid;
		write_map_row(page, line, access);
	}
	if (line->threads > count)
		buffer_printf(page->out, "   and %zu more\n", line->threads - count);
}

enum {
	SAMPLES,
	HITM,
	CYCLES,
	BYTES,
	ACCESS,
	FIELD,
	TASK,
	FUNCTION,
	SOURCE
};

static const struct column access_columns[] = {
	{ .title = "Samples", .is_figure = true },
	{ .title = "HITM", .is_figure = true },
	{ .title = "Cycles", .is_figure = true },
	{ .title = "Bytes" },
	{ .title = "Access" },
	{ .title = "Field" },
	{ .title = "Pid/Tid" },
	{ .title = "Function" },
	{ .title = "Source" },
};

struct access_rows {
	const struct page *page;
	const struct line_access *accesses;
	struct buffer *text; /* of the last cell */
};

static void write_cell(const struct page *page, struct buffer *out, const struct line_access *access,
		       unsigned column)
{
	const struct source_location *location = frame_own_location(access->frame);
	const struct latency *latency = &access->counts.latency;

	if (column == SAMPLES || column == HITM) {
		buffer_unsigned(out, column == HITM ? access->counts.hitm : access->counts.samples);
	} else if (column == CYCLES && latency->samples) {
		buffer_printf(out, "%.0f", (double)latency->total / (double)latency->samples);
	} else if (column == BYTES) {
		buffer_unsigned(out, access->offset);
		if (access->size > 1)
			buffer_printf(out, "-%u", access->offset + access->size - 1);
	} else if (column == ACCESS) {
		buffer_string(out, access_kind_word(access->flags));
	} else if (column == FIELD) {
		write_declaration(page, out, access->field ?: "", 1);
	} else if (column == TASK) {
		write_task(out, access, true);
	} else if (column == FUNCTION) {
		if (location != &access->frame->location)
			buffer_printf(out, "%s in ", short_names_get(&page->names, location->symbol));
		buffer_string(out, short_names_get(&page->names, access->frame->function ?: UNKNOWN_NAME));
	} else if (column == SOURCE && location->file) {
		buffer_printf(out, "%s:%u", path_last_part(location->file), location->line);
	}
}

static struct cell cell_of(const struct sheet *sheet, size_t row, const struct sheet_column *column)
{
	const struct access_rows *rows = sheet->context;

	rows->text->size = 0;
	write_cell(rows->page, rows->text, &rows->accesses[row], column->index);
	return (struct cell){ buffer_text(rows->text), .is_known = true };
}

static struct error *write_accesses(const struct page *page, const struct contended_line *line)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct access_rows rows = { page, line->accesses, &text };
	CLEANUP(sheet_free) struct sheet sheet = { .row_count = line->access_count, &rows, cell_of };
	CLEANUP(text_table_free)
	struct text_table table = {
		&sheet, { .full_names = true, .full_texts = true, .max_width = MAX_COLUMN_WIDTH }
	};

	for (unsigned i = 0; i < ARRAY_SIZE(access_columns); i++)
		if (i == HITM || i == CYCLES ? page->accesses->summary.has_levels
					     : i != FIELD || line->field_count)
			TRY_ALLOC(vector_push(&sheet.columns,
					      (struct sheet_column){ &access_columns[i], .index = i }));
	TRY(text_table_lay_out(&table));
	text_table_titles(&table, "\n   ", false, page->out);
	for (size_t row = 0; row < sheet.row_count; row++) {
		buffer_char(page->out, ' ');
		text_table_row(&table, row, page->out);
	}
	TRY_ALLOC(!text.failed);
	return NULL;
}

static void write_untyped(struct buffer *out, const struct line_access *access)
{
	if (!access || access->accessor->type->doubt == TYPE_NOT_NATIVE)
		return;
	buffer_string(out, "\n   Accesses without a field ");
	type_doubt_text(out, access->accessor->type->doubt, frame_object_name(access->frame));
	buffer_string(out, ".\n");
}

struct error *sharing_text_append(struct buffer *out, const struct accesses *accesses,
				  const struct sharing *sharing, const struct sharing_style *style)
{
	CLEANUP(page_free_names)
	struct page page = { out, accesses, sharing->line_size, style->colour,
			     short_names_start(style->full_names) };
	size_t count = sharing->lines.count,
	       shown = style->max_lines ? min_u64(count, style->max_lines) : count;

	TRY(short_names_add_frames(&page.names, engine_dictionary(accesses->engine)));
	TRY(short_names_finish(&page.names));
	accesses_heading(out, &accesses->summary);
	if (sharing->undecided)
		buffer_printf(
			out,
			"# Left out: %zu line%s with too few samples to tell contention from taking turns. "
			"Record for longer, or raise --freq.\n",
			sharing->undecided, plural(sharing->undecided));
	if (sharing->on_one_cpu)
		buffer_printf(out,
			      "# Left out: %zu line%s whose threads took turns on one CPU, where nothing is "
			      "contended. Let them run on several.\n",
			      sharing->on_one_cpu, plural(sharing->on_one_cpu));
	if (!count)
		buffer_printf(out, "\nNo contended cache lines were seen.%s\n",
			      accesses->summary.count < FEW_SAMPLES
				      ? " With so few addresses that says little; record for longer."
				      : "");
	else
		buffer_printf(
			out,
			"# %zu contended cache line%s of %u bytes, worst first. W is written, r only read.\n",
			count, plural(count), sharing->line_size);
	for (size_t i = 0; i < shown; i++) {
		const struct contended_line *line = &sharing->lines.items[i];

		write_title(&page, line, i + 1);
		write_map(&page, line);
		TRY(write_accesses(&page, line));
		write_untyped(out, line->untyped);
		buffer_string(out, "\n   Fix: ");
		write_declaration(&page, out, line->advice, 6);
		buffer_char(out, '\n');
	}
	if (shown < count)
		buffer_printf(out, "\n# %zu more line%s; --lines 0 shows all\n", count - shown,
			      plural(count - shown));
	return NULL;
}
