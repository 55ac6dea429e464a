/* What each key does. pages.c has the list that the user sees. */
#include <limits.h>

#include "view/browser/state.h"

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

static struct error *press_typing(struct browser *browser, uint32_t key)
{
	struct page *page = browser_page(browser);
	bool moves = key >= PRESS_UP && key <= PRESS_END;

	browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE && !moves;
	if (moves && page)
		page_press(page, key);
	else if (moves)
		scroll_press(&browser->outline.scroll, browser->outline.lines.count, key);
	if (moves || key == PRESS_ENTER)
		return NULL;
	edit(page ? browser->sought : browser->filter, key);
	if (!page) {
		if (key != PRESS_ESCAPE)
			browser->outline.lines.count = browser->outline.scroll.cursor = 0;
		return browser_refilter(browser);
	}
	scroll_jump(&page->scroll, browser->search_start);
	if (*browser->sought)
		page_seek(page, page_line_holds, browser->sought, false);
	return NULL;
}

static struct error *annotate(struct browser *browser)
{
	const struct outline_line *line = outline_cursor(&browser->outline);
	const struct label *label = !line ? NULL : line->label ? line->label : line->row->label;
	bool written;

	if (!label || !label->symbol || browser->options.branches) {
		browser_say(browser, browser->options.branches
					     ? "Branches cannot be annotated."
					     : "Only a function with a name can be annotated.");
		return NULL;
	}
	browser_draw_busy(browser, "Reading the code");
	TRY(listing_choose(&browser->listing_view, label));
	TRY(browser_relist(browser, &written));
	if (!written)
		return NULL;
	browser->screen = SCREEN_LISTING;
	browser->jump_count = 0;
	browser->sought[0] = 0;
	browser->listing.scroll = (struct scroll){ 0 };
	scroll_fit(&browser->listing.scroll, browser->listing.lines.count,
		   terminal_rows(browser->terminal) - 2);
	listing_go_to_hottest(&browser->listing);
	return NULL;
}

static struct error *switch_event(struct browser *browser, bool backward)
{
	uint32_t count = browser->data.engine->metadata->events.count,
		 *event = &browser->options.selection.event;

	if (browser_count_events(browser, count) < 2) {
		browser_say(browser, "There is only this event.");
		return NULL;
	}
	do
		*event = (*event + (backward ? count - 1 : 1)) % count;
	while (!profile_shows_event(browser->data.profile,
				    browser->data.engine->metadata->events.items[*event]));
	return browser_rebuild(browser);
}

static struct error *hide_mode(struct browser *browser, bool kernel)
{
	struct selection *selection = &browser->options.selection;
	const struct perf_event_attr *attr = &browser->outline.source.section->event->attr;

	if (attr->exclude_kernel || attr->exclude_user) {
		browser_say(browser, "Only %s is sampled.",
			    attr->exclude_kernel ? "user space" : "the kernel");
		return NULL;
	}
	selection->hide_kernel = kernel && !selection->hide_kernel;
	selection->hide_user = !kernel && !selection->hide_user;
	return browser_rebuild(browser);
}

/* Undoes one narrowing. */
static struct error *widen(struct browser *browser)
{
	if (*browser->filter) {
		browser->filter[0] = 0;
		return browser_refilter(browser);
	}
	if (browser->options.selection.tasks == SELECT_ALL)
		return NULL;
	browser->options.selection.tasks = SELECT_ALL;
	return browser_rebuild(browser);
}

static struct error *press_on_calls(struct browser *browser, uint32_t key)
{
	struct outline *outline = &browser->outline;
	const struct outline_line *line = outline_cursor(outline);

	if (!outline->source.stacks) {
		browser_say(browser, "There are no call stacks; record them with -g.");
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
		browser->options.style.children ^= true;
		outline->lines.count = outline->scroll.cursor = 0;
		return browser_rebuild(browser);
	case 'f':
		if (!outline_go_to_row(outline))
			browser_say(browser, "This line has no row of its own among those shown.");
		return NULL;
	default:
		if (line && line->is_open)
			scroll_press(&outline->scroll, outline->lines.count, PRESS_DOWN);
		return line && !line->is_open ? outline_fold(outline, FOLD_OPEN) : NULL;
	}
}

static struct error *press_on_table(struct browser *browser, uint32_t key)
{
	if (key == PRESS_LEFT || key == PRESS_RIGHT || (key < 0x80 && strchr("\nhleEof", (int)key)))
		return press_on_calls(browser, key);
	switch (key) {
	case 'q':
		browser->wishes.quit = true;
		return NULL;
	case 'a':
		return annotate(browser);
	case 'i':
		return pages_open(browser, SCREEN_DETAILS);
	case 't':
		return pages_open(browser, SCREEN_TASKS);
	case 's':
		return pages_open(browser, SCREEN_ROWS);
	case '\t':
	case PRESS_BACK_TAB:
		return switch_event(browser, key == PRESS_BACK_TAB);
	case 'K':
	case 'U':
		return hide_mode(browser, key == 'K');
	case 'n':
		browser->options.style.sample_counts ^= true;
		return NULL;
	case PRESS_ESCAPE:
		return widen(browser);
	default:
		scroll_press(&browser->outline.scroll, browser->outline.lines.count, key);
		return NULL;
	}
}

