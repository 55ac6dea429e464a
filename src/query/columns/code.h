/*
 * The columns about a place in code.
 *
 * In a cell that `is_function`, `text` is the function or NULL, and `scope` its object. `number` is the
 * address of code in no known function, and otherwise what tells namesakes apart. `detail` is an offset in
 * the function. If it `is_nameless`, `text` is "OBJECT+0xSTART", and `number` that start.
 */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column code_columns[];

/* Those that other code names. */
#define SYMBOL_COLUMN (&code_columns[0])
#define DSO_COLUMN (&code_columns[1])
#define SRCLINE_COLUMN (&code_columns[2])
#define SYMOFF_COLUMN (&code_columns[4])
#define DSO_PATH_COLUMN (&code_columns[5])
#define SYMBOL_START_COLUMN (&code_columns[6])

/* "app.c:14", for a cell of SRCLINE_COLUMN that is known. */
void srcline_append(struct buffer *out, const struct cell *cell, bool full_path);

/* Whether a cell of the column can be the name of a function. */
bool column_may_name_function(const struct column *column);
