/* The page's value histograms, cache lines and layouts. They come from the pass that makes the profile. */
#pragma once

#include "cli/input.h"
#include "view/export/export.h"

/* Zeroed, it asks for whatever the recording allows. */
struct panel_settings {
	enum choice values, sharing, layout;
};

/* Before input_prepare(): has a command recorded with what the panels that were asked for need. */
void panels_request(const struct panel_settings *wanted, struct record_request *request);

/*
 * input_collect(), which also fills the input's `values`, `sharing` and `layout`. The caller frees those.
 * What was not asked for by name is left out where it cannot be had.
 */
MUST_USE struct error *panels_collect(const struct panel_settings *wanted,
				      const struct input_settings *settings, struct session *session,
				      struct collect_options options, struct profile *profile,
				      struct export_input *input);
