#include "view/report/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"
#include "query/columns/code.h"
#include "query/columns/task.h"

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
	MAX_LAST_TITLE_WIDTH = 60,
	ROWS_PER_TASK = 8,
	TASKS_PER_WRITE = 128,
	TYPICAL_WRITE_SIZE = 8 << 20
};

struct laid_column {
	const struct column *key;
	size_t width;
};

struct layout {
	const struct report_text *report;
	const struct report_style *style;
	const struct section *section;
	uint64_t all; /* the period that is 100% */
	size_t row_count; /* that reach --percent-limit */
	struct laid_column columns[MAX_COLUMNS];
	size_t column_count;

	size_t first_row; /* of those being formatted */
	struct buffer parts[TASKS_PER_WRITE];
	struct call_graph *graphs; /* by worker */
};

/* Returns its width. */
static size_t print_cell(struct buffer *out, const struct layout *table, const struct row *row,
			 const struct column *key)
{
	size_t start = out->size, width = 0;

	column_format(out, key, table_cell(&table->report->hotspots->table, row, key),
		      &(struct cell_style){ table->style->graph.full_paths });
	for (size_t i = start; i < out->size; i++) {
		width += (out->bytes[i] & 0xc0) != 0x80;
		/* As in perf, so that the separator stands only between fields. */
		if (table->style->separator && out->bytes[i] == *table->style->separator)
			out->bytes[i] = '.';
	}
	return width;
}

static void print_row(struct buffer *out, const struct layout *table, const struct row *row)
{
	const struct report_style *style = table->style;
	const char *gap = style->separator ? style->separator : "  ";
	bool aligned = !style->separator;

	buffer_string(out, aligned ? gap : "");
	if (style->children) {
		percent_print(out, row->total.period, table->all, aligned * PERCENT_WIDTH,
			      style->graph.colour);
		buffer_string(out, gap);
	}
	percent_print(out, row->self.period, table->all, aligned * PERCENT_WIDTH, style->graph.colour);
	if (style->sample_counts) {
		buffer_string(out, gap);
		buffer_unsigned_padded(out, row->self.samples, aligned * NUMBER_WIDTH, ' ');
	}
	if (style->periods) {
		buffer_string(out, gap);
		buffer_unsigned_padded(out, row->self.period, aligned * NUMBER_WIDTH, ' ');
	}
	for (size_t i = 0; i < table->column_count; i++) {
		buffer_string(out, gap);

		size_t width = print_cell(out, table, row, table->columns[i].key);

		if (aligned && i + 1 < table->column_count)
			buffer_repeat(out, ' ', (ptrdiff_t)(table->columns[i].width - width));
	}
	buffer_char(out, '\n');
}

static struct error *print_rows(void *context, unsigned worker, size_t task)
{
	struct layout *table = context;
	const struct graph_style *style = &table->style->graph;
	size_t first = table->first_row + task * ROWS_PER_TASK;
	struct graph_options options = { style->from_callers, table->style->children };

	if (style->form == GRAPH_FRACTAL)
		options.min_share = style->threshold / 100;
	else
		options.min_period = (uint64_t)((double)table->all * (style->threshold / 100));
	for (size_t i = first; i < min_u64(first + ROWS_PER_TASK, table->row_count); i++) {
		const struct row *row = &table->section->rows[i];

		print_row(&table->parts[task], table, row);
		if (style->form == GRAPH_NONE || !event_has_stacks(table->section->event) ||
		    (table->style->children ? row->total : row->self).period < options.min_period)
			continue;
		TRY(call_graph_build(&table->graphs[worker], table->report->hotspots, row, &options));
		TRY(graph_text_print(&table->parts[task], &table->graphs[worker], style, table->all));
	}
	return NULL;
}

/* A column is left out where the filter admits one value for it, unless that leaves none. */
static const char *only_value(const struct report_text *report, const struct column *key)
{
	if (key != COMM_COLUMN && key != DSO_COLUMN && key != SYMBOL_COLUMN)
		return NULL;
	return filter_only_name(report->filter, key == COMM_COLUMN  ? FILTER_COMMS
						: key == DSO_COLUMN ? FILTER_OBJECTS
								    : FILTER_SYMBOLS);
}

static bool is_left_out(const struct report_text *report, const struct column *key)
{
	const struct column_list *sort = &report->style->sort;

	for (size_t i = 0; only_value(report, key) && i < sort->count; i++)
		if (!only_value(report, sort->items[i]))
			return true;
	return false;
}

static struct error *lay_out(struct layout *table)
{
	const struct report_style *style = table->style;
	const struct section *section = table->section;
	CLEANUP(buffer_free) struct buffer cell = { 0 };

