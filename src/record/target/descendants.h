/* The processes that descend from others, as /proc shows them now. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/*
 * Appends the running descendants of `roots`, parents first and without the roots. `own_pid` is left out with
 * all that descends from it.
 */
MUST_USE struct error *descendants_list(const u32_vector *roots, uint32_t own_pid, u32_vector *found);

/* Whether the kernel lets this user open events on the process. */
bool descendant_may_be_monitored(uint32_t pid);
