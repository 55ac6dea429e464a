/* File access that survives interruptions and short transfers. `name` is only for error messages. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"

/*
 * Opens a path that a recording named. Anything but a regular file is refused without being opened, so
 * that a FIFO or a device cannot block or disturb anything. `status` may be NULL.
 */
MUST_USE struct error *file_open_regular(const char *path, int *fd, struct stat *status);

/*
 * Opens the path that the user gave with -o; `flags` are open()'s. Another user's link or FIFO is refused: it
 * could lead root to any file or device, or pass the output to its owner.
 */
MUST_USE struct error *file_open_output(const char *path, int flags, int *fd);

/* Renames, unless `to` exists. Returns 0 or an errno. */
int file_move(const char *from, const char *to);

enum {
	FILE_DESCRIPTOR_PATH_SIZE = 32
};

/* The link in /proc that leads to an open file. Returns `path`. */
const char *file_descriptor_path(int fd, char path[FILE_DESCRIPTOR_PATH_SIZE]);

/* Makes a private file with no name, in $TMPDIR or /tmp. */
MUST_USE struct error *file_open_temporary(int *fd);

/* Reads until `size` bytes or the end of the file; `*got` tells which. */
MUST_USE struct error *file_read_at(int fd, const char *name, void *bytes, size_t size, uint64_t offset,
				    size_t *got);

/* Appends a whole regular file, also one from /proc or /sys, to `contents`. */
MUST_USE struct error *file_read_all(const char *path, struct buffer *contents);

MUST_USE struct error *file_write(int fd, const char *name, const void *bytes, size_t size);

/* The mtime in nanoseconds. */
static inline uint64_t file_modified(const struct stat *status)
{
	return timespec_nanoseconds(status->st_mtim);
}

/* The mtime of the file at `path`, which may be NULL; 0 if there is none. */
uint64_t file_modified_at(const char *path);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Best effort. */
void file_set_modified(int fd, uint64_t nanoseconds);

/* Closes an optional descriptor, as file_close() does, if few are left under RLIMIT_NOFILE. */
void file_close_if_scarce(int *fd);

/* Closes `*fd` unless it is negative, and sets it to -1. Suits CLEANUP. */
void file_close(int *fd);

/* Like opendir(), with `path` counting from the directory `base`. */
DIR *file_list_directory(int base, const char *path);

/* Likewise for an open directory, which it takes over. `fd` may be negative. */
DIR *file_list_open_directory(int fd);

/* For CLEANUP. Accepts a pointer to NULL. */
void file_close_directory(DIR **directory);
