#include "view/tui/terminal.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"

#define QUOTED(text) #text
#define LIBRARY_OF_VERSION(major) "libncursesw.so." QUOTED(major)

/* clang-format off */
#define CURSES_FUNCTIONS(X) \
	X(cbreak) X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) X(has_colors) \
	X(init_pair) X(keypad) X(newterm) X(nodelay) X(noecho) X(set_escdelay) X(start_color) X(tigetstr) \
	X(typeahead) X(use_default_colors) X(use_env) X(use_tioctl) X(waddnwstr) X(wattrset) X(werase) \
	X(resizeterm) X(wget_wch) X(wmove) X(wrefresh)
/* clang-format on */

enum {
	ESCAPE_MILLISECONDS = 40
};

struct terminal {
#define DECLARE(name) __typeof__(name) *(name);
	CURSES_FUNCTIONS(DECLARE)
	WINDOW **window;
	SCREEN *screen;
	FILE *keyboard;
	bool unicode, hung_up;
	attr_t inks[INK_COUNT];
	sigset_t earlier_mask;
	struct terminal_rescue rescue;
};

bool terminal_is_at_hand(void)
{
	const char *name = getenv("TERM");

	return name && *name && strcmp(name, "dumb") != 0 && tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

static struct error *load(struct terminal *terminal)
{
	static const char name[] = LIBRARY_OF_VERSION(NCURSES_VERSION_MAJOR);
	void *library = LIBRARY_OPEN(name);
	size_t missing = 0;

	if (library) {
#define FIND(function) missing += !(terminal->function = LIBRARY_SYMBOL(library, function));
		CURSES_FUNCTIONS(FIND)
		terminal->window = LIBRARY_SYMBOL(library, stdscr);
	}
	if (missing || !terminal->window)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "cannot load %s", name),
				       "install ncurses (libncursesw6 on Debian), or use --stdio");
	return NULL;
}

/* NULL if the terminal lacks it. */
static const char *capability(const struct terminal *terminal, const char *name)
{
	const char *text = terminal->tigetstr(name);

	return (intptr_t)text == -1 ? NULL : text;
}

static void prepare_rescue(struct terminal *terminal)
{
	static const char *const names[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	struct terminal_rescue *rescue = &terminal->rescue;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *text = capability(terminal, names[i]);

		/* "$<5>" asks for a delay. */
		for (; text && *text && strncmp(text, "$<", 2) != 0 && rescue->size < sizeof(rescue->bytes);
		     text++)
			rescue->bytes[rescue->size++] = *text;
	}
}

static void mix_inks(struct terminal *terminal, bool colour)
{
	static const short colours[INK_COUNT] = {
		[INK_HOT] = COLOR_RED,	      [INK_WARM] = COLOR_GREEN, [INK_ACCENT] = COLOR_CYAN,
		[INK_KERNEL] = COLOR_MAGENTA, [INK_JIT] = COLOR_YELLOW, [INK_WARNING] = COLOR_YELLOW,
	};

	terminal->inks[INK_FAINT] = A_DIM;
	terminal->inks[INK_BOLD] = terminal->inks[INK_HOT] = terminal->inks[INK_WARNING] = A_BOLD;
	terminal->inks[INK_MATCH] = A_BOLD | A_UNDERLINE;
	terminal->inks[INK_SELECTED] = A_REVERSE;
	/* The user's own background stays, be it light or dark. */
	if (!colour || !terminal->has_colors() || terminal->start_color() == ERR ||
	    terminal->use_default_colors() == ERR)
		return;
	for (int ink = 0; ink < INK_COUNT; ink++)
		if (colours[ink] && terminal->init_pair((short)ink, colours[ink], -1) != ERR)
			terminal->inks[ink] |= NCURSES_BITS(ink, 0) & A_COLOR;
}

