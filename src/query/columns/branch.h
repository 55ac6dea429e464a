/* The columns about what the CPU says of a branch. Those about its two ends are in query/columns/code.h. */
#pragma once

#include "query/column.h"

/* Of counting branches, and so of every column that has NEEDS_BRANCHES. */
extern const struct column_requirement branch_requirement;

/* Ends with an entry that has no name. */
extern const struct column branch_columns[];
