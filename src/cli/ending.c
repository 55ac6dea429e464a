#include "cli/ending.h"

#include <sys/prctl.h>

enum {
	STATUS_SIGNALLED = 128
};

int ending_status(struct target_ending end)
{
	return end.signal ? STATUS_SIGNALLED + end.signal : end.exit_code;
}

void ending_note(struct target_ending end, struct notes *notes)
{
	if (end.left_running)
		notes_add(notes, "the command did not end on SIGTERM and still runs as process %d",
			  end.left_running);
}

int ending_pass_on(struct target_ending end)
{
	sigset_t set;

	if (!end.signal)
		return end.exit_code;
	prctl(PR_SET_DUMPABLE, 0); /* a core of sonde would replace the command's */
	signal(end.signal, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, end.signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(end.signal);
	return ending_status(end);
}
