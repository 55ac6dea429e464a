/* What the mappings of a process tell about its generated code. */
#pragma once

#include "format/record.h"

/* Whether a mapping of `path` announces a jitdump; if so, the length of the path without " (deleted)". */
size_t jit_marker_path_length(const char *path);

/* Runtimes keep code in anonymous memory, or map a memfd or a temporary file twice. */
bool jit_mapping_may_hold_code(const struct mmap_record *mmap);
