/*
 * The text of /proc/kallsyms or System.map, with a line for each symbol:
 *
 *	ffffffffc0a01000 t wp512_init	[wp512]
 *
 * Copies that went through an editor or another system read the same: a byte order mark, CRLF or CR, blank
 * lines, any spacing, either case of hex, and no final newline. Lines of any other shape are skipped.
 */
#pragma once

#include "base/build_id.h"
#include "base/lines.h"

struct kallsyms_line {
	uint64_t address; /* 0 where the kernel hides addresses */
	char type; /* as nm prints it */
	const char *name;
	const char *module; /* without its brackets; NULL in the kernel proper */
};

struct kallsyms_reader {
	struct lines lines;
};

/* The reader ends names with NULs in place, so `text` needs room for one byte beyond `size`. */
struct kallsyms_reader kallsyms_over(char *text, size_t size);

/* False at the end. The line's strings point into the text. */
MUST_USE bool kallsyms_next(struct kallsyms_reader *reader, struct kallsyms_line *line);

/* A line of /proc/modules. */
struct module_line {
	const char *name;
	uint64_t address; /* 0 where the kernel hides addresses */
	uint64_t size; /* of all its memory, which since Linux 6.4 is not in one piece */
	bool is_loading;
};

/* Like kallsyms_next(), for the text of /proc/modules. */
MUST_USE bool kallsyms_next_module(struct kallsyms_reader *reader, struct module_line *line);

/* The id of a loaded module, or with NULL that of the running kernel. Empty if it shows none. */
struct build_id kallsyms_running_build_id(const char *module);

/* Writes the running kernel's boot id, or "", padded with NULs. */
void kallsyms_running_boot_id(char *text, size_t available);

/* Names that start with $ only mark runs of code and data on ARM. */
static inline bool kallsyms_is_code(const struct kallsyms_line *line)
{
	return (line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W') &&
	       line->name[0] != '$';
}
