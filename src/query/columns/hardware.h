/* The columns that only some machines fill: what the CPU adds to a sample or a branch, and its socket. */
#pragma once

#include "query/column.h"

/* Ends with an entry that has no name. */
extern const struct column hardware_columns[];
