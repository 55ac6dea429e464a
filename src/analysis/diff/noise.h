/*
 * Which changes are more than chance. Three things move a function's cost between runs of one build:
 *
 *	counting   n independent samples vary by the root of n; course.h measures it where it can
 *	drift      the machine's speed and the amount of work move all functions together
 *	scatter    caches, neighbours and JIT decisions move each function on its own
 *
 * Most functions do not change from one build to the next, so the heavy ones serve as each other's
 * controls: their typical ratio is the drift, and how far they stray from it is the scatter (scatter.h).
 * Repeated runs also measure each function's own scatter. controls.h and noise.c have the method,
 * and docs/reference/diff.md the limits that a user meets.
 */
#pragma once

#include "analysis/diff/comparison.h"

/* Sets the drift, and for each function and the total what follows from the costs. Both sides have some. */
MUST_USE struct error *noise_judge(struct comparison *comparison);

/* What follows from the row's change and noise. `total` is the whole cost before the change. */
enum verdict noise_verdict(const struct comparison_options *options, const struct compared *row,
			   double total);
