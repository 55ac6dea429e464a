/* What each key does. pages.c has the list that the user sees. */
#include <limits.h>

#include "view/tui/state.h"

static void edit(char text[TYPED_SIZE], uint32_t key)
{
	size_t length = strlen(text);
	char bytes[MB_LEN_MAX];

	if (key == PRESS_ESCAPE || key == PRESS_CONTROL('u')) {
		length = 0;
	} else if (key == PRESS_BACKSPACE) {
		while (length && (text[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key < PRESS_UP) {
		size_t size = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){ 0 });

		if (size < TYPED_SIZE - length) {
			memcpy(text + length, bytes, size);
			length += size;
		}
	}
	text[length] = 0;
}

static struct error *press_typing(struct tui *tui, uint32_t key)
{
	struct page *page = tui_page(tui);
	bool moves = key >= PRESS_UP && key <= PRESS_END;

	tui->typing = key != PRESS_ENTER && key != PRESS_ESCAPE && !moves;
	if (moves && page)
		page_press(page, key);
	else if (moves)
		scroll_press(&tui->outline.scroll, tui->outline.lines.count, key);
	if (moves || key == PRESS_ENTER)
		return NULL;
	edit(page ? tui->sought : tui->filter, key);
	if (!page) {
		if (key != PRESS_ESCAPE)
			tui->outline.lines.count = tui->outline.scroll.cursor = 0;
		return tui_refilter(tui);
	}
	scroll_jump(&page->scroll, tui->search_start);
	if (*tui->sought)
		page_seek(page, page_line_holds, tui->sought, false);
	return NULL;
}

static struct error *annotate(struct tui *tui)
{
	const struct outline_line *line = outline_cursor(&tui->outline);
	const struct cell *function =
		!line		 ? NULL
		: line->function ? line->function
				 : keys_function(&tui->hotspots.grouping.code_keys, line->row->key);

	if (!function || !function->text || tui->options.branches) {
		tui_say(tui, tui->options.branches ? "Branches cannot be annotated."
						   : "Only a function with a name can be annotated.");
		return NULL;
	}
	tui_draw_busy(tui, "Reading the code");
	return tui_annotate(tui, function);
}

static struct error *switch_event(struct tui *tui, bool backward)
{
	uint32_t count = tui->data.profile->dictionary->events.count, *event = &tui->options.selection.event;

	if (tui_count_events(tui, count) < 2) {
		tui_say(tui, "There is only this event.");
		return NULL;
	}
	do
		*event = (*event + (backward ? count - 1 : 1)) % count;
	while (!profile_shows_event(tui->data.profile, profile_event(tui->data.profile, *event)));
	return tui_rebuild(tui);
}

static struct error *hide_mode(struct tui *tui, bool kernel)
{
	struct selection *selection = &tui->options.selection;
	const struct perf_event_attr *attr = &tui->outline.source.section->event->attr;

	if (attr->exclude_kernel || attr->exclude_user) {
		tui_say(tui, "Only %s is sampled.", attr->exclude_kernel ? "user space" : "the kernel");
		return NULL;
	}
	selection->hide_kernel = kernel && !selection->hide_kernel;
	selection->hide_user = !kernel && !selection->hide_user;
	return tui_rebuild(tui);
}

/* Undoes one narrowing. */
static struct error *widen(struct tui *tui)
{
	if (*tui->filter) {
		tui->filter[0] = 0;
		return tui_refilter(tui);
	}
	if (tui->options.selection.tasks == SELECT_ALL)
		return NULL;
	tui->options.selection.tasks = SELECT_ALL;
	return tui_rebuild(tui);
}

static struct error *press_on_calls(struct tui *tui, uint32_t key)
{
	struct outline *outline = &tui->outline;
	const struct outline_line *line = outline_cursor(outline);

	if (!outline->source.stacks) {
		tui_say(tui, "There are no call stacks; record them with -g.");
		return NULL;
	}
	switch (key) {
	case PRESS_ENTER:
		return line && line->can_open ? outline_fold(outline, line->is_open ? FOLD_CLOSED : FOLD_OPEN)
					      : NULL;
	case PRESS_LEFT:
	case 'h':
		return outline_fold(outline, FOLD_CLOSED);
	case 'e':
		return outline_fold(outline, FOLD_ALL_OPEN);
	case 'E':
		return outline_close_all(outline);
	case 'o':
		tui->options.style.children ^= true;
		outline->lines.count = outline->scroll.cursor = 0;
		return tui_rebuild(tui);
	case 'f':
		if (!outline_go_to_row(outline))
			tui_say(tui, "This line has no row of its own among those shown.");
		return NULL;
	default:
		if (line && line->is_open)
			scroll_press(&outline->scroll, outline->lines.count, PRESS_DOWN);
		return line && !line->is_open ? outline_fold(outline, FOLD_OPEN) : NULL;
	}
}

static struct error *press_on_table(struct tui *tui, uint32_t key)
{
	if (key == PRESS_LEFT || key == PRESS_RIGHT || (key < 0x80 && strchr("\nhleEof", (int)key)))
		return press_on_calls(tui, key);
	switch (key) {
	case 'q':
		tui->wishes.quit = true;
		return NULL;
	case 'a':
		return annotate(tui);
	case 'i':
		return pages_open(tui, SCREEN_DETAILS);
	case 'v':
		return tui_next_view(tui);
	case 't':
		return pages_open(tui, SCREEN_TASKS);
	case 's':
		return pages_open(tui, SCREEN_ROWS);
	case '\t':
	case PRESS_BACK_TAB:
		return switch_event(tui, key == PRESS_BACK_TAB);
	case 'K':
	case 'U':
		return hide_mode(tui, key == 'K');
	case 'n':
		tui->options.style.sample_counts ^= true;
		return NULL;
	case PRESS_ESCAPE:
		return widen(tui);
	default:
		scroll_press(&tui->outline.scroll, tui->outline.lines.count, key);
		return NULL;
	}
}

static void follow_jump(struct tui *tui)
{
	size_t from = tui->listing.scroll.cursor;

	if (!listing_follow_jump(&tui->listing)) {
		tui_say(tui, "This is no jump within the function.");
		return;
	}
	if (tui->jump_count == JUMPS_KEPT)
		memmove(tui->jumps, tui->jumps + 1, --tui->jump_count * sizeof(*tui->jumps));
	tui->jumps[tui->jump_count++] = from;
}

static struct error *restyle_listing(struct tui *tui, uint32_t key)
{
	struct listing_view *view = &tui->listing_view;
	bool written;

	view->style.source ^= key == 's';
	view->style.bytes ^= key == 'b';
	if (key == 'I')
		view->options.syntax = view->options.syntax == SYNTAX_INTEL ? SYNTAX_ATT : SYNTAX_INTEL;
	TRY(tui_relist(tui, &written));
	if (key == 's') {
		tui->jump_count = tui->listing.scroll.top = 0;
		listing_go_to_hottest(&tui->listing);
	}
	return NULL;
}

static bool goes_back(uint32_t key)
{
	return key == 'q' || key == PRESS_ESCAPE || key == PRESS_LEFT || key == 'h' || key == PRESS_BACKSPACE;
}

static struct error *press_on_listing(struct tui *tui, uint32_t key)
{
	struct page *page = &tui->listing;

	if (key == 's' || key == 'b' || key == 'I')
		return restyle_listing(tui, key);
	if (goes_back(key) && key != 'q' && tui->jump_count)
		scroll_jump(&page->scroll, tui->jumps[--tui->jump_count]);
	else if (goes_back(key))
		tui->screen = SCREEN_TABLE;
	else if (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'l')
		follow_jump(tui);
	else if (key == '\t' || key == PRESS_BACK_TAB)
		listing_go_to_marked(page, key == PRESS_BACK_TAB);
	else if (key == 'H')
		listing_go_to_hottest(page);
	else
		page_press(page, key);
	return NULL;
}

static struct error *press_on_page(struct tui *tui, uint32_t key)
{
	if (screen_is_menu(tui->screen) && (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'l'))
		return pages_choose(tui);
	if (goes_back(key) || key == PRESS_ENTER)
		tui->screen = tui->screen_below;
	else
		page_press(&tui->page, key);
	return NULL;
}

/* Returns whether the key is one that searches or filters. */
static bool press_for_search(struct tui *tui, uint32_t key)
{
	struct page *page = tui_page(tui);

	if (key == '/') {
		tui->typing = true;
		tui->sought[0] = 0;
		tui->search_start = page ? page->scroll.cursor : 0;
		return true;
	}
	if (!page || (key != 'n' && key != 'N') || !*tui->sought)
		return false;
	if (!page_seek(page, page_line_holds, tui->sought, key == 'N'))
		tui_say(tui, "Not found: %s", tui->sought);
	return true;
}

static struct error *toggle_page(struct tui *tui, enum screen screen)
{
	if (tui->screen != screen)
		return pages_open(tui, screen);
	tui->screen = tui->screen_below;
	return NULL;
}

struct error *tui_press(struct tui *tui, uint32_t key)
{
	bool live = tui->options.live;

	tui->wishes.quit = key == PRESS_HANG_UP;
	if (key == PRESS_CONTROL('l'))
		terminal_distrust(tui->terminal);
	if (key == PRESS_OTHER || key == PRESS_CONTROL('l') || key == PRESS_HANG_UP)
		return NULL;
	tui->message.size = 0;
	if (tui->typing)
		return press_typing(tui, key);
	if (key == '?' || key == 'w' || (key == 'c' && live))
		return toggle_page(tui, key == '?'   ? SCREEN_HELP
					: key == 'w' ? SCREEN_WARNINGS
						     : SCREEN_OUTPUT);
	if (live && (key == 'p' || key == 'z')) {
		tui->wishes.pause = key == 'p' && !tui->wishes.pause;
		tui->wishes.forget |= key == 'z';
		return NULL;
	}
	if (press_for_search(tui, key))
		return NULL;
	if (tui->screen == SCREEN_TABLE)
		return press_on_table(tui, key);
	return tui->screen == SCREEN_LISTING ? press_on_listing(tui, key) : press_on_page(tui, key);
}
