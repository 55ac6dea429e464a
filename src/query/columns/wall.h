/* The columns of --wall: a thread's state, and what it waits for. */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column wall_columns[];

#define STATE_COLUMN (&wall_columns[0])
#define WAIT_KIND_COLUMN (&wall_columns[1])
#define WAIT_OBJECT_COLUMN (&wall_columns[2])
#define STACK_ORIGIN_COLUMN (&wall_columns[3])
#define WAKER_COLUMN (&wall_columns[4])
#define WAKER_TID_COLUMN (&wall_columns[5])
#define PARALLELISM_COLUMN (&wall_columns[6])

/* No key of the user's. A cell's `number` is the start of one wait, and its `detail` the end. */
extern const struct column single_wait_column;
