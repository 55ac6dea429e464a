/* The TUI's state, for the files that change it (keys.c), derive from it (tui.c, pages.c) or draw it. */
#pragma once

#include "view/tui/listing.h"
#include "view/tui/outline.h"
#include "view/tui/tui.h"

enum screen {
	SCREEN_TABLE,
	SCREEN_LISTING,
	/* The rest lie over one of those two. */
	SCREEN_HELP,
	SCREEN_WARNINGS,
	SCREEN_OUTPUT,
	SCREEN_DETAILS,
	SCREEN_TASKS,
	SCREEN_ROWS
};

enum {
	TYPED_SIZE = 128,
	JUMPS_KEPT = 32
};

struct tui {
	struct tui_options options;
	struct tui_data data;
	struct tui_wishes wishes;
	struct terminal *terminal;

	enum screen screen, screen_below;
	bool typing; /* into `filter` on the table, else into `sought` */
	char filter[TYPED_SIZE], sought[TYPED_SIZE];
	size_t search_start;
	struct buffer message; /* stands in for the hints until the next key */

	struct profile view; /* empty while the data has just the frames that are shown */
	struct profile selected;
	struct hotspots hotspots;
	struct task_names names;
	struct outline outline;
	struct notes warnings, listing_notes;

	struct listing_view listing_view;
	struct page listing, page;
	size_t jumps[JUMPS_KEPT], jump_count; /* the lines that jumps were followed from */
	task_shares tasks; /* the lines of SCREEN_TASKS after the first */
	struct column_list first_sort;
};

/* After a change of the selection, or of the keys or order of the rows. */
MUST_USE struct error *tui_rebuild(struct tui *tui);

/* Goes on to the next view that has any function. */
MUST_USE struct error *tui_next_view(struct tui *tui);

/* How many of the events before number `end` can be shown. */
uint32_t tui_count_events(const struct tui *tui, size_t end);

/* After a change of the filter. */
MUST_USE struct error *tui_refilter(struct tui *tui);

/* Goes to the function's listing, if it has one. */
MUST_USE struct error *tui_annotate(struct tui *tui, const struct cell *function);

/* Writes the listing again. If there is none, says why and sets `*written` to false. */
MUST_USE struct error *tui_relist(struct tui *tui, bool *written);

PRINTF_LIKE(2, 3) void tui_say(struct tui *tui, const char *format, ...);

/* The page on the screen; NULL for the table. */
static inline struct page *tui_page(struct tui *tui)
{
	if (tui->screen == SCREEN_TABLE)
		return NULL;
	return tui->screen == SCREEN_LISTING ? &tui->listing : &tui->page;
}

static inline bool screen_is_menu(enum screen screen)
{
	return screen >= SCREEN_TASKS;
}

void tui_draw(struct tui *tui);

/* Shows what is being done, before work that can take long. */
void tui_draw_busy(struct tui *tui, const char *work);

MUST_USE struct error *tui_press(struct tui *tui, uint32_t key);

/* Lays a screen over the table or the listing. */
MUST_USE struct error *pages_open(struct tui *tui, enum screen screen);

/* Writes it again, for new data or a new width. A menu stays as it is. */
MUST_USE struct error *pages_refresh(struct tui *tui);

/* Takes the menu's line at the cursor. */
MUST_USE struct error *pages_choose(struct tui *tui);
