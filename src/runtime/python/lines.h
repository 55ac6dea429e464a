/* The three formats of the table that gives the lines of a code object's instructions. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* The bytecode from the end of the range before up to `end`, in bytes. */
struct python_line_range {
	uint32_t end;
	uint32_t line; /* 0 if the compiler gave it none */
};

/* Appends the ranges of a table of CPython 3.`minor`. */
void python_decode_lines(struct cursor table, uint32_t minor, uint32_t first_line, struct buffer *ranges);

/* Returns 0 past the last range. */
uint32_t python_line_at(const struct python_line_range *ranges, size_t count, uint32_t offset);
