/*
 * Where a recording goes. A file starts beside its place, so that a path that cannot be written is found
 * before the command runs, while an earlier recording stays as it is until the command does run. It has no
 * name until it is valid, so a kill leaves nothing that cannot be read.
 */
#pragma once

#include "base/notes.h"

struct output {
	int fd;
	char *path; /* where the data is now; NULL before output_open() */
	const char *wanted_path; /* until output_publish(), if that is elsewhere */
	bool is_emptied; /* it is an existing file, until output_publish() */
	bool is_nameless; /* `path` does not lead to it until output_link() */
	bool is_pipe; /* anything but a regular file */
};

/* "-" is the standard output. `path` must outlive the output. */
MUST_USE struct error *output_open(struct output *output, const char *path);

/* Whether it is a file or pipe that the standard output also leads to, under whatever name. */
bool output_is_stdout(const struct output *output);

/* Gives a file that is now valid a temporary name, if it needs one. */
MUST_USE struct error *output_link(struct output *output);

/* Then gives it its name, and an earlier one the name PATH.old. If that fails, a note says where it is. */
void output_publish(struct output *output, struct notes *notes);

/*
 * If the published file has since been removed, as by a `make clean` under the recorder, puts a copy at its
 * path. Nothing more may be written afterwards.
 */
MUST_USE struct error *output_restore(struct output *output, struct notes *notes);

/* Removes or empties a file that was never published. Accepts a zeroed output. */
void output_close(struct output *output);

bool output_can_be_renamed(const struct output *output);

/* Gives a published file another name. */
MUST_USE struct error *output_rename(struct output *output, const char *path);
