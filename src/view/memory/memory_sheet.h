/* The table of `mem` as a sheet. */
#pragma once

#include "analysis/memory/memory.h"
#include "view/table/sheet.h"

enum memory_figure {
	MEMORY_SHARE,
	MEMORY_SAMPLES,
	MEMORY_READS,
	MEMORY_WRITES,
	MEMORY_CYCLES, /* the mean latency */
	MEMORY_FIGURE_COUNT
};

/* Has every row, and no column yet. */
struct sheet memory_sheet(const struct memory_table *table);

/* The sheet's `cell`. A key's `index` is its place in the table's `keys`. */
struct cell memory_sheet_cell(const struct sheet *sheet, size_t index, const struct sheet_column *column);

MUST_USE struct error *memory_sheet_add_figure(struct sheet *sheet, enum memory_figure figure);

/* Shows the cells of `key` as `shown` says, which may be the same column. */
MUST_USE struct error *memory_sheet_add_key(struct sheet *sheet, const struct column *key,
					    const struct column *shown);

/* The figures of the text and of CSV. */
MUST_USE struct error *memory_sheet_add_figures(struct sheet *sheet);
