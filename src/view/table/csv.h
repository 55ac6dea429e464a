/*
 * A sheet as CSV, with a line for each row. A number is bare, a text is in quotes, and a cell that is not
 * known is empty. A text that a spreadsheet would run as a formula, or turn into a number or a date, gets an
 * apostrophe in front.
 */
#pragma once

#include "view/table/sheet.h"

/* The columns' names. */
void csv_table_titles(const struct sheet *sheet, struct buffer *out);

/* A nested row repeats the keys of the rows above it. */
void csv_table_row(const struct sheet *sheet, size_t row, const struct cell_style *style, struct buffer *out);
