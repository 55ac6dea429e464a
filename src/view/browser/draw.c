/* The whole picture: a line on what is shown, the table or a page, and a line of hints. */
#include "view/browser/pen.h"
#include "view/browser/state.h"
#include "view/browser/table.h"
#include "view/export/export.h"
#include "view/short_name.h"

enum {
	LEAST_ROWS_FOR_FRAME = 4,
	LEAST_SUBJECT_WIDTH = 12
};

struct hint {
	const char *key, *meaning;
};

static void separate(const struct pen *pen, struct buffer *text)
{
	buffer_string(text, text->size ? pen_choose(pen, " · ", " | ") : "");
}

static void describe_samples(const struct browser *browser, const struct pen *pen, struct buffer *text)
{
	const struct section *section = browser->outline.source.section;
	uint32_t events = browser_count_events(browser, SIZE_MAX);
	struct weight shown = browser->options.style.relative ? section->admitted : section->all;
	uint64_t samples = shown.samples;
	uint64_t all = browser->data.profile->totals.items[section->event->index].samples;
	char room[GROUPED_SIZE];

	buffer_string(text, section->event->name);
	if (events > 1)
		buffer_printf(text, " (%u/%u)", browser_count_events(browser, section->event->index + 1),
			      events);
	separate(pen, text);
	buffer_string(text, number_grouped(samples, room));
	if (samples != all)
		buffer_printf(text, " of %s", number_grouped(all, room));
	buffer_string(text, browser->options.branches ? " branches" : all == 1 ? " sample" : " samples");
	if (event_is_off_cpu(section->event)) {
		separate(pen, text);
		amount_print(text, section->event, (double)shown.period);
		buffer_string(text, " of waiting");
	}
	if (browser->options.live)
		buffer_printf(text, " in %.*f s", browser->data.seconds < 1.95, browser->data.seconds);
	if (section->lost) {
		separate(pen, text);
		buffer_printf(text, "%s lost", number_grouped(section->lost, room));
	}
}

/* What makes this less than the whole, or than the present. */
static void describe_state(const struct browser *browser, const struct pen *pen, struct buffer *text)
{
	const struct selection *selection = &browser->options.selection;
	bool is_thread = selection->tasks == SELECT_THREAD;

	buffer_string(text, browser->data.ended ? "ended" : browser->wishes.pause ? "paused" : "");
	if (selection->tasks != SELECT_ALL) {
		const char *name = (is_thread ? task_names_thread : task_names_process)(
			&browser->names, selection->host, selection->id);

		separate(pen, text);
		buffer_printf(text, "%s %d%s%s", is_thread ? "thread" : "process", selection->id,
			      name ? " " : "", name ? name : "");
	}
	if (selection->hide_kernel || selection->hide_user) {
		separate(pen, text);
		buffer_string(text, selection->hide_kernel ? "user only" : "kernel only");
	}
}

static int width_of(const struct pen *pen, struct buffer *text)
{
	return pen_measure(pen->terminal, buffer_text(text), text->size, pen->end);
}

/* The state always shows, then the counts, and the subject gets what is left. */
static void draw_title(const struct browser *browser)
{
	CLEANUP(buffer_free) struct buffer samples = { 0 }, state = { 0 }, name = { 0 };
	struct pen pen = pen_start(browser->terminal, 0, true), left;

	describe_samples(browser, &pen, &samples);
	describe_state(browser, &pen, &state);
	pen.column++;
	left = pen_field(&pen, pen.end - 2 - (state.size ? width_of(&pen, &state) + 3 : 0));
	pen.column = pen.column > 0 ? pen.column : 0;
	if (state.size) {
		pen_text(&pen, INK_PLAIN, " [");
		pen_text(&pen, INK_PLAIN, buffer_text(&state));
		pen_text(&pen, INK_PLAIN, "]");
	}

	int room = left.end - left.column - width_of(&pen, &samples) - 3;

	if (room >= LEAST_SUBJECT_WIDTH) {
		struct pen subject = left;

		subject.end = subject.column + room;
		pen_text(&subject, INK_PLAIN,
			 browser->screen == SCREEN_LISTING
				 ? short_name(browser->listing_view.symbol, room, 2, &name)
				 : browser->options.subject);
		left.column = subject.column;
		pen_text(&left, INK_PLAIN, pen_choose(&pen, " · ", " | "));
	}
	pen_text(&left, INK_PLAIN, buffer_text(&samples));
}

static void draw_hints(struct pen *pen, const struct hint *hints, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!hints[i].key ||
		    pen->column + (int)(strlen(hints[i].key) + strlen(hints[i].meaning)) + 2 > pen->end)
			continue;
		pen_printf(pen, INK_BOLD, " %s", hints[i].key);
		pen_printf(pen, INK_FAINT, " %s ", hints[i].meaning);
	}
}

