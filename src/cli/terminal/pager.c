#include "cli/terminal/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* less is told to pass colours, not to fold lines, and to leave at once if everything fits. */
static const char script[] = "export LESS=\"${LESS-FRSX}\"; "
			     "if [ -n \"$PAGER\" ]; then eval \"$PAGER\"; "
			     "elif command -v less >/dev/null; then exec less; else exec cat; fi";

static bool forbidden;

void pager_forbid(void)
{
	forbidden = true;
}

struct pager pager_start(void)
{
	char *arguments[] = { "sh", "-c", (char *)script, NULL };
	const char *chosen = getenv("PAGER");
	struct pager pager = { STDOUT_FILENO, 0 };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (forbidden || !isatty(STDOUT_FILENO) || (chosen && !*chosen) || pipe2(ends, O_CLOEXEC))
		return pager;
	if (!posix_spawn_file_actions_init(&actions)) {
		if (posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) ||
		    posix_spawn(&pager.process, "/bin/sh", &actions, NULL, arguments, environ))
			pager.process = 0;
		posix_spawn_file_actions_destroy(&actions);
	}
	close(ends[0]);
	if (!pager.process) {
		close(ends[1]);
		return pager;
	}
	/* Ctrl-C is now the pager's to handle. If it leaves, the next write fails and ends the output. */
	signal(SIGINT, SIG_IGN);
	pager.fd = ends[1];
	return pager;
}

void pager_finish(struct pager *pager)
{
	if (!pager->process)
		return;
	close(pager->fd);
	while (waitpid(pager->process, NULL, 0) < 0 && errno == EINTR)
		continue;
	signal(SIGINT, SIG_DFL);
	*pager = (struct pager){ STDOUT_FILENO, 0 };
}
