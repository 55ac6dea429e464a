/* A result that goes to the file named with -o, or for "-" to standard output. */
#pragma once

#include "base/buffer.h"
#include "cli/input.h"

/* Refuses a path that is one of the session's recordings. */
MUST_USE struct error *output_check(const char *path, const struct session *session);

/* The file is touched only once all of its contents are ready. */
MUST_USE struct error *output_save(const char *path, struct buffer *contents);
