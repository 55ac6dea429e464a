/*
 * Makes way for a new recording: PATH becomes PATH.old, and what was there is deleted or becomes PATH.old.N.
 *
 * It is deleted only if it is an analysis command's own, or if two later files of its kind push it out, as
 * three runs of `record` do. A file that is in use, or was written while the new one was, always stays.
 *
 * Any number of recorders may do this in one directory at once. They need no lock on it, since no rename
 * replaces a file, and a file is judged only under a name that no other recorder moves.
 */
#pragma once

#include "base/notes.h"
#include "record/file_kind.h"

struct new_file {
	enum file_kind kind;
	uint64_t created; /* by the file system's clock, in nanoseconds */
};

/* Marks a file as in use until its last descriptor is closed. Returns false if it is in use already. */
bool backup_mark_in_use(int fd);

/* Afterwards `path` is free, unless another recorder has taken it again. */
MUST_USE struct error *backup_make_way(const char *path, struct new_file new_file, struct notes *notes);
