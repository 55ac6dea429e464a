/* The options that record the calls of functions, for every command that has them. */
#pragma once

#include "cli/options/options.h"
#include "record/breakpoints/breakpoints.h"

struct call_settings {
	text_list functions;
	bool returns;
};

extern const struct option_spec call_options[];

/* What the command's own options add. */
struct call_wishes {
	bool every_call;
	bool needs_returns;
	const char *weight; /* or NULL */
};

/* For a command without --function: refuses the options that need it. */
MUST_USE struct error *call_settings_refuse_alone(const struct call_settings *settings);

/* Checks the settings. `request` points into them, and has no names if there is no --function. */
MUST_USE struct error *call_settings_plan(const struct call_settings *settings, struct call_wishes wishes,
					  struct breakpoint_request *request);
