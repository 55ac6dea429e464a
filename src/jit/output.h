/* Files that are written from inside somebody else's process, often into a directory that all users share. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/common.h"

/* Fails with EEXIST if anything has that name, a symbolic link included. */
MUST_USE int sonde_create_file(const char *path, mode_t mode, int *fd);

/* Writes all parts, using up their descriptions, or fails; the file may then hold some. Raises no signal. */
MUST_USE int sonde_write_at(int fd, struct iovec *parts, int count, uint64_t offset);
