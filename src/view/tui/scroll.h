/* A cursor in a list, and the part of the list that is on the screen. */
#pragma once

#include "view/tui/terminal.h"

/* Zeroed, it is at the start. */
struct scroll {
	size_t cursor, top;
	size_t height; /* as of the last scroll_fit() */
	int sideways; /* in cells */
};

/* Returns whether it was a key for moving. */
bool scroll_press(struct scroll *scroll, size_t count, uint32_t key);

/* Puts the cursor there; if that is off the screen, in the middle of it. */
void scroll_jump(struct scroll *scroll, size_t index);

/* Scrolls as little as is needed to show the lines after the cursor up to `last`. */
void scroll_reveal(struct scroll *scroll, size_t last);

/* Before drawing: brings the cursor into the list and onto a screen of that height. */
void scroll_fit(struct scroll *scroll, size_t count, int height);
