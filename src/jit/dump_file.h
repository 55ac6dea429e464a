/* One process's jitdump file, which only ever grows by whole records. One thread at a time. */
#pragma once

#include <limits.h>

#include "jit/output.h"

/* Zeroed, it is closed. */
struct dump_file {
	int fd;
	off_t signature; /* the position of `fd`, which tells it from another file under the same number */
	uint64_t size;
	int broken; /* an error after which the file's end is not known */
	void *marker;
	char path[PATH_MAX];
};

/* Makes the file with its header, and maps it, which is how a profiler learns of it. */
MUST_USE int sonde_dump_file_open(struct dump_file *file, const char *directory, struct iovec header);

/* All or nothing. */
MUST_USE int sonde_dump_file_append(struct dump_file *file, struct iovec *parts, int count);

/* With `inherited`, the file is the parent's, and its marker is not in this process. */
void sonde_dump_file_close(struct dump_file *file, bool inherited);
