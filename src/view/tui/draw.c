/* The whole picture: a line on what is shown, the table or a page, and a line of hints. */
#include "base/text.h"
#include "engine/frame_views.h"
#include "view/amount.h"
#include "view/short_name.h"
#include "view/tui/row_writer.h"
#include "view/tui/state.h"
#include "view/tui/table.h"

enum {
	MIN_ROWS_FOR_FRAME = 4,
	MIN_SUBJECT_WIDTH = 12
};

struct hint {
	const char *key, *meaning;
};

static void separate(const struct row_writer *writer, struct buffer *text)
{
	buffer_string(text, text->size ? row_writer_choose(writer, " · ", " | ") : "");
}

static void describe_samples(const struct tui *tui, const struct row_writer *writer, struct buffer *text)
{
	const struct section *section = tui->outline.source.section;
	uint32_t events = tui_count_events(tui, SIZE_MAX);
	struct weight shown = report_whole(&tui->options.style, section);
	uint64_t samples = shown.samples;
	uint64_t all = tui->data.profile->totals.items[section->event->index].samples;
	char scratch[GROUPED_SIZE];

	buffer_string(text, section->event->name);
	if (events > 1)
		buffer_printf(text, " (%u/%u)", tui_count_events(tui, section->event->index + 1), events);
	separate(writer, text);
	buffer_string(text, number_grouped(samples, scratch));
	if (samples != all)
		buffer_printf(text, " of %s", number_grouped(all, scratch));
	buffer_string(text, tui->options.branches ? " branches" : all == 1 ? " sample" : " samples");
	if (event_is_off_cpu(section->event) || section->event->unit == UNIT_BYTES) {
		separate(writer, text);
		amount_print(text, section->event->unit, (double)shown.period);
		buffer_string(text, event_is_off_cpu(section->event) ? " of waiting" : "");
	}
	if (tui->options.live)
		buffer_printf(text, " in %.*f s", tui->data.seconds < 1.95, tui->data.seconds);
	if (!tui->options.branches) {
		separate(writer, text);
		buffer_printf(text, "%s frames", frame_view_name(tui->options.frames));
	}
	if (section->lost) {
		separate(writer, text);
		buffer_printf(text, "%s lost", number_grouped(section->lost, scratch));
	}
}

/* What makes this less than the whole, or than the present. */
static void describe_state(const struct tui *tui, const struct row_writer *writer, struct buffer *text)
{
	const struct selection *selection = &tui->options.selection;
	bool is_thread = selection->tasks == SELECT_THREAD;

	buffer_string(text, tui->data.ended ? "ended" : tui->wishes.pause ? "paused" : "");
	if (selection->tasks != SELECT_ALL) {
		const char *name = (is_thread ? task_names_thread : task_names_process)(
			&tui->names, selection->host, selection->id);

		separate(writer, text);
		buffer_printf(text, "%s %d%s%s", is_thread ? "thread" : "process", selection->id,
			      name ? " " : "", name ? name : "");
	}
	if (selection->hide_kernel || selection->hide_user) {
		separate(writer, text);
		buffer_string(text, selection->hide_kernel ? "user only" : "kernel only");
	}
}

static int width_of(const struct row_writer *writer, struct buffer *text)
{
	return row_writer_measure(writer->terminal, buffer_text(text), text->size, writer->end);
}

/* The state always shows, then the counts, and the subject gets what is left. */
static void draw_title(const struct tui *tui)
{
	CLEANUP(buffer_free) struct buffer samples = { 0 }, state = { 0 }, name = { 0 };
	struct row_writer writer = row_writer_start(tui->terminal, 0, true), left;

	describe_samples(tui, &writer, &samples);
	describe_state(tui, &writer, &state);
	writer.column++;
	left = row_writer_field(&writer, writer.end - 2 - (state.size ? width_of(&writer, &state) + 3 : 0));
	writer.column = writer.column > 0 ? writer.column : 0;
	if (state.size) {
		row_writer_text(&writer, INK_PLAIN, " [");
		row_writer_text(&writer, INK_PLAIN, buffer_text(&state));
		row_writer_text(&writer, INK_PLAIN, "]");
	}

	int available = left.end - left.column - width_of(&writer, &samples) - 3;

	if (available >= MIN_SUBJECT_WIDTH) {
		struct row_writer subject = left;

		subject.end = subject.column + available;
		row_writer_text(&subject, INK_PLAIN,
				tui->screen == SCREEN_LISTING
					? short_name(tui->listing_view.symbol, available, 2, &name)
					: tui->options.subject);
		left.column = subject.column;
		row_writer_text(&left, INK_PLAIN, row_writer_choose(&writer, " · ", " | "));
	}
	row_writer_text(&left, INK_PLAIN, buffer_text(&samples));
}

static void draw_hints(struct row_writer *writer, const struct hint *hints, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!hints[i].key ||
		    writer->column + (int)(strlen(hints[i].key) + strlen(hints[i].meaning)) + 2 > writer->end)
			continue;
		row_writer_printf(writer, INK_BOLD, " %s", hints[i].key);
		row_writer_printf(writer, INK_FAINT, " %s ", hints[i].meaning);
	}
}

