/* Messages to the user, on stderr. Whatever they quote is made harmless for a terminal. */
#pragma once

#include "base/notes.h"

/* One line that starts with "sonde: ". */
PRINTF_LIKE(1, 2) void console_say(const char *format, ...);

/* Each note as a warning. */
void console_warn(const struct notes *notes);

/* The cause, then the cure. */
void console_error(const struct error *error);

/* Whether results on stdout may be coloured: it is a terminal, and NO_COLOR is not set. */
bool console_has_colour(void);

/* An image_progress. On a terminal it keeps one line up to date, and wipes it at the end. */
void console_show_download(const char *what, uint64_t done, uint64_t size);

/* Whether that line is on the terminal. Safe from any thread. */
bool console_is_downloading(void);

/* For while a TUI has the terminal. */
void console_hide_downloads(bool hidden);
