/*
 * The TUI of `report` and `top`.
 *
 *	profile - view - selection - hotspots - outline - table
 *	                     +------ annotation - listing - page
 *
 * It keeps only the user's choices, and by name. All else is made again from the profile when a choice or the
 * profile changes, so a live view is a TUI that is handed one profile after another.
 */
#pragma once

#include "engine/recordings.h"
#include "profile/selection.h"
#include "view/report/sheet.h"
#include "view/tui/terminal.h"

struct listing_view;

/* What it points to must outlive the TUI. */
struct tui_options {
	const char *subject; /* the file, command or target */
	struct report_style style; /* `children` orders the rows by their total */
	struct selection selection;
	enum kept_frames frames; /* the view; see engine/frame_views.h */
	bool chooses_frames; /* in place of those, the ones that suit the profile */
	bool branches, hide_unnamed;
	bool live;
	const char *symfs; /* or NULL */
	const struct cell *listed; /* the function of the selected event whose code to start at; or NULL */
	const struct listing_view *listing; /* with that: only its options, style and source paths */
};

/* What it points to must last, unchanged, until the next tui_show(). */
struct tui_data {
	struct recordings *recordings; /* may be read on meanwhile */
	const struct where *where;
	const struct profile *profile; /* with stacks and threads */
	double seconds; /* that a live profile covers */
	bool ended; /* the live target has */
	const struct notes *notes; /* beside the recordings'; or NULL. May grow */
	const struct buffer *output; /* of the command; or NULL. May change */
};

/* What the user has asked of the TUI's owner. */
struct tui_wishes {
	bool quit;
	bool pause; /* no new data for now */
	bool forget; /* the samples so far; the owner clears it */
};

struct tui;

MUST_USE struct error *tui_create(const struct tui_options *options, struct terminal *terminal,
				  struct tui **tui);

/* Accepts NULL. */
void tui_destroy(struct tui *tui);

MUST_USE struct error *tui_show(struct tui *tui, const struct tui_data *data);

/* After the first tui_show(): acts on the keys that are waiting, and draws. */
MUST_USE struct error *tui_respond(struct tui *tui);

struct tui_wishes *tui_wishes(struct tui *tui);
