/* Reads a file that a process names, which may be in a container. */
#pragma once

#include "base/buffer.h"

/* Opens with O_PATH. It follows links as the process would: an absolute one starts again at its root. */
int process_file_locate(int root_fd, const char *path);

/*
 * Appends a regular file of at most `max_size` bytes. Its absolute `path`, and any link on the way, count
 * from the task's root. The process chose the name, so root reads only what is the task's user's or public.
 */
MUST_USE bool process_file_read(int32_t tid, const char *path, size_t max_size, struct buffer *out);
