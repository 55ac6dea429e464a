#include "view/report/csv.h"

#include "view/table/csv.h"

struct error *report_csv_write(struct report_sheet *report, int fd)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct column_list columns = { { &event_column }, 1 };
	const struct cell_style style = { report->style->graph.full_paths };

	TRY(report_style_columns(report->style, &columns));
	vector_for_each(section, &report->table->sections) {
		TRY(report_sheet_fill_one(report, section, &columns, report->style->percent_limit));
		if (section == report->table->sections.items)
			csv_table_titles(&report->sheet, &out);
		for (size_t row = 0; row < report->sheet.row_count; row++) {
			TRY(buffer_spill(&out, fd));
			csv_table_row(&report->sheet, row, &style, &out);
		}
	}
	return buffer_flush(&out, fd);
}
