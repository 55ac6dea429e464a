/* A function's annotation as a page, laid out as `sonde annotate` prints it. */
#pragma once

#include "view/annotate/text.h"
#include "view/tui/page.h"

/* Starts zeroed but for the options and the paths of `sources`. */
struct listing_view {
	struct annotation_options options;
	struct annotate_style style;
	struct source_files sources;
	enum kept_frames frames; /* that the profile has */

	/* The function, by names that outlast a profile. */
	char *symbol, *object;
	bool inlined;
};

MUST_USE struct error *listing_choose(struct listing_view *view, const struct cell *function);

/*
 * Writes the function's listing, or one for each of its compilations, with the samples in `profile`. Gives an
 * ERROR_UNAVAILABLE, and leaves the page as it was, if there is none.
 */
MUST_USE struct error *listing_write(struct listing_view *view, struct recordings *recordings,
				     const struct profile *profile, const struct where *where,
				     struct page *page, struct notes *notes);

void listing_go_to_hottest(struct page *page);

/* Moves to the next or previous instruction with a mark, and returns whether there is one. */
bool listing_go_to_marked(struct page *page, bool backward);

/* Moves to where the jump at the cursor leads, and returns whether it is one within the function. */
bool listing_follow_jump(struct page *page);

void listing_free(struct listing_view *view);
