/* The lines of a summary, none of which passes the screen's edge, and the words for what they name. */
#pragma once

#include "analysis/summary/summary.h"

enum {
	SCREEN_COLUMNS = 120,
	SCREEN_LINES = 50
};

/* Zeroed, it is empty and ready. Harmless text is appended to `text`. */
struct summary_screen {
	struct buffer text;
	size_t line_start, lines;
};

/* Of the line that is being written. */
size_t screen_column(const struct summary_screen *screen);

void screen_pad(struct summary_screen *screen, size_t column);

/* Appends `item` after `separator`, and returns true; or does neither, if that does not fit. */
bool screen_add_item(struct summary_screen *screen, const char *separator, struct buffer *item);

/* Cuts what is too long. */
void screen_end_line(struct summary_screen *screen);

/* A function as its source names it, without a runtime's prefix and file or a compiler's marks. It is left in
 * `scratch`. */
const char *screen_plain_name(const struct named *named, struct buffer *scratch);

/*
 * Appends a command line in `width` columns. Directories and then options go first, so that its input stays.
 */
void screen_append_command(struct buffer *out, const char *line, size_t width);
