/*
 * Whether the change as a whole is a regression. The total decides where it is clear. Otherwise a slower
 * function is one, unless the program got no slower, or the cost has only moved there from other functions.
 * With wall-time, a command that ran to its end is judged by how long that took.
 */
#pragma once

#include "analysis/diff/comparison.h"

/* The total, the elapsed time or the function that makes it one, or NULL. The comparison is built. */
const struct compared *regression_find(const struct comparison *comparison);
