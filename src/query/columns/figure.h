/* The columns that say how much a row has. Only the commands that show such a table register them. */
#pragma once

#include "query/table.h"

/* Ends with an entry that has no name. */
extern const struct column figure_columns[];

#define OVERHEAD_COLUMN (&figure_columns[0])
#define CHILDREN_COLUMN (&figure_columns[1])
#define SAMPLES_COLUMN (&figure_columns[2])
#define PERIOD_COLUMN (&figure_columns[3])

/* For a profile that is weighed by latency. Registered first, they take the place of their namesakes. */
extern const struct column latency_columns[];

#define LATENCY_COLUMN (&latency_columns[0])
#define PLAIN_OVERHEAD_COLUMN (&latency_columns[1])
#define PLAIN_PERIOD_COLUMN (&latency_columns[2])

/* `whole` is the period that is 100%. */
struct cell figure_cell(const struct column *column, const struct row *row, uint64_t whole);

/* Whether the table must be built with `by_mode` for one of them. */
bool figures_need_modes(const struct column_list *columns);
