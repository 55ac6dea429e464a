/* A function's name for a narrow place. Cut at its end, a long one would lose the very part that names it. */
#pragma once

#include "base/buffer.h"

/*
 * Leaves out as little as makes the name fit into `width` characters: the directories of a JIT function's
 * file, then template arguments, which leave "<>", and then outer scopes, down to `min_scopes` parts. It may
 * still be too long. Returns `name`, or text in `scratch`.
 */
const char *short_name(const char *name, size_t width, unsigned min_scopes, struct buffer *scratch);
