/*
 * Which copy of a variable a library uses. A program that refers to a library's variable may get a copy of
 * its own, by a copy relocation. The library then uses that one too, and its own definition lies idle.
 */
#pragma once

#include "runtime/attach.h"

/* Returns where the binary's code finds a variable that it exports, or 0 if that is not bound yet. */
uint64_t python_bound_variable(struct runtime_attachment *attachment, const char *name);
