/*
 * Where optimising compilers are known to describe a parameter wrongly.
 *
 * gcc follows a scalar by its value, but a struct or a 128-bit integer by the registers and slots that
 * were assigned to it, and goes on naming those after it has put other things there. Both gcc and LLVM name
 * slots whose stores they have put off or removed. Such a place is believed only where the instructions bear
 * it out.
 *
 * LLVM describes a value that it never computes by the arithmetic that would make it. Later passes may spill
 * an operand and leave out the load, change bits that the program does not read, or take the result for the
 * operand.
 */
#pragma once

#include "analysis/values/points.h"

/* Sets a bit in `plan->stale` for each byte that is not to be believed. `passing` is NULL if inlined. */
MUST_USE struct error *value_find_doubts(const struct value_point *point, const struct data_type *type,
					 const struct passing *passing, struct point_parameter *plan);