/* The first ones matter most, since a narrow terminal leaves out the last. */
static void draw_hints_of_screen(const struct browser *browser, struct pen *pen)
{
	const struct hint table[] = {
		{ "?", "keys" },
		{ "q", "quit" },
		{ browser->outline.source.stacks ? "Enter" : NULL, "calls" },
		{ "a", "annotate" },
		{ "/", "filter" },
		{ browser->options.live ? "p" : NULL, browser->wishes.pause ? "go on" : "pause" },
		{ browser_count_events(browser, SIZE_MAX) > 1 ? "Tab" : NULL, "event" },
		{ "t", "thread" },
		{ "s", "rows" },
		{ browser->outline.source.stacks ? "o" : NULL, "order" },
		{ browser->data.output && browser->data.output->size ? "c" : NULL, "output" },
	};
	static const struct hint listing[] = { { "?", "keys" },	      { "q", "back" },
					       { "Tab", "next hot" }, { "Enter", "follow jump" },
					       { "/", "search" },     { "s", "source" } };
	static const struct hint menu[] = { { "Enter", "choose" }, { "q", "back" }, { "/", "search" } };
	static const struct hint text[] = { { "q", "back" }, { "Space", "next page" }, { "/", "search" } };

	if (browser->screen == SCREEN_TABLE)
		draw_hints(pen, table, ARRAY_SIZE(table));
	else if (browser->screen == SCREEN_LISTING)
		draw_hints(pen, listing, ARRAY_SIZE(listing));
	else if (screen_is_menu(browser->screen))
		draw_hints(pen, menu, ARRAY_SIZE(menu));
	else
		draw_hints(pen, text, ARRAY_SIZE(text));
}

static void draw_typed(const struct browser *browser, struct pen *pen)
{
	const struct outline *outline = &browser->outline;
	bool is_filter = browser->screen == SCREEN_TABLE;
	uint64_t whole = outline_whole(outline);

	pen_text(pen, INK_ACCENT, is_filter ? " filter: " : " search: ");
	pen_text(pen, INK_BOLD, is_filter ? browser->filter : browser->sought);
	pen_text(pen, browser->typing ? INK_SELECTED : INK_PLAIN, " ");
	if (is_filter && *browser->filter)
		pen_printf(pen, INK_PLAIN, " %zu row%s, %.2f%% self ", outline->row_count,
			   outline->row_count == 1 ? "" : "s", percentage(outline->self.period, whole));
	draw_hints(pen, &(struct hint){ "Esc", "clear" }, 1);
}

static void draw_footer(struct browser *browser, int row)
{
	struct pen pen = pen_start(browser->terminal, row, false), corner = pen;
	size_t warnings = notes_count(&browser->warnings);

	if (browser->message.size) {
		pen.column++;
		pen_text(&pen, INK_WARNING, buffer_text(&browser->message));
		return;
	}
	if (warnings && !browser->typing && browser->screen <= SCREEN_LISTING) {
		int width = (int)strlen(" w 1 warning ") + (warnings > 1) + (warnings > 9);

		pen.end = corner.column = pen.end > width ? pen.end - width : 0;
		pen_text(&corner, INK_BOLD, " w ");
		pen_printf(&corner, INK_WARNING, "%zu warning%s", warnings, warnings == 1 ? "" : "s");
	}
	if (browser->typing || (browser->screen == SCREEN_TABLE && *browser->filter))
		draw_typed(browser, &pen);
	if (!browser->typing)
		draw_hints_of_screen(browser, &pen);
}

static const char *why_empty(const struct browser *browser)
{
	if (*browser->filter && browser->outline.source.section->row_count)
		return "No row matches the filter.";
	if (browser->data.profile->totals.items[browser->options.selection.event].samples)
		return "No sample is left in this selection.";
	return browser->options.live && !browser->data.ended ? "Waiting for samples."
							     : "This event has no samples.";
}

void browser_draw(struct browser *browser)
{
	struct terminal *terminal = browser->terminal;
	int rows = terminal_rows(terminal), first = rows >= LEAST_ROWS_FOR_FRAME, end = rows - first;
	struct page *page = browser_page(browser);

	terminal_clear(terminal);
	if (first) {
		draw_title(browser);
		draw_footer(browser, end);
	}
	if (page) {
		page_draw(terminal, page, first, end, browser->sought);
	} else if (browser->outline.lines.count) {
		table_draw(terminal, &browser->outline, first, end);
	} else {
		struct pen pen = pen_start(terminal, 2 * first, false);

		pen_printf(&pen, INK_FAINT, "  %s", why_empty(browser));
	}
	terminal_show(terminal);
}

void browser_draw_busy(struct browser *browser, const char *work)
{
	browser_say(browser, "%s...", work);
	browser_draw(browser);
	browser->message.size = 0;
}
