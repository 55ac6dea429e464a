/*
 * The life of `top`: read what the recorder sends, refresh the view, and answer keys, all on one thread.
 *
 * Samples leave memory with the window, but an engine and a recorder remember every process, mapping, binary
 * and JIT function that they have met. So once memory has grown by a set amount, both start a new segment
 * from what is alive then. The events stay open meanwhile, and no sample is lost.
 */
#pragma once

#include "cli/input.h"
#include "cli/options/record.h"
#include "view/tui/tui.h"

struct top_plan {
	const struct record_settings *record;
	char **command; /* or NULL */
	const struct input_settings *input;
	struct tui_options view;
	bool uses_tui; /* otherwise a table is printed at each refresh */
	size_t max_rows; /* of such a table */
	uint64_t delay, window; /* in nanoseconds */
	uint64_t max_growth; /* in bytes */
};

/* Sets `*status` where the recorder has failed, and said why. */
MUST_USE struct error *top_loop_run(const struct top_plan *plan, int *status);
