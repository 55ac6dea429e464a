/*
 * Writes along part of one row of the screen, and never beyond it. Any bytes may be given: what the terminal
 * could not show as one harmless character becomes \xNN, and widths are counted in its cells.
 */
#pragma once

#include "view/tui/terminal.h"

struct row_writer {
	struct terminal *terminal;
	int row, column, end;
	int skip; /* cells still to pass over, for text that is scrolled sideways */
	bool selected; /* overrides every ink */
};

/* For the whole of a row. A selected one is filled at once. */
struct row_writer row_writer_start(struct terminal *terminal, int row, bool selected);

/* A writer for the next `width` cells, which `writer` then passes over. */
struct row_writer row_writer_field(struct row_writer *writer, int width);

/* Text that does not fit ends in an ellipsis. */
void row_writer_sized(struct row_writer *writer, enum ink ink, const char *text, size_t size);

static inline void row_writer_text(struct row_writer *writer, enum ink ink, const char *text)
{
	row_writer_sized(writer, ink, text, strlen(text));
}

/* For numbers and the program's own short words. */
PRINTF_LIKE(3, 4) void row_writer_printf(struct row_writer *writer, enum ink ink, const char *format, ...);

/* Like row_writer_sized(), with the first occurrence of `sought` marked. */
void row_writer_marked(struct row_writer *writer, enum ink ink, const char *text, size_t size,
		       const char *sought);

/* One of two spellings, by what the terminal can show. */
static inline const char *row_writer_choose(const struct row_writer *writer, const char *unicode,
					    const char *ascii)
{
	return terminal_has_unicode(writer->terminal) ? unicode : ascii;
}

/* A bar across that share, from 0 to 1, of what is left to the writer. */
void row_writer_bar(struct row_writer *writer, enum ink ink, double share);

/* The cells that the text would take, counted up to `limit`. */
int row_writer_measure(const struct terminal *terminal, const char *text, size_t size, int limit);

/* Where `sought` is in the text, or NULL. Case matters only if `sought` has a capital. */
const char *text_seek(const char *text, size_t size, const char *sought);
