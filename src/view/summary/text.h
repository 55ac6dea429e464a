/*
 * A summary as one screen of text: at most SCREEN_LINES lines of at most SCREEN_COLUMNS. Its tables get as
 * many rows as leave room for the rest.
 */
#pragma once

#include "analysis/annotation/source_files.h"
#include "view/summary/next_commands.h"

/* `title` says what was recorded. */
MUST_USE struct error *summary_text_write(const struct summary *summary, const char *title,
					  struct source_files *sources, const struct invocation *invocation,
					  int fd);
