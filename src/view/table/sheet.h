/* Rows and columns on their way to one of the renderers beside this file: text, JSON or CSV. */
#pragma once

#include "query/column.h"

struct sheet_column {
	const struct column *column;
	const char *title; /* NULL for the column's own */
	unsigned index; /* for the owner */
	bool continues; /* in the text: it stands close to the column before it, under that one's title */
	unsigned level; /* in a nested table: the rows that this key tells apart */
	size_t width; /* in the text; 0 to fit the cells */
};

struct sheet {
	VECTOR(struct sheet_column) columns;
	size_t row_count;
	const void *context;
	struct cell (*cell)(const struct sheet *sheet, size_t row, const struct sheet_column *column);

	/* Only for a nested table, in which each row is followed by those that it is split into. */
	unsigned (*level)(const struct sheet *sheet, size_t row);
	unsigned deepest_level;
};

static inline unsigned sheet_level(const struct sheet *sheet, size_t row)
{
	return sheet->level ? sheet->level(sheet, row) : 0;
}

/* Whether the row is one that the column applies to. A nested row has only the keys of its own level. */
static inline bool sheet_shows(const struct sheet_column *column, unsigned level)
{
	return column->column->is_figure || column->level == level;
}

/* Suits CLEANUP. */
static inline void sheet_free(struct sheet *sheet)
{
	vector_free(&sheet->columns);
}
