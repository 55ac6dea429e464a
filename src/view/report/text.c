#include "view/report/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
	ID_WIDTH = 7,
	MAX_LAST_TITLE_WIDTH = 60,
	ROWS_PER_TASK = 8,
	TASKS_PER_WRITE = 128,
	TYPICAL_WRITE_SIZE = 8 << 20
};

struct column {
	enum sort_key key;
	size_t width;
};

struct table {
	const struct report_text *report;
	const struct report_style *style;
	const struct section *section;
	uint64_t all; /* the period that is 100% */
	size_t row_count; /* that reach --percent-limit */
	struct column columns[SORT_KEY_COUNT];
	size_t column_count;

	size_t first_row; /* of those being formatted */
	struct buffer parts[TASKS_PER_WRITE];
	struct call_graph *graphs; /* by worker */
};

static void print_task(struct buffer *out, int32_t id, const char *comm)
{
	char scratch[TASK_NAME_SIZE];

	buffer_signed(out, id, ID_WIDTH);
	buffer_char(out, ':');
	text_append(out, task_name(comm, id, scratch));
}

static void print_symbol(struct buffer *out, const struct label *label)
{
	const char mode[] = { '[', (char)label->mode, ']', ' ' };

	buffer_append(out, mode, sizeof(mode));
	if (label->symbol) {
		text_append(out, label->symbol);
		buffer_string(out, label->inlined ? " (inlined)" : "");
	} else {
		buffer_string(out, label->address ? "0x" : "");
		buffer_hex_padded(out, label->address, 16, '0');
	}
}

static void print_place_without_line(struct buffer *out, const struct label *label)
{
	bool is_named = label->symbol && !label->nameless;

	text_append(out, is_named ? label->symbol : label->object);
	if (!is_named)
		buffer_printf(out, "[%" PRIx64 "]", label->address + label->offset);
	else if (!label->inlined)
		buffer_printf(out, "+%" PRIu64, label->offset);
}

static void print_compilation(struct buffer *out, const struct label *label)
{
	if (!label->code_address) {
		buffer_char(out, '-');
		return;
	}
	buffer_printf(out, "%#" PRIx64, label->code_address);
	if (label->loaded)
		buffer_printf(out, " at %" PRIu64 ".%06" PRIu64, label->loaded / SECOND,
			      label->loaded / 1000 % 1000000);
}

static void print_context(struct buffer *out, const struct table *table, const struct row_context *context,
			  enum sort_key key)
{
	if (key == SORT_COMM)
		text_append(out, context->comm);
	else if (key == SORT_HOST)
		text_append(out, context->host_name);
	else if (key == SORT_PID)
		print_task(out, context->pid,
			   task_names_process(table->report->names, context->host, context->pid));
	else if (key == SORT_TID)
		print_task(out, context->tid,
			   task_names_thread(table->report->names, context->host, context->tid));
	else if (key == SORT_CPU)
		buffer_printf(out, "%3.3d", context->cpu);
	else if (key == SORT_MISPREDICT)
		buffer_string(out, context->branch_prediction == 'Y' ? "Y"
				   : context->branch_prediction	     ? "N"
								     : "N/A");
	else if (context->branch_cycles)
		buffer_unsigned(out, context->branch_cycles);
	else
		buffer_char(out, '-');
}

/* Returns its width. */
static size_t print_cell(struct buffer *out, const struct table *table, const struct row *row,
			 enum sort_key key)
{
	const struct sort_key_info *info = sort_key_info(key);
	const struct label *label = info->of_source ? row->branch_source : row->label;
	size_t start = out->size, width = 0;

	if (info->aspect == ASPECT_OBJECT)
		text_append(out, label->object);
	else if (info->aspect == ASPECT_SYMBOL)
		print_symbol(out, label);
	else if (info->aspect == ASPECT_TIER)
		text_append(out, label->tier ? label->tier : "-");
	else if (info->aspect == ASPECT_COMPILATION)
		print_compilation(out, label);
	else if (info->aspect == ASPECT_LINE && !label->file)
		print_place_without_line(out, label);
	else if (info->aspect)
		source_print(out, label, info->aspect == ASPECT_LINE, table->style->graph.full_paths);
	else
		print_context(out, table, row->context, key);
	for (size_t i = start; i < out->size; i++) {
		width += (out->bytes[i] & 0xc0) != 0x80;
		/* As in perf, so that the separator stands only between fields. */
		if (table->style->separator && out->bytes[i] == *table->style->separator)
			out->bytes[i] = '.';
	}
	return width;
}

void report_cell_print(struct buffer *out, const struct report_style *style, const struct task_names *names,
		       const struct row *row, enum sort_key key)
{
	struct table table; /* large, and a cell needs only these two */
	struct report_text report = { .names = names };

	table.report = &report;
	table.style = style;
	print_cell(out, &table, row, key);
}

static void print_row(struct buffer *out, const struct table *table, const struct row *row)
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
	struct table *table = context;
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
static const char *only_value(const struct report_text *report, enum sort_key key)
{
	if (key != SORT_COMM && key != SORT_OBJECT && key != SORT_SYMBOL)
		return NULL;
	return filter_only_name(report->filter, key == SORT_COMM     ? FILTER_COMMS
						: key == SORT_OBJECT ? FILTER_OBJECTS
								     : FILTER_SYMBOLS);
}

static bool is_left_out(const struct report_text *report, enum sort_key key)
{
	const struct sort_keys *sort = &report->style->sort;

	for (size_t i = 0; only_value(report, key) && i < sort->count; i++)
		if (!only_value(report, sort->keys[i]))
			return true;
	return false;
}

static struct error *lay_out(struct table *table)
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
		struct column column = { style->sort.keys[i],
					 strlen(sort_key_info(style->sort.keys[i])->title) };

		if (is_left_out(table->report, column.key))
			continue;
		if (column.key == SORT_PID || column.key == SORT_TID)
			column.width += ID_WIDTH - strlen("Pid");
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
static void print_title(struct buffer *out, const struct table *table, const char *title, int width,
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

static void print_titles(struct buffer *out, const struct table *table, bool dots)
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
		enum sort_key key = table->columns[i].key;
		char title[32];

		snprintf(title, sizeof(title), "%s%s",
			 (key == SORT_PID || key == SORT_TID) && !style->separator ? "    " : "",
			 sort_key_info(key)->title);
		print_title(out, table, title, -(int)table->columns[i].width, dots);
	}
	buffer_char(out, '\n');
}

static void print_heading(struct buffer *out, const struct table *table)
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

static struct error *write_section(struct table *table, struct buffer *out, int fd)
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
	const struct sort_keys *sort = &report->style->sort;
	uint64_t lost = 0;

	if (!out->size)
		buffer_string(out, "# To display the perf.data header info, please use "
				   "--header/--header-only options.\n#\n");
	for (size_t i = 0; i < sort->count; i++) {
		if (!is_left_out(report, sort->keys[i]))
			continue;
		buffer_printf(out, "# %s: ", sort_key_info(sort->keys[i])->name);
		text_append(out, only_value(report, sort->keys[i]));
		buffer_char(out, '\n');
	}
	vector_for_each(section, &report->hotspots->sections)
		lost += section->lost;
	buffer_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", lost);
}

struct error *report_text_write(const struct report_text *report, struct buffer *out, int fd)
{
	struct table table = { report, report->style,
			       .graphs = calloc(report->jobs, sizeof(struct call_graph)) };
	struct error *error = NULL;

	TRY_ALLOC(table.graphs);
	if (!report->style->quiet)
		print_preamble(out, report);
	vector_for_each(section, &report->hotspots->sections) {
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
