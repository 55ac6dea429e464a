/*
 * A report that goes to the file named with -o, or for "-" to standard output. A regular file is replaced in
 * one step, so that it is the earlier report or the new one, whatever fails.
 */
#pragma once

#include "base/buffer.h"

/* Before the work: refuses what output_save() would. `command` is as for overwrite_check(). */
MUST_USE struct error *output_check(const char *path, char *const *command);

/* Whether the path is free, or a regular file under a name of its own. Anything else is written as it is. */
bool output_is_replaceable(const char *path);

MUST_USE struct error *output_save(const char *path, struct buffer *contents);
