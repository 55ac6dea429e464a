/*
 * The terminal browser of `report` and `top`.
 *
 *	profile - selection - hotspots - outline - table
 *	              +------ annotation - listing - page
 *
 * It keeps only the user's choices, and by name. All else is made again from the profile when a choice or the
 * profile changes, so a live view is a browser that is handed one profile after another.
 */
#pragma once

#include "analysis/hotspots/selection.h"
#include "view/browser/terminal.h"
#include "view/report/text.h"

/* What it points to must outlive the browser. */
struct browser_options {
	const char *subject; /* the file, command or target */
	struct report_style style; /* `children` orders the rows by their total */
	struct selection selection;
	bool branches, hide_unnamed;
	bool live;
	const char *symfs; /* or NULL */
};

/* What it points to must last, unchanged, until the next browser_show(). */
struct browser_data {
	struct engine *engine; /* may run on meanwhile */
	const struct profile *profile; /* with stacks and threads */
	double seconds; /* that a live profile covers */
	bool ended; /* the live target has */
	const struct notes *notes; /* beside the engine's; or NULL. May grow */
	const struct buffer *output; /* of the command; or NULL. May change */
};

/* What the user has asked of the browser's owner. */
struct browser_wishes {
	bool quit;
	bool pause; /* no new data for now */
	bool forget; /* the samples so far; the owner clears it */
};

struct browser;

MUST_USE struct error *browser_create(const struct browser_options *options, struct terminal *terminal,
				      struct browser **browser);

/* Accepts NULL. */
void browser_destroy(struct browser *browser);

MUST_USE struct error *browser_show(struct browser *browser, const struct browser_data *data);

/* After the first browser_show(): acts on the keys that are waiting, and draws. */
MUST_USE struct error *browser_respond(struct browser *browser);

struct browser_wishes *browser_wishes(struct browser *browser);
