/*
 * Whether the change as a whole is a regression. The total decides where it is clear. Otherwise a slower
 * function is one, unless its cost has only moved there: by a new name, or by other inlining.
 */
#pragma once

#include "analysis/diff/comparison.h"

/* The total or the function that makes it one, or NULL. The comparison is built. */
const struct compared *regression_find(const struct comparison *comparison);
