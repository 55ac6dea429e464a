/* Makes a function of a code object's strings. Their characters are its key, since their addresses are
 * reused. */
#pragma once

#include "runtime/python/pieces.h"

/* Returns NULL if the two are not strings. */
const struct runtime_function *python_function(struct runtime_walk *walk, const struct python_piece *name,
					       const struct python_piece *file, uint32_t first_line);
