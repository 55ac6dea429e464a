/*
 * Without optimisation, an operation on an atomic is a call into the language's library, which knows only the
 * atomic. Nobody takes the address of such a function, so its first argument is what all its direct callers
 * agree on.
 */
#pragma once

#include "analysis/types/inference.h"

/* Leaves `meaning` alone for any other function. */
void callers_agree_on_argument(const struct inference *inference, struct meaning *meaning);
