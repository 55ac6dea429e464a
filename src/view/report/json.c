#include "view/report/json.h"

#include "profile/unnamed.h"
#include "query/columns/code.h"
#include "view/table/json.h"

/* Leaves the row's object open. */
static void print_row(struct json *json, const struct report_sheet *report, size_t index)
{
	const struct line *line = &report->arrangement.lines.items[index];
	const struct row *row = line->figures;
	bool latency = report->style->latency;

	json_row(json);
	json_table_cells(json, &report->sheet, index);
	if (line->row->only_inlined && column_list_has(&report->style->sort, SYMBOL_COLUMN))
		json_bool(json, "inlined", true);
	json_unsigned(json, "self_samples", row->self.samples);
	json_unsigned(json, "self_period", latency ? row->plain_self : row->self.period);
	if (latency)
		json_unsigned(json, "latency_period", row->self.period);
	if (report->style->hierarchy)
		return;
	json_unsigned(json, "total_samples", row->total.samples);
	json_unsigned(json, "total_period", latency ? row->plain_total : row->total.period);
	if (latency)
		json_unsigned(json, "total_latency_period", row->total.period);
}

static struct error *write_section(struct json *json, struct report_sheet *report,
				   const struct section *section, int fd)
{
	const struct sheet *sheet = &report->sheet;

	TRY(report_sheet_fill_one(report, section, &report->style->sort, 0));
	json_row(json);
	json_text(json, "name", section->event->name);
	if (event_unit_name(section->event))
		json_text(json, "unit", event_unit_name(section->event));
	json_unsigned(json, "samples", section->all.samples);
	json_unsigned(json, "period", report->style->latency ? section->plain_all : section->all.period);
	if (report->style->latency)
		json_unsigned(json, "latency_period", section->all.period);
	json_unsigned(json, "lost", section->lost);
	json_array(json, "rows");
	for (size_t i = 0; i < sheet->row_count; i++) {
		unsigned level = sheet_level(sheet, i),
			 next = i + 1 < sheet->row_count ? sheet_level(sheet, i + 1) : 0;

		TRY(buffer_spill(json->out, fd));
		print_row(json, report, i);
		if (next > level)
			json_array(json, "rows");
		/* The row, and each list of rows that it is the last of, with that list's row. */
		for (unsigned open = next > level ? 0 : 1 + 2 * (level - next); open; open--)
			json_end(json);
	}
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *print_findings(struct json *json, const struct dictionary *dictionary)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };

	TRY(unnamed_groups_find(dictionary, &groups));
	json_array(json, "unnamed");
	vector_for_each(group, &groups) {
		json_row(json);
		if (group->frame->key.object)
			json_text(json, "dso", group->frame->key.object->name);
		json_text(json, "reason", unnamed_name(group->frame->unnamed));
		json_unsigned(json, "samples", group->samples);
		json_end(json);
	}
	json_end(json);
	json_array(json, "short_stacks");
	for (int end = UNWIND_COMPLETE + 1; end < UNWIND_END_COUNT; end++) {
		if (!dictionary->stack_ends[end])
			continue;
		json_row(json);
		json_text(json, "reason", unwind_end_text(end)->name);
		json_unsigned(json, "samples", dictionary->stack_ends[end]);
		json_end(json);
	}
	json_end(json);
	return NULL;
}

static bool is_left_out(const struct section *section)
{
	return section->event->merged_into ||
	       (event_is_dummy(section->event) && !section->all.samples && !section->lost);
}

struct error *report_json_write(struct report_sheet *report, int fd)
{
	const struct table *table = report->table;
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = json_document(&out, "events");

	vector_for_each(section, &table->sections)
		if (!is_left_out(section))
			TRY(write_section(&json, report, section, fd));
	json_end(&json);
	TRY(print_findings(&json, table->grouping->profile->dictionary));
	json_finish(&json);
	return buffer_flush(&out, fd);
}
