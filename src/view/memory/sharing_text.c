/*
 * Each line is drawn with a row for each thread and a column for each byte, above the list of its accesses.
 */
#include <inttypes.h>

#include "base/text.h"
#include "view/memory/origins.h"
#include "view/memory/sharing.h"
#include "view/memory/words.h"
#include "view/short_names.h"

enum {
	MAX_MAP_ROWS = 16,
	WORD_SIZE = 8,
	TASK_WIDTH = 24,
	FEW_SAMPLES = 100
};

static const char red[] = "\033[1;31m", green[] = "\033[32m", bold[] = "\033[1m", plain[] = "\033[m";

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
		      page->colour ? bold : "", number, line->is_true_sharing ? "True" : "False",
		      page->colour ? plain : "", counts->samples,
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
			      : marks[byte] == 'W' ? red
						   : green,
			      marks[byte], is_coloured ? plain : "");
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

static void add_access(const struct page *page, struct grid *grid, const struct contended_line *line,
		       const struct line_access *access)
{
	const struct source_location *location = frame_own_location(access->frame);
	const struct latency *latency = &access->counts.latency;
	struct buffer *out = &grid->cells;

	buffer_printf(out, "%" PRIu64 "%c", access->counts.samples, 0);
	if (page->accesses->summary.has_levels) {
		buffer_printf(out, "%" PRIu64 "%c", access->counts.hitm, 0);
		if (latency->samples)
			buffer_printf(out, "%.0f", (double)latency->total / (double)latency->samples);
		grid_end_cell(grid);
	}
	buffer_unsigned(out, access->offset);
	if (access->size > 1)
		buffer_printf(out, "-%u", access->offset + access->size - 1);
	grid_end_cell(grid);
	grid_cell(grid, access_kind_word(access->flags));
	if (line->field_count) {
		write_declaration(page, out, access->field ?: "", 1);
		grid_end_cell(grid);
	}
	write_task(out, access, true);
	grid_end_cell(grid);
	if (location != &access->frame->location) {
		text_append(out, short_names_get(&page->names, location->symbol));
		buffer_string(out, " in ");
	}
	grid_cell(grid, short_names_get(&page->names, access->frame->function ?: UNKNOWN_NAME));
	source_line_text(out, location);
	grid_end_cell(grid);
}

static void write_accesses(const struct page *page, const struct contended_line *line)
{
	bool has_levels = page->accesses->summary.has_levels;
	const char *const titles[] = { "Samples",
				       has_levels ? "HITM" : NULL,
				       has_levels ? "Cycles" : NULL,
				       "Bytes",
				       "Access",
				       line->field_count ? "Field" : NULL,
				       "Pid/Tid",
				       "Function",
				       "Source" };
	struct grid grid = { .right_aligned = has_levels ? 7 : 1 };

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
		if (titles[i]) {
			grid_cell(&grid, titles[i]);
			grid.columns++;
		}
	}
	for (size_t i = 0; i < line->access_count; i++)
		add_access(page, &grid, line, &line->accesses[i]);
	buffer_char(page->out, '\n');
	grid_flush(&grid, "   ", "   ", page->out);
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
		write_accesses(&page, line);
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