	table->all = style->relative ? section->admitted.period : section->all.period;
	for (table->row_count = 0; table->row_count < section->row_count; table->row_count++) {
		const struct row *row = &section->rows[table->row_count];

		if (100.0 * (double)(style->children ? row->total : row->self).period <
		    style->percent_limit * (double)table->all)
			break;
	}
	table->column_count = 0;
	for (size_t i = 0; i < style->sort.count; i++) {
		struct laid_column column = { style->sort.items[i], strlen(style->sort.items[i]->title) };

		if (is_left_out(table->report, column.key))
			continue;
		/* Nothing follows the last column, so one long name need not stretch its title. */
		size_t widest = i + 1 == style->sort.count ? MAX_LAST_TITLE_WIDTH : SIZE_MAX;

		for (size_t row = 0; row < table->row_count && column.width < widest; row++, cell.size = 0)
			column.width = max_u64(column.width,
					       print_cell(&cell, table, &section->rows[row], column.key));
		column.width = min_u64(column.width, widest);
		table->columns[table->column_count++] = column;
	}
	TRY_ALLOC(!cell.failed);
	return NULL;
}

/* With `dots`, the line that goes under the titles. A negative `width` aligns to the left. */
static void print_title(struct buffer *out, const struct layout *table, const char *title, int width,
			bool dots)
{
	const char *separator = table->style->separator;

	buffer_string(out, out->size && out->bytes[out->size - 1] == '#' ? " "
			   : separator					 ? separator
									 : "  ");
	if (dots)
		buffer_repeat(out, '.', abs(width));
	else
		text_append_padded(out, title, separator ? 0 : width);
}

static void print_titles(struct buffer *out, const struct layout *table, bool dots)
{
	const struct report_style *style = table->style;

	buffer_char(out, '#');
	if (style->children)
		print_title(out, table, "Children", PERCENT_WIDTH, dots);
	print_title(out, table, style->children ? "Self" : "Overhead", PERCENT_WIDTH, dots);
	if (style->sample_counts)
		print_title(out, table, "Samples", NUMBER_WIDTH, dots);
	if (style->periods)
		print_title(out, table, "Period", NUMBER_WIDTH, dots);
	for (size_t i = 0; i < table->column_count; i++) {
		const char *title = table->columns[i].key->title;

		print_title(out, table, title + (style->separator ? strspn(title, " ") : 0),
			    -(int)table->columns[i].width, dots);
	}
	buffer_char(out, '\n');
}

static void print_heading(struct buffer *out, const struct layout *table)
{
	const struct section *section = table->section;
	uint64_t samples = (table->style->relative ? section->admitted : section->all).samples;
	const char *unit = " KMG";

	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	buffer_printf(out, "# Samples: %" PRIu64 "%c of event '", samples, *unit);
	text_append(out, section->event->name);
	buffer_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n#\n", table->all);
	print_titles(out, table, false);
	if (table->style->separator)
		return;
	print_titles(out, table, true);
	buffer_string(out, "#\n");
}

static struct error *write_section(struct layout *table, struct buffer *out, int fd)
{
	TRY(lay_out(table));
	if (!table->style->quiet)
		print_heading(out, table);
	table->first_row = 0;
	/* The graphs of very deep stacks make a row large, so fewer of those are held at once. */
	for (size_t tasks = table->report->jobs; table->first_row < table->row_count;) {
		tasks = min_u64(min_u64(tasks, TASKS_PER_WRITE),
				(table->row_count - table->first_row + ROWS_PER_TASK - 1) / ROWS_PER_TASK);
		TRY(parallel_for(table->report->jobs, tasks, print_rows, table));
		for (size_t i = 0; i < tasks; table->parts[i++].size = 0) {
			TRY_ALLOC(!table->parts[i].failed);
			buffer_append(out, table->parts[i].bytes, table->parts[i].size);
		}
		table->first_row += tasks * ROWS_PER_TASK;
		tasks = out->size < TYPICAL_WRITE_SIZE ? 2 * tasks : max_u64(tasks / 2, table->report->jobs);
		TRY(buffer_flush(out, fd));
	}
	buffer_string(out, "\n\n");
	return NULL;
}

static void print_preamble(struct buffer *out, const struct report_text *report)
{
	const struct column_list *sort = &report->style->sort;
	uint64_t lost = 0;

	if (!out->size)
		buffer_string(out, "# To display the perf.data header info, please use "
				   "--header/--header-only options.\n#\n");
	for (size_t i = 0; i < sort->count; i++) {
		if (!is_left_out(report, sort->items[i]))
			continue;
		buffer_printf(out, "# %s: ", sort->items[i]->name);
		text_append(out, only_value(report, sort->items[i]));
		buffer_char(out, '\n');
	}
	vector_for_each(section, &report->hotspots->table.sections)
		lost += section->lost;
	buffer_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", lost);
}

struct error *report_text_write(const struct report_text *report, struct buffer *out, int fd)
{
	struct layout table = { report, report->style,
				.graphs = calloc(report->jobs, sizeof(struct call_graph)) };
	struct error *error = NULL;

	TRY_ALLOC(table.graphs);
	if (!report->style->quiet)
		print_preamble(out, report);
	vector_for_each(section, &report->hotspots->table.sections) {
		table.section = section;
		if (!error && section->all.samples)
			error = write_section(&table, out, fd);
	}
	for (size_t i = 0; i < TASKS_PER_WRITE; i++)
		buffer_free(&table.parts[i]);
	for (unsigned i = 0; i < report->jobs; i++)
		call_graph_free(&table.graphs[i]);
	free(table.graphs);
	return error ? error : buffer_flush(out, fd);
}
