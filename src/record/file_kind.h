/* What a file holds that an output is about to take the place of. */
#pragma once

#include <stdbool.h>

enum file_kind {
	FILE_NOTHING, /* it is missing, empty, or no regular file */
	FILE_RECORDING, /* by `record` or perf, or not known to be by anything else */
	FILE_SCRATCH, /* a finished recording that an analysis command made for itself */
	FILE_ARCHIVE,
	FILE_PROGRAM, /* ELF, or a script with #! */
	FILE_OTHER /* also one that cannot be read */
};

/* Follows symbolic links. Any recording is a FILE_RECORDING here. */
enum file_kind file_kind_of(const char *path);

/* Returns whether a recording is a FILE_SCRATCH, which takes reading its header. */
bool file_is_scratch(const char *path);
