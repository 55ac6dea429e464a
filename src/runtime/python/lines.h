/* The three formats of the table that gives the lines of a code object's instructions. */
#pragma once

#include "base/cursor.h"

/*
 * Finds the line of the instruction at `offset` bytes, in a table of CPython 3.`minor`. `line` is the code's
 * first line beforehand, and 0 afterwards if the compiler gave the instruction none. Returns false if the
 * table ends first, so the start of a table may be tried before the whole.
 */
bool python_find_line(struct cursor table, uint32_t minor, uint32_t offset, uint32_t *line);
