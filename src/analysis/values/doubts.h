/*
 * Where optimising compilers are known to describe a parameter wrongly.
 *
 * gcc follows a scalar by its value, but a struct or a 128-bit integer by the registers and slots that
 * were assigned to it. It goes on naming those after it has put other things there, and names a slot whose
 * stores it has put off or removed. Such a place is believed only where the instructions bear it out.
 *
 * LLVM describes a lost value by the arithmetic that made it. When it spills an operand, it may leave out
 * the load, and so compute with the slot's address. And where a struct is packed into one integer, it puts
 * zeros for the members that the program does not read.
 */
#pragma once

#include "analysis/values/sites.h"

/* Sets a bit in `plan->stale` for each byte that is not to be believed. `passing` is NULL if inlined. */
MUST_USE struct error *value_find_doubts(const struct value_site *site, const struct data_type *type,
					 const struct passing *passing, struct site_parameter *plan);
