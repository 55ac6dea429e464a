/*
 * The text of /proc/kallsyms or System.map, with a line for each symbol:
 *
 *	ffffffffc0a01000 t wp512_init	[wp512]
 *
 * Copies that went through an editor or another system read the same: a byte order mark, CRLF, blank
 * lines, any spacing, either case of hex, and no final newline. Lines of any other shape are skipped.
 */
#pragma once

#include "base/common.h"

struct kallsyms_line {
	uint64_t address; /* 0 where the kernel hides addresses */
	char type; /* as nm prints it */
	const char *name;
	const char *module; /* without its brackets; NULL in the kernel proper */
};

struct kallsyms_reader {
	char *at, *end;
};

/* The reader ends names with NULs in place, so `text` needs room for one byte beyond `size`. */
struct kallsyms_reader kallsyms_over(char *text, size_t size);

/* False at the end. The line's strings point into the text. */
MUST_USE bool kallsyms_next(struct kallsyms_reader *reader, struct kallsyms_line *line);

/* Names that start with $ only mark runs of code and data on ARM. */
static inline bool kallsyms_is_code(const struct kallsyms_line *line)
{
	return (line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W') &&
	       line->name[0] != '$';
}
