/* Long text on a terminal goes through $PAGER, or less. */
#pragma once

#include <sys/types.h>

struct pager {
	int fd; /* where to write: the pager, or standard output */
	pid_t process; /* or 0 */
};

/* Falls back to standard output where that is no terminal, or no pager can be started. */
struct pager pager_start(void);

/* Waits until the user has left the pager. Suits CLEANUP. */
void pager_finish(struct pager *pager);

/* From now on, pager_start() gives the standard output. */
void pager_forbid(void);
