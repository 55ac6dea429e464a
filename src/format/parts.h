/* The open files of a recording: one, or those in the directory that `perf record --threads` makes. */
#pragma once

#include "base/notes.h"
#include "format/archive.h"

struct part {
	const char *name;
	int fd;
};

struct parts {
	const char *name; /* of the whole, for messages */
	VECTOR(struct part) files; /* the first has the header */
	struct arena arena;
};

/* `path` and `open_fd` are as in struct reader_source. `parts` starts zeroed, and is to be closed also after
 * an error. */
MUST_USE struct error *parts_open(struct parts *parts, const char *path, int open_fd, struct notes *notes);

/* Replaces the open files by temporary copies of the recording in an archive. */
MUST_USE struct error *parts_unpack(struct parts *parts, const struct archive *archive);

/* What an archive calls that part of a recording of `count` files. Returns `name`. */
char *parts_member_name(uint32_t part, uint32_t count, char name[ARCHIVE_NAME_SIZE]);

void parts_close(struct parts *parts);
