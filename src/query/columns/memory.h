/*
 * The columns about the data that a sample touched.
 *
 * In a cell that names data, `scope` is all that is shown, and `text` the name alone: "[heap] of process 7"
 * and "[heap]". `detail` tells namesakes apart within one recording.
 */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column memory_columns[];

/* Those that other code names. The first five name data. */
#define OBJECT_COLUMN (&memory_columns[0])
#define REGION_COLUMN (&memory_columns[1])
#define ADDRESS_COLUMN (&memory_columns[2])
#define LINE_COLUMN (&memory_columns[3])
#define PAGE_COLUMN (&memory_columns[4])
#define PHYSICAL_PAGE_COLUMN (&memory_columns[5])
#define NODE_COLUMN (&memory_columns[6])
#define LEVEL_COLUMN (&memory_columns[7])
#define PAGE_SIZE_COLUMN (&memory_columns[8])
#define TYPE_COLUMN (&memory_columns[9])
#define FIELD_COLUMN (&memory_columns[10])
#define ALLOCATION_COLUMN (&memory_columns[11])

static inline bool column_names_data(const struct column *column)
{
	return column == OBJECT_COLUMN || column == REGION_COLUMN || column == ADDRESS_COLUMN ||
	       column == LINE_COLUMN || column == PAGE_COLUMN;
}

/* Whether only the CPU's own sampling of loads and stores gives it. */
static inline bool column_is_data_source(const struct column *column)
{
	return column->requirement.sample_fields == PERF_SAMPLE_DATA_SRC;
}

/* As in "4K". */
void page_size_format(struct buffer *out, const struct cell *cell, const struct cell_style *style);

/* The access's address, or the start of its line or page, for the column of that name. */
uint64_t data_start(const struct column *column, const struct data_access *access);

/*
 * Appends what a column that names data shows for the access, which may be any text. `offsets` are those that
 * were touched in its object, or NULL if they are not known.
 */
void data_append(struct buffer *out, const struct column *column, const struct data_access *access,
		 const struct span *offsets);
