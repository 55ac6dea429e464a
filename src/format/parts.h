/* The open files of a recording: one, or those in the folder that `perf record --threads` makes. */
#pragma once

#include "base/notes.h"

struct part {
	const char *name;
	int fd;
};

struct parts {
	const char *name; /* of the whole, for messages */
	VECTOR(struct part) files; /* the first has the header */
	struct arena arena;
};

/* `path` may be "-". `parts` starts zeroed, and is to be closed also after an error. */
MUST_USE struct error *parts_open(struct parts *parts, const char *path, struct notes *notes);

void parts_close(struct parts *parts);
