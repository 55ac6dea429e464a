/* For an earlier stage that has threads stand still and walks them itself, as --heap does. */
#pragma once

#include "record/managed/reading.h"

/* Returns the stage of record/managed/, or NULL. */
void *managed_lender(const struct stage *from);

/* Gives the runtimes of the process, if it is attached, to zeroed `instances`. */
MUST_USE struct error *managed_lend_runtimes(void *lender, int32_t pid, struct instances *instances);

/* Takes over the reading for a sample that is going to be sent in this pass. */
MUST_USE struct error *managed_take_reading(void *lender, struct managed_reading *reading);
