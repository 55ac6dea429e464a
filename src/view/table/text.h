/* A sheet as text in perf's layout: figures align right, keys left, and two spaces part the columns. */
#pragma once

#include "view/table/sheet.h"

struct text_style {
	const char *separator; /* between fields, in place of columns; or NULL */
	bool colour;
	struct cell_style cells;
};

/* Set the first two, and zero the rest. After text_table_lay_out(), any number of threads may print rows. */
struct text_table {
	const struct sheet *sheet;
	struct text_style style;
	VECTOR(size_t) widths;
};

MUST_USE struct error *text_table_lay_out(struct text_table *table);

/* One line, after the two characters of `margin`, such as "# ". With `dots`, the line under the titles. */
void text_table_titles(const struct text_table *table, const char *margin, bool dots, struct buffer *out);

void text_table_row(const struct text_table *table, size_t row, struct buffer *out);

/* Suits CLEANUP. */
void text_table_free(struct text_table *table);

/* "12.34%", right-aligned in `width` columns; with `colour`, red from 5% and green from 0.5%. */
void percent_print(struct buffer *out, uint64_t part, uint64_t whole, int width, bool colour);
