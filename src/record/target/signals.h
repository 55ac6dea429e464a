/*
 * The signals that matter to a recording, turned into descriptors to poll. There are no handlers, so
 * nothing is interrupted halfway and no signal slips in between a check and a wait.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct signals {
	int stop_fd; /* readable from SIGINT, SIGTERM or SIGHUP on, until signals_take_stop() */
	int child_fd; /* readable after SIGCHLD */
	bool caught;
	sigset_t earlier_mask;
	struct sigaction earlier_child, earlier_file_size;
};

struct stop_request {
	int signal; /* 0 if there was none */
	bool from_terminal; /* then the command got it too */
};

/* No other thread may be running. */
MUST_USE struct error *signals_catch(struct signals *signals);

struct stop_request signals_take_stop(const struct signals *signals);
void signals_take_child(const struct signals *signals);

/* Puts signal masks and dispositions back as they were, which is all that a forked child needs. */
void signals_restore(const struct signals *signals);

/* Restores the signals, drops those that are pending, and closes the descriptors. Accepts a zeroed struct. */
void signals_release(struct signals *signals);
