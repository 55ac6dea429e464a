/* The mappings of a running process, as /proc/PID/maps lists them. */
#pragma once

#include "base/vector.h"
#include "format/encode.h"

/*
 * Fills `text` from the first of the threads that shows any, since one that has exited shows none, and ends
 * it with a NUL. Returns false if the mappings are closed to this user.
 */
bool maps_read(uint32_t pid, const u32_vector *tids, struct buffer *text);

/* Takes a line apart, which the path then points into. */
MUST_USE bool maps_parse_line(char *line, struct user_mapping *mapping);
