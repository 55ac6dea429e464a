#include "cli/terminal/screen.h"

#include <signal.h>
#include <unistd.h>

#include "cli/terminal/console.h"

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
				     SIGABRT, SIGSEGV, SIGBUS,	SIGILL,	 SIGFPE,  SIGTRAP, SIGSYS };

static struct sigaction earlier_actions[ARRAY_SIZE(fatal_signals)];
static struct terminal_rescue rescue;

static void restore_actions(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &earlier_actions[i], NULL);
}

static void give_back_and_die(int signal_number)
{
	/* While stopped by Ctrl-Z, the terminal is the shell's again. */
	if (tcgetpgrp(rescue.fd) == getpgrp()) {
		tcsetattr(rescue.fd, TCSANOW, &rescue.modes);

		/* CAN ends an escape sequence that the signal may have cut in two. */
		ssize_t written = write(rescue.fd, "\x18", 1) + write(rescue.fd, rescue.bytes, rescue.size);

		(void)written;
	}
	restore_actions();
	raise(signal_number);
}

struct error *screen_open(struct tui_screen *screen, const struct tui_options *options)
{
	struct sigaction guard = { .sa_handler = give_back_and_die, .sa_flags = SA_ONSTACK };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], NULL, &earlier_actions[i]);
	TRY(terminal_open(console_has_colour(), &screen->terminal));
	rescue = *terminal_rescue(screen->terminal);
	console_hide_downloads(true);
	sigfillset(&guard.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		if (earlier_actions[i].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &guard, NULL);
	return tui_create(options, screen->terminal, &screen->tui);
}

void screen_close(struct tui_screen *screen)
{
	tui_destroy(screen->tui);
	if (screen->terminal) {
		terminal_close(screen->terminal);
		restore_actions();
		console_hide_downloads(false);
	}
	*screen = (struct tui_screen){ 0 };
}

struct error *screen_run(struct tui_screen *screen, const struct tui_data *data)
{
	struct pollfd keyboard;

	TRY(tui_show(screen->tui, data));
	for (;;) {
		TRY(tui_respond(screen->tui));
		if (tui_wishes(screen->tui)->quit)
			return NULL;
		terminal_wait(screen->terminal, &keyboard, 1, -1);
	}
}
