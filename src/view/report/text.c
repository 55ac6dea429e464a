#include "view/report/text.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "base/text.h"
#include "query/columns/code.h"
#include "query/columns/task.h"
#include "view/amount.h"

enum {
	MIN_ROWS_PER_JOB = 8,
	MAX_ROWS_PER_WRITE = 1024,
	MAX_GROWTH = 16, /* of the rows, from one write to the next */
	TASKS_PER_WRITE = 512,
	TYPICAL_WRITE_SIZE = 8 << 20
};

struct writer {
	const struct report_text *report;
	const struct report_style *style;
	struct report_sheet sheet;
	struct text_table text;

	size_t first_row, end_row, rows_per_task; /* of those being formatted */
	struct buffer parts[TASKS_PER_WRITE];
	VECTOR(struct call_graph) graphs; /* by worker */
};

static void writer_free(struct writer *writer)
{
	report_sheet_free(&writer->sheet);
	text_table_free(&writer->text);
	for (size_t i = 0; i < TASKS_PER_WRITE; i++)
		buffer_free(&writer->parts[i]);
	vector_for_each(graph, &writer->graphs)
		call_graph_free(graph);
	vector_free(&writer->graphs);
}

/* In a group only the first event has graphs, and in a nested table only the innermost rows. */
static struct error *print_graph(const struct writer *writer, const struct line *line,
				 struct call_graph *graph, struct buffer *out)
{
	const struct graph_style *style = &writer->style->graph;
	const struct section *section = writer->sheet.sections.items[0];
	uint64_t whole = report_whole(writer->style, section).period;
	struct graph_options options = { style->from_callers, writer->style->children };
	struct weight weight = writer->style->children ? line->figures->total : line->figures->self;

	if (style->form == GRAPH_FRACTAL)
		options.min_share = style->threshold / 100;
	else
		options.min_period = (uint64_t)((double)whole * (style->threshold / 100));
	if (style->form == GRAPH_NONE || !event_has_stacks(section->event) || !weight.samples ||
	    weight.period < options.min_period || line->level < writer->sheet.sheet.deepest_level)
		return NULL;
	TRY(call_graph_build(graph, writer->report->hotspots, line->row, &options));
	return graph_text_print(out, graph, style, &writer->text.names, whole);
}

static struct error *print_rows(void *context, unsigned worker, size_t task)
{
	struct writer *writer = context;
	size_t first = writer->first_row + task * writer->rows_per_task;
	size_t end = min_u64(first + writer->rows_per_task, writer->end_row);
	/* Copies, since the originals share cache lines with those of other threads. */
	struct buffer part = writer->parts[task];
	struct call_graph graph = writer->graphs.items[worker];
	struct error *error = NULL;

	for (size_t row = first; !error && row < end; row++) {
		text_table_row(&writer->text, row, &part);
		error = print_graph(writer, &writer->sheet.arrangement.lines.items[row], &graph, &part);
	}
	writer->parts[task] = part;
	writer->graphs.items[worker] = graph;
	return error;
}

static const char *only_value(const struct report_text *report, const struct column *key)
{
	if (key != COMM_COLUMN && key != DSO_COLUMN && key != SYMBOL_COLUMN)
		return NULL;
	return filter_only_name(report->filter, key == COMM_COLUMN  ? FILTER_COMMS
						: key == DSO_COLUMN ? FILTER_OBJECTS
								    : FILTER_SYMBOLS);
}

/* A column is left out where the filter admits one value for it, unless that leaves none. */
static bool is_left_out(const struct report_text *report, const struct column *key)
{
	const struct report_style *style = report->style;

	for (size_t i = 0;
	     only_value(report, key) && !style->hierarchy && !style->only_listed && i < style->sort.count;
	     i++)
		if (!only_value(report, style->sort.items[i]))
			return true;
	return false;
}

