/*
 * The TUI on this process's terminal. While it is open, a signal that ends the process, a crash included,
 * first gives the terminal back.
 */
#pragma once

#include "view/tui/tui.h"

/* Zeroed, it is closed. */
struct tui_screen {
	struct terminal *terminal;
	struct tui *tui;
};

/* `screen` is to be closed also after an error. */
MUST_USE struct error *screen_open(struct tui_screen *screen, const struct tui_options *options);

/* Suits CLEANUP. */
void screen_close(struct tui_screen *screen);

/* Runs the TUI on data that will not change, until the user quits. */
MUST_USE struct error *screen_run(struct tui_screen *screen, const struct tui_data *data);
