/*
 * The commands that are worth running after a summary. Each works when it is pasted into the same shell, so
 * none is given that needs what is not at hand, and none is ever cut.
 */
#pragma once

#include "base/vector.h"
#include "view/summary/screen.h"

typedef VECTOR(const char *) word_list;

struct invocation {
	const char *program; /* sonde, as the user named it */
	bool can_reread; /* the recording is a file */
	word_list input; /* the options that choose it, and its samples */
	word_list own; /* those that say what is the user's */
	/* "--" and the command, or -p and its options; empty if it cannot be recorded again */
	word_list target;
};

/* At most two, each under a line that says what it is for. */
void next_commands_write(struct summary_screen *screen, const struct summary *summary,
			 const struct invocation *invocation);