/* A tracepoint's field has a column only under the events that have it. */
static bool is_empty(const struct writer *writer, const struct column *key)
{
	if (!key->is_sparse || writer->style->hierarchy)
		return false;
	vector_for_each(section, &writer->sheet.sections)
		for (size_t i = 0; i < (*section)->row_count; i++)
			if (table_cell(writer->sheet.table, &(*section)->rows[i], key)->is_known)
				return false;
	return true;
}

static struct error *lay_out(struct writer *writer)
{
	struct column_list all = { 0 }, shown = { 0 };
	struct sheet *sheet = &writer->sheet.sheet;

	TRY(report_style_columns(writer->style, &all));
	for (size_t i = 0; i < all.count; i++)
		if (!is_left_out(writer->report, all.items[i]) && !is_empty(writer, all.items[i]))
			shown.items[shown.count++] = all.items[i];
	TRY(report_sheet_fill(&writer->sheet, &shown, writer->style->percent_limit));
	if (writer->report->max_rows)
		sheet->row_count = min_u64(sheet->row_count, writer->report->max_rows);
	return text_table_lay_out(&writer->text);
}

static void print_heading(const struct writer *writer, struct buffer *out)
{
	const struct event *first = writer->sheet.sections.items[0]->event;
	size_t count = writer->sheet.sections.count;
	bool is_group = count > 1 && writer->sheet.sections.items[1]->event->leader == first->leader;
	struct weight whole = { 0 };
	const char *unit = " KMG";

	vector_for_each(section, &writer->sheet.sections)
		weight_add(&whole, report_whole(writer->style, *section));
	for (; whole.samples > 1000 && unit[1]; unit++)
		whole.samples /= 1000;
	buffer_printf(out, "# Samples: %" PRIu64 "%c of event%s '", whole.samples, *unit,
		      count > 1 ? "s" : "");
	text_append(out, !is_group					  ? ""
			 : first->group_name && *first->group_name != '{' ? first->group_name
									  : "anon group");
	buffer_string(out, is_group ? " { " : "");
	for (size_t i = 0; i < count; i++) {
		buffer_string(out, i ? ", " : "");
		text_append(out, writer->sheet.sections.items[i]->event->name);
	}
	buffer_printf(out, "%s'\n# Event count (approx.): %" PRIu64, is_group ? " }" : "", whole.period);
	if (count == 1 && first->unit == UNIT_BYTES) {
		buffer_string(out, " bytes, or ");
		amount_print(out, first->unit, (double)whole.period);
	}
	buffer_string(out, "\n#\n");
	text_table_titles(&writer->text, "# ", false, out);
	if (writer->style->separator)
		return;
	text_table_titles(&writer->text, "# ", true, out);
	buffer_string(out, "#\n");
}

static struct error *write_sheet(struct writer *writer, struct buffer *out, int fd)
{
	const struct sheet *sheet = &writer->sheet.sheet;
	unsigned jobs = writer->report->jobs;

