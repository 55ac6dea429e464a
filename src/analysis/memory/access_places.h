/* The step after the last sample. It goes in the order of the file, so that areas always get the same ids. */
#pragma once

#include "analysis/memory/accesses.h"

/*
 * Gives each access its accessor in the whole, its area and its physical page, and leaves out those that the
 * filter does not admit. `accessor_numbers` has a vector for each worker.
 */
MUST_USE struct error *accesses_place(struct accesses *accesses, const u32_vector *accessor_numbers);