static void follow_jump(struct browser *browser)
{
	size_t from = browser->listing.scroll.cursor;

	if (!listing_follow_jump(&browser->listing)) {
		browser_say(browser, "This is no jump within the function.");
		return;
	}
	if (browser->jump_count == JUMPS_KEPT)
		memmove(browser->jumps, browser->jumps + 1, --browser->jump_count * sizeof(*browser->jumps));
	browser->jumps[browser->jump_count++] = from;
}

static struct error *restyle_listing(struct browser *browser, uint32_t key)
{
	struct listing_view *view = &browser->listing_view;
	bool written;

	view->style.source ^= key == 's';
	view->style.bytes ^= key == 'b';
	if (key == 'I')
		view->options.syntax = view->options.syntax == SYNTAX_INTEL ? SYNTAX_ATT : SYNTAX_INTEL;
	TRY(browser_relist(browser, &written));
	if (key == 's') {
		browser->jump_count = browser->listing.scroll.top = 0;
		listing_go_to_hottest(&browser->listing);
	}
	return NULL;
}

static bool goes_back(uint32_t key)
{
	return key == 'q' || key == PRESS_ESCAPE || key == PRESS_LEFT || key == 'h' || key == PRESS_BACKSPACE;
}

static struct error *press_on_listing(struct browser *browser, uint32_t key)
{
	struct page *page = &browser->listing;

	if (key == 's' || key == 'b' || key == 'I')
		return restyle_listing(browser, key);
	if (goes_back(key) && key != 'q' && browser->jump_count)
		scroll_jump(&page->scroll, browser->jumps[--browser->jump_count]);
	else if (goes_back(key))
		browser->screen = SCREEN_TABLE;
	else if (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'l')
		follow_jump(browser);
	else if (key == '\t' || key == PRESS_BACK_TAB)
		listing_go_to_marked(page, key == PRESS_BACK_TAB);
	else if (key == 'H')
		listing_go_to_hottest(page);
	else
		page_press(page, key);
	return NULL;
}

static struct error *press_on_page(struct browser *browser, uint32_t key)
{
	if (screen_is_menu(browser->screen) && (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'l'))
		return pages_choose(browser);
	if (goes_back(key) || key == PRESS_ENTER)
		browser->screen = browser->screen_below;
	else
		page_press(&browser->page, key);
	return NULL;
}

/* Returns whether the key is one that searches or filters. */
static bool press_for_search(struct browser *browser, uint32_t key)
{
	struct page *page = browser_page(browser);

	if (key == '/') {
		browser->typing = true;
		browser->sought[0] = 0;
		browser->search_start = page ? page->scroll.cursor : 0;
		return true;
	}
	if (!page || (key != 'n' && key != 'N') || !*browser->sought)
		return false;
	if (!page_seek(page, page_line_holds, browser->sought, key == 'N'))
		browser_say(browser, "Not found: %s", browser->sought);
	return true;
}

static struct error *toggle_page(struct browser *browser, enum screen screen)
{
	if (browser->screen != screen)
		return pages_open(browser, screen);
	browser->screen = browser->screen_below;
	return NULL;
}

struct error *browser_press(struct browser *browser, uint32_t key)
{
	bool live = browser->options.live;

	browser->wishes.quit = key == PRESS_HANG_UP;
	if (key == PRESS_CONTROL('l'))
		terminal_distrust(browser->terminal);
	if (key == PRESS_OTHER || key == PRESS_CONTROL('l') || key == PRESS_HANG_UP)
		return NULL;
	browser->message.size = 0;
	if (browser->typing)
		return press_typing(browser, key);
	if (key == '?' || key == 'w' || (key == 'c' && live))
		return toggle_page(browser, key == '?'	 ? SCREEN_HELP
					    : key == 'w' ? SCREEN_WARNINGS
							 : SCREEN_OUTPUT);
	if (live && (key == 'p' || key == 'z')) {
		browser->wishes.pause = key == 'p' && !browser->wishes.pause;
		browser->wishes.forget |= key == 'z';
		return NULL;
	}
	if (press_for_search(browser, key))
		return NULL;
	if (browser->screen == SCREEN_TABLE)
		return press_on_table(browser, key);
	return browser->screen == SCREEN_LISTING ? press_on_listing(browser, key)
						 : press_on_page(browser, key);
}