	writer->sheet.shows_bytes = !writer->style->only_listed && !writer->style->separator;
	TRY(lay_out(writer));
	if (!writer->style->quiet)
		print_heading(writer, out);
	writer->first_row = 0;
	/* The graphs of very deep stacks make a row large, so fewer of those are held at once. */
	for (size_t fewest = (size_t)jobs * MIN_ROWS_PER_JOB, rows = fewest;
	     writer->first_row < sheet->row_count;) {
		rows = min_u64(min_u64(rows, MAX_ROWS_PER_WRITE), sheet->row_count - writer->first_row);
		writer->end_row = writer->first_row + rows;
		writer->rows_per_task = (rows + TASKS_PER_WRITE - 1) / TASKS_PER_WRITE;

		size_t tasks = (rows + writer->rows_per_task - 1) / writer->rows_per_task;

		TRY(parallel_for(jobs, tasks, print_rows, writer));
		for (size_t i = 0; i < tasks; writer->parts[i++].size = 0) {
			TRY_ALLOC(!writer->parts[i].failed);
			buffer_append(out, writer->parts[i].bytes, writer->parts[i].size);
		}
		writer->first_row = writer->end_row;
		rows = max_u64(min_u64(rows * TYPICAL_WRITE_SIZE / (out->size + 1), MAX_GROWTH * rows),
			       fewest);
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

/* The section under which each event is shown. As in perf, events that form no groups are taken for one. */
static struct error *find_leaders(const struct table *table, bool group, u32_vector *leaders)
{
	bool has_groups = false;

	vector_for_each(section, &table->sections)
		has_groups |= section->event->leader != section->event->index;
	vector_for_each(section, &table->sections)
		TRY_ALLOC(vector_push(leaders, !group	    ? section->event->index
					       : has_groups ? section->event->leader
							    : 0));
	return NULL;
}

static struct error *check_leading(const struct table *table, const u32_vector *leaders, size_t leading)
{
	size_t largest = 1;

	for (uint32_t leader = 0; leading && leader < leaders->count; leader++) {
		size_t size = 0;

		for (uint32_t i = 0; i < leaders->count; i++)
			size += leaders->items[i] == leader &&
				profile_shows_event(table->grouping->profile, table->sections.items[i].event);
		largest = max_u64(largest, size);
	}
	if (leading < largest || !leaders->count)
		return NULL;
	return error_with_cure(error_new(ERROR_USAGE, "no group has an event number %zu", leading),
			       "--group-sort-idx counts from 0, so here it takes at most %zu", largest - 1);
}

/*
 * perf's layout has whole names, for the scripts that match them, unless the longest would pad every row or
 * the rows are source lines. perf has no own frames.
 */
static bool keeps_full_names(const struct report_text *report)
{
	const struct column_list *shown = &report->style->listed;
	bool shortens = column_list_has(shown, SRCLINE_COLUMN) && !column_list_has(shown, SYMBOL_COLUMN) &&
			report->style->graph.form != GRAPH_FOLDED;

	for (size_t i = 0; i + 1 < shown->count; i++)
		shortens |= column_may_name_function(shown->items[i]);
	return report->style->full_names ||
	       (!report->is_live && !shortens && report->filter->frames != FRAMES_OWN);
}

struct error *report_text_write(const struct report_text *report, struct buffer *out, int fd)
{
	const struct table *table = &report->hotspots->table;
	const struct report_style *style = report->style;
	CLEANUP(writer_free) struct writer writer = { report, style, { table, style, style->children } };
	CLEANUP(vector_cleanup) u32_vector leaders = { 0 };

	writer.text = (struct text_table){ &writer.sheet.sheet,
					   { style->separator,
					     style->graph.colour,
					     { style->graph.full_paths },
					     keeps_full_names(report),
					     style->full_names },
					   table->grouping->profile->dictionary };
	TRY_ALLOC(vector_resize(&writer.graphs, report->jobs));
	TRY(find_leaders(table, style->group, &leaders));
	TRY(check_leading(table, &leaders, style->leading));
	if (!style->quiet)
		print_preamble(out, report);
	for (uint32_t leader = 0; leader < leaders.count; leader++) {
		uint64_t samples = 0, admitted = 0;

		writer.sheet.sections.count = 0;
		for (uint32_t i = style->group ? 0 : leader; i < (style->group ? leaders.count : leader + 1);
		     i++) {
			const struct section *section = &table->sections.items[i];

			if (leaders.items[i] != leader ||
			    !profile_shows_event(table->grouping->profile, section->event))
				continue;
			TRY_ALLOC(vector_push(&writer.sheet.sections, section));
			samples += section->all.samples;
			admitted += section->admitted.samples;
		}
		if (samples && (admitted || !report->chooses_events))
			TRY(write_sheet(&writer, out, fd));
	}
	return buffer_flush(out, fd);
}
