/*
 * The screen and the keyboard, through ncursesw. The library is loaded on demand, so that commands without a
 * screen neither wait for it nor need it. One terminal can be open at a time.
 */
#pragma once

#include <poll.h>
#include <termios.h>
#include <wchar.h>

#include "base/error.h"

/* What text means. Without colour, some look plain. */
enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_BOLD,
	INK_HOT,
	INK_WARM,
	INK_ACCENT,
	INK_KERNEL,
	INK_JIT,
	INK_WARNING,
	INK_MATCH,
	INK_SELECTED,
	INK_COUNT
};

/* A key is its Unicode character, or one of these. */
enum {
	PRESS_NONE = 0,
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACKSPACE,
	PRESS_BACK_TAB,
	PRESS_OTHER, /* also a change of size */
	PRESS_HANG_UP
};

#define PRESS_CONTROL(letter) ((letter) & 0x1f)

/* All that a signal handler needs to give the terminal back: write `bytes` to `fd`, and set `modes`. */
struct terminal_rescue {
	int fd;
	struct termios modes;
	char bytes[256];
	size_t size;
};

struct terminal;

/*
 * Whether the standard output is a terminal that can move its cursor, and this process is in its foreground.
 */
bool terminal_is_at_hand(void);

/* Draws on the standard output. Keys come from the controlling terminal, so standard input stays free. */
MUST_USE struct error *terminal_open(bool colour, struct terminal **terminal);

/* Leaves the terminal as it was found. Accepts NULL. */
void terminal_close(struct terminal *terminal);

const struct terminal_rescue *terminal_rescue(const struct terminal *terminal);
int terminal_rows(const struct terminal *terminal);
int terminal_columns(const struct terminal *terminal);
bool terminal_has_unicode(const struct terminal *terminal);

/* A picture is made by clearing, putting printable characters that fit their row, and showing. */
void terminal_clear(struct terminal *terminal);
void terminal_put(struct terminal *terminal, int row, int column, enum ink ink, wchar_t character);
void terminal_show(struct terminal *terminal);

/* Makes the next terminal_show() repaint what another program may have written over. */
void terminal_distrust(struct terminal *terminal);

/*
 * Like poll(), but also returns for a key or a change of size. It fills in `waits[0]` itself. A negative
 * time is no limit.
 */
void terminal_wait(struct terminal *terminal, struct pollfd *waits, size_t count, int milliseconds);

/* Does not wait. */
uint32_t terminal_key(struct terminal *terminal);