/* The first ones matter most, since a narrow terminal leaves out the last. */
static void draw_hints_of_screen(const struct tui *tui, struct row_writer *writer)
{
	const struct hint table[] = {
		{ "?", "keys" },
		{ "q", "quit" },
		{ tui->outline.source.stacks ? "Enter" : NULL, "calls" },
		{ "a", "annotate" },
		{ "/", "filter" },
		{ tui->options.branches ? NULL : "v", "view" },
		{ tui->options.live ? "p" : NULL, tui->wishes.pause ? "go on" : "pause" },
		{ tui_count_events(tui, SIZE_MAX) > 1 ? "Tab" : NULL, "event" },
		{ "t", "thread" },
		{ "s", "rows" },
		{ tui->outline.source.stacks ? "o" : NULL, "order" },
		{ tui->data.output && tui->data.output->size ? "c" : NULL, "output" },
	};
	static const struct hint listing[] = { { "?", "keys" },	      { "q", "back" },
					       { "Tab", "next hot" }, { "Enter", "follow jump" },
					       { "/", "search" },     { "s", "source" } };
	static const struct hint menu[] = { { "Enter", "choose" }, { "q", "back" }, { "/", "search" } };
	static const struct hint text[] = { { "q", "back" }, { "Space", "next page" }, { "/", "search" } };

	if (tui->screen == SCREEN_TABLE)
		draw_hints(writer, table, ARRAY_SIZE(table));
	else if (tui->screen == SCREEN_LISTING)
		draw_hints(writer, listing, ARRAY_SIZE(listing));
	else if (screen_is_menu(tui->screen))
		draw_hints(writer, menu, ARRAY_SIZE(menu));
	else
		draw_hints(writer, text, ARRAY_SIZE(text));
}

static void draw_typed(const struct tui *tui, struct row_writer *writer)
{
	const struct outline *outline = &tui->outline;
	bool is_filter = tui->screen == SCREEN_TABLE;
	uint64_t whole = outline_whole(outline);

	row_writer_text(writer, INK_ACCENT, is_filter ? " filter: " : " search: ");
	row_writer_text(writer, INK_BOLD, is_filter ? tui->filter : tui->sought);
	row_writer_text(writer, tui->typing ? INK_SELECTED : INK_PLAIN, " ");
	if (is_filter && *tui->filter)
		row_writer_printf(writer, INK_PLAIN, " %zu row%s, %.2f%% self ", outline->row_count,
				  plural(outline->row_count), percentage(outline->self.period, whole));
	draw_hints(writer, &(struct hint){ "Esc", "clear" }, 1);
}

static void draw_footer(struct tui *tui, int row)
{
	struct row_writer writer = row_writer_start(tui->terminal, row, false), corner = writer;
	size_t warnings = notes_count(&tui->warnings);

	if (tui->message.size) {
		writer.column++;
		row_writer_text(&writer, INK_WARNING, buffer_text(&tui->message));
		return;
	}
	if (warnings && !tui->typing && tui->screen <= SCREEN_LISTING) {
		int width = (int)strlen(" w 1 warning ") + (warnings > 1) + (warnings > 9);

		writer.end = corner.column = writer.end > width ? writer.end - width : 0;
		row_writer_text(&corner, INK_BOLD, " w ");
		row_writer_printf(&corner, INK_WARNING, "%zu warning%s", warnings, plural(warnings));
	}
	if (tui->typing || (tui->screen == SCREEN_TABLE && *tui->filter))
		draw_typed(tui, &writer);
	if (!tui->typing)
		draw_hints_of_screen(tui, &writer);
}

static const char *why_empty(const struct tui *tui)
{
	if (*tui->filter && tui->outline.source.section->row_count)
		return "No row matches the filter.";
	if (tui->data.profile->totals.items[tui->options.selection.event].samples)
		return "No sample is left in this selection.";
	return tui->options.live && !tui->data.ended ? "Waiting for samples." : "This event has no samples.";
}

void tui_draw(struct tui *tui)
{
	struct terminal *terminal = tui->terminal;
	int rows = terminal_rows(terminal), first = rows >= MIN_ROWS_FOR_FRAME, end = rows - first;
	struct page *page = tui_page(tui);

	terminal_clear(terminal);
	if (first) {
		draw_title(tui);
		draw_footer(tui, end);
	}
	if (page) {
		page_draw(terminal, page, first, end, tui->sought);
	} else if (tui->outline.lines.count) {
		table_draw(terminal, &tui->outline, first, end);
	} else {
		struct row_writer writer = row_writer_start(terminal, 2 * first, false);

		row_writer_printf(&writer, INK_FAINT, "  %s", why_empty(tui));
	}
	terminal_show(terminal);
}

void tui_draw_busy(struct tui *tui, const char *work)
{
	tui_say(tui, "%s...", work);
	tui_draw(tui);
	tui->message.size = 0;
}
