/* The options that record the calls of functions, for every command that has them. */
#pragma once

#include "arguments/plan.h"
#include "cli/options/options.h"
#include "record/breakpoints/breakpoints.h"

struct call_settings {
	text_list functions, expressions;
	struct option_number max_string;
	bool returns, no_stops;
};

extern const struct option_spec call_options[], capture_options[];

/* What the command's own options add. */
struct call_wishes {
	bool every_call;
	bool needs_returns;
	bool shows_values; /* so strings are worth stopping a thread for */
};

/* For a command without --function: refuses the options that need it. */
MUST_USE struct error *call_settings_refuse_alone(const struct call_settings *settings);

/* Checks the settings. `request` points into them and at `capture`, and has no names if there is no
 * --function. */
MUST_USE struct error *call_settings_plan(const struct call_settings *settings, struct call_wishes wishes,
					  struct breakpoint_request *request,
					  struct capture_request *capture);
