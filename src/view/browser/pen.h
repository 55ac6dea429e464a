/*
 * Writes along part of one row of the screen, and never beyond it. Any bytes may be given: what the terminal
 * could not show as one harmless character becomes \xNN, and widths are counted in its cells.
 */
#pragma once

#include "view/browser/terminal.h"

struct pen {
	struct terminal *terminal;
	int row, column, end;
	int skip; /* cells still to pass over, for text that is scrolled sideways */
	bool selected; /* overrides every ink */
};

/* For the whole of a row. A selected one is filled at once. */
struct pen pen_start(struct terminal *terminal, int row, bool selected);

/* A pen for the next `width` cells, which `pen` then passes over. */
struct pen pen_field(struct pen *pen, int width);

/* Text that does not fit ends in an ellipsis. */
void pen_sized(struct pen *pen, enum ink ink, const char *text, size_t size);

static inline void pen_text(struct pen *pen, enum ink ink, const char *text)
{
	pen_sized(pen, ink, text, strlen(text));
}

/* For numbers and the program's own short words. */
PRINTF_LIKE(3, 4) void pen_printf(struct pen *pen, enum ink ink, const char *format, ...);

/* Like pen_sized(), with the first occurrence of `sought` marked. */
void pen_marked(struct pen *pen, enum ink ink, const char *text, size_t size, const char *sought);

/* One of two spellings, by what the terminal can show. */
static inline const char *pen_choose(const struct pen *pen, const char *unicode, const char *ascii)
{
	return terminal_has_unicode(pen->terminal) ? unicode : ascii;
}

/* A bar across that share, from 0 to 1, of what is left to the pen. */
void pen_bar(struct pen *pen, enum ink ink, double share);

/* The cells that the text would take, counted up to `limit`. */
int pen_measure(const struct terminal *terminal, const char *text, size_t size, int limit);

/* Where `sought` is in the text, or NULL. Case matters only if `sought` has a capital. */
const char *text_seek(const char *text, size_t size, const char *sought);

enum {
	GROUPED_SIZE = 28
};

/* "1,234,567", written into `room`. */
const char *number_grouped(uint64_t value, char room[GROUPED_SIZE]);
