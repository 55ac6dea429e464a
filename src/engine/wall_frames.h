/* The labels in the stacks of wall-time: [kernel], and one in place of a stack that a sample lacks. */
#pragma once

#include "engine/stack.h"

/* Returns the worker's number for the label that the sample is charged to, or NO_ID if it has none. */
uint32_t wall_place_label(struct worker *worker, const struct sample *sample);

/* Puts that label on top of the sample's stack. */
void wall_add_label(struct worker *worker, const struct sample *sample, struct stack *stack);
