/*
 * The browser on this process's terminal. While it is open, a signal that ends the process, a crash included,
 * first gives the terminal back.
 */
#pragma once

#include "view/browser/browser.h"

/* Zeroed, it is closed. */
struct browser_screen {
	struct terminal *terminal;
	struct browser *browser;
};

/* `screen` is to be closed also after an error. */
MUST_USE struct error *screen_open(struct browser_screen *screen, const struct browser_options *options);

/* Suits CLEANUP. */
void screen_close(struct browser_screen *screen);

/* Lets the user browse data that will not change, until they quit. */
MUST_USE struct error *screen_browse(struct browser_screen *screen, const struct browser_data *data);
