/*
 * GCC gives no linkage name to a member of a lambda or of another local class, so each call operator that it
 * inlines is a bare "operator()". These get their scopes, as in "main::{lambda}::operator()".
 */
#pragma once

#include "image/dwarf/unit.h"

/* `name` is that of the function declared at `place`. The first call for a unit reads all its entries. */
const char *dwarf_call_operator_name(struct dwarf_place place, const char *name);
