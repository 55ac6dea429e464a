/* The variables of a function, as image/locals.h describes them. */
#pragma once

#include "image/dwarf/types.h"
#include "image/locals.h"

void dwarf_read_locals(struct dwarf_types *types, const struct routine *function, struct locals *locals);
