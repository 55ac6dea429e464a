/* The columns of --wall: a thread's state, and what it waits for. */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column wall_columns[];
