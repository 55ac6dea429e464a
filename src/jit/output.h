/* Files that are written from inside somebody else's process, often into a folder that all users share. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Makes a new file, and removes what stands in its way if that is allowed. It never follows a link. */
MUST_USE int sonde_create_file(const char *path, mode_t mode, int *fd);

/* The size from which a write would raise SIGXFSZ, which kills by default. */
uint64_t sonde_file_size_limit(void);

/* Writes all of the bytes, or fails. The file may then hold some. */
MUST_USE int sonde_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
