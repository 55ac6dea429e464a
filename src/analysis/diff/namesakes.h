/*
 * Functions are matched by name, but two may have one name, as static ones of two files do. Their addresses
 * mean nothing in another build, so they go by their source files, as in "parse@json.c".
 *
 * That is done only where one side has sampled the name in two files, and the file of each is known. So a
 * function that has moved to another file is still matched, and most comparisons read no debug information.
 */
#pragma once

#include "engine/recordings.h"

/* Changes `function` in the frames of such functions. `sides` is from frame_sides_find(). */
MUST_USE struct error *namesakes_add_files(const struct profile *profile, const struct recordings *recordings,
					   const uint8_t *sides);
