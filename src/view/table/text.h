/* A sheet as text in perf's layout: figures align right, keys left, and two spaces part the columns. */
#pragma once

#include "view/short_names.h"
#include "view/table/sheet.h"

struct text_style {
	const char *separator; /* between fields, in place of columns; or NULL */
	bool colour;
	struct cell_style cells;
	bool full_names; /* of functions */
	bool full_texts; /* in the other cells */
	size_t max_width; /* beyond which a cell does not widen its column; 0 for perf's layout, whose lines
			     may end in spaces */
};

/*
 * Set the first three, and zero the rest. After text_table_lay_out(), any number of threads may print rows.
 */
struct text_table {
	const struct sheet *sheet;
	struct text_style style;
	const struct dictionary
		*dictionary; /* has all names of the rows, and those that the caller adds; or NULL */
	VECTOR(size_t) widths;
	struct short_names names;
};

MUST_USE struct error *text_table_lay_out(struct text_table *table);

/* One line, after the two characters of `margin`, such as "# ". With `dots`, the line under the titles. */
void text_table_titles(const struct text_table *table, const char *margin, bool dots, struct buffer *out);

void text_table_row(const struct text_table *table, size_t row, struct buffer *out);

/* Suits CLEANUP. */
void text_table_free(struct text_table *table);

/* "12.34%", right-aligned in `width` columns; with `colour`, red from 5% and green from 0.5%. */
void percent_print(struct buffer *out, uint64_t part, uint64_t whole, int width, bool colour);
