/*
 * Where a recording goes. A file starts beside its place, so that a path that cannot be written is found
 * before the command runs, while an earlier recording stays as it is until the new one is published. It has
 * no name until it is valid, so a kill leaves nothing that cannot be read.
 *
 * Others may rename or remove the file at any time: only the descriptor is sure to lead to it.
 */
#pragma once

#include <sys/types.h>

#include "record/backup.h"

struct output {
	int fd;
	int name_fd; /* opened by its name, which it follows through renames; or -1 */
	char *path; /* where the data was last seen; NULL before output_open() */
	char *wanted_path;
	struct new_file new_file;
	bool is_temporary; /* `path` is a name beside the wanted one */
	bool is_nameless; /* `path` does not lead to it until output_link() */
	bool is_in_place; /* it is a regular file that existed before */
	bool is_pipe; /* anything but a regular file */
	bool is_claimed; /* the user has renamed it, so it is not to be moved or removed */
	bool is_kept; /* output_close() leaves it */
};

/* "-" is the standard output. `kind` is what it will hold; see backup.h. */
MUST_USE struct error *output_open(struct output *output, const char *path, enum file_kind kind);

/* Starts a temporary file beside `path`, whatever is there. The umask applies to `mode`. */
MUST_USE struct error *output_open_beside(struct output *output, const char *path, mode_t mode);

/*
 * Returns whether the path is one such as /dev/stdout, which stands for an open file and cannot be renamed.
 */
bool output_names_descriptor(const char *path);

/*
 * Returns whether the output is a file or pipe that the standard output also leads to, under whatever name.
 */
bool output_is_stdout(const struct output *output);

/* Gives a file that is now valid a temporary name, if it needs one. */
MUST_USE struct error *output_link(struct output *output);

/*
 * Gives a linked file its name, and keeps an earlier one as PATH.old. After a failure a note says where it
 * is.
 */
void output_publish(struct output *output, struct notes *notes);

/* Gives a linked file its name only if no other file has that name. */
void output_take_free_name(struct output *output);

/*
 * Makes `path` true again if the file has been renamed, as by another recorder. If it has been removed, as by
 * a `make clean` under the recorder, a copy takes its place, also behind the descriptor.
 */
MUST_USE struct error *output_restore(struct output *output, struct notes *notes);

/* Removes or empties a file that is not kept. Accepts a zeroed output. */
void output_close(struct output *output);

bool output_can_be_renamed(const struct output *output);

/* Keeps the file under another name. If that name is taken, `errnum` of the error is EEXIST. */
MUST_USE struct error *output_rename(struct output *output, const char *path);