static struct error *start(struct terminal *terminal, bool colour)
{
	TRY(load(terminal));
	terminal->keyboard = fopen("/dev/tty", "re");
	terminal->rescue.fd = STDOUT_FILENO;
	if (!terminal->keyboard || tcgetattr(STDOUT_FILENO, &terminal->rescue.modes))
		return error_with_cure(error_system(errno, "cannot use the terminal"), "use --stdio");
	terminal->unicode = setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
	/* Only ASCII is drawn then, and the C library would load a module to convert to another charset. */
	if (!terminal->unicode)
		setlocale(LC_CTYPE, "C");
	/* LINES and COLUMNS would otherwise fix the size for good. */
	terminal->use_env(FALSE);
	terminal->use_tioctl(TRUE);
	terminal->screen = terminal->newterm(NULL, stdout, terminal->keyboard);
	if (!terminal->screen || !capability(terminal, "cup"))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "cannot draw on a terminal of type '%s'",
				  getenv("TERM")),
			"set TERM to one that this machine knows, such as xterm-256color, or use --stdio");
	prepare_rescue(terminal);
	mix_inks(terminal, colour);
	terminal->cbreak();
	terminal->noecho();
	terminal->curs_set(0);
	terminal->typeahead(-1);
	terminal->set_escdelay(ESCAPE_MILLISECONDS);
	terminal->keypad(*terminal->window, TRUE);
	terminal->nodelay(*terminal->window, TRUE);
	return NULL;
}

struct error *terminal_open(bool colour, struct terminal **terminal)
{
	sigset_t resize;

	*terminal = calloc(1, sizeof(**terminal));
	TRY_ALLOC(*terminal);
	/* It is let in only while waiting, so that none slips in just before a wait. */
	sigemptyset(&resize);
	sigaddset(&resize, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &resize, &(*terminal)->earlier_mask);

	struct error *error = start(*terminal, colour);

	if (error) {
		terminal_close(*terminal);
		*terminal = NULL;
	}
	return error;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen) {
		terminal->endwin();
		terminal->delscreen(terminal->screen);
	}
	if (terminal->keyboard)
		fclose(terminal->keyboard);
	setlocale(LC_CTYPE, "C");
	pthread_sigmask(SIG_SETMASK, &terminal->earlier_mask, NULL);
	free(terminal);
}

const struct terminal_rescue *terminal_rescue(const struct terminal *terminal)
{
	return &terminal->rescue;
}

int terminal_rows(const struct terminal *terminal)
{
	return terminal->getmaxy(*terminal->window);
}

int terminal_columns(const struct terminal *terminal)
{
	return terminal->getmaxx(*terminal->window);
}

bool terminal_has_unicode(const struct terminal *terminal)
{
	return terminal->unicode;
}

void terminal_clear(struct terminal *terminal)
{
	terminal->werase(*terminal->window);
}

void terminal_put(struct terminal *terminal, int row, int column, enum ink ink, wchar_t character)
{
	if (terminal->wmove(*terminal->window, row, column) == ERR)
		return;
	terminal->wattrset(*terminal->window, (int)terminal->inks[ink]);
	terminal->waddnwstr(*terminal->window, &character, 1);
}

void terminal_show(struct terminal *terminal)
{
	terminal->wrefresh(*terminal->window);
}

void terminal_distrust(struct terminal *terminal)
{
	terminal->clearok(*terminal->window, TRUE);
}

void terminal_wait(struct terminal *terminal, struct pollfd *waits, size_t count, int milliseconds)
{
	struct timespec limit = timespec_from(milliseconds * MILLISECOND);

	waits[0] = (struct pollfd){ fileno(terminal->keyboard), POLLIN };
	if (ppoll(waits, count, milliseconds < 0 ? NULL : &limit, &terminal->earlier_mask) > 0)
		terminal->hung_up |= waits[0].revents & (POLLHUP | POLLERR | POLLNVAL);
}

/* ncurses does not always notice by itself, as after a change while the process was stopped. */
static void follow_size(struct terminal *terminal)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col ||
	    (size.ws_row == terminal_rows(terminal) && size.ws_col == terminal_columns(terminal)))
		return;
	terminal->resizeterm(size.ws_row, size.ws_col);
	terminal_distrust(terminal);
}

uint32_t terminal_key(struct terminal *terminal)
{
	static const struct {
		wint_t code;
		uint32_t key;
	} keys[] = {
		{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
		{ KEY_ENTER, PRESS_ENTER },   { KEY_BACKSPACE, PRESS_BACKSPACE },
		{ KEY_BTAB, PRESS_BACK_TAB }, { KEY_F(1), '?' },
	};
	wint_t code;

	if (terminal->hung_up)
		return PRESS_HANG_UP;
	follow_size(terminal);

	int kind = terminal->wget_wch(*terminal->window, &code);

	if (kind == ERR)
		return PRESS_NONE;
	if (kind == OK)
		return code == 0x7f || code == '\b' ? PRESS_BACKSPACE : code ? code : PRESS_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i].code == code)
			return keys[i].key;
	return PRESS_OTHER;
}
