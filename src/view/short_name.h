/* A function's name for a narrow place. Cut at its end, a long one would lose the very part that names it. */
#pragma once

#include "base/buffer.h"

/*
 * Leaves out as little as makes the name fit into `width` characters: the folders of a JIT function's file,
 * then template arguments, which leave "<>", and then outer scopes, down to `least_scopes` parts. It may
 * still be too long. Returns `name`, or text in `room`.
 */
const char *short_name(const char *name, size_t width, unsigned least_scopes, struct buffer *room);
