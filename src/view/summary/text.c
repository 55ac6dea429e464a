#include "view/summary/text.h"

#include <ctype.h>

#include "base/text.h"
#include "view/amount.h"
#include "view/short_names.h"
#include "view/summary/heading.h"

/* In columns, but for the rows and lines. */
enum {
	MAX_ROWS = 10,
	MAX_NAME_WIDTH = 44,
	MAX_FILE_WIDTH = 32,
	SHARE_WIDTH = 7,
	AMOUNT_WIDTH = 10,
	GAP = 2,
	MIN_SOURCE_WIDTH = 12,
	MAX_PATH_LINES = 3
};

/* In percent. */
static const double min_row_share = 0.5, min_spending_share = 2;

struct writer {
	const struct summary *summary;
	struct source_files *sources;
	struct summary_screen screen;
	struct short_names names;
	struct buffer item;
};

/* The rows of a topic that are shown together. */
struct rows {
	const struct ranked *items[MAX_ROWS];
	size_t count;
};

static void writer_free(struct writer *writer)
{
	buffer_free(&writer->screen.text);
	short_names_free(&writer->names);
	buffer_free(&writer->item);
}

static struct rows rows_of(const struct topic *topic, bool kept, size_t limit)
{
	struct rows rows = { 0 };

	vector_for_each(function, &topic->ranking.functions.values) {
		if (rows.count == limit ||
		    (rows.count && percentage(function->period, topic->ranking.period) < min_row_share))
			break;
		if (function->is_kept == kept && function->period)
			rows.items[rows.count++] = function;
	}
	return rows;
}

static struct error *add_name(struct writer *writer, uint32_t name)
{
	const struct named *named = name == NO_ID ? NULL : name_table_get(&writer->summary->names, name);

	return named ? short_names_add(&writer->names, named->name, screen_plain_name(named, &writer->item))
		     : NULL;
}

static struct error *add_names(struct writer *writer, const struct topic *topic, bool kept)
{
	struct rows rows = rows_of(topic, kept, MAX_ROWS);

	for (size_t i = 0; i < rows.count; i++) {
		const struct spending *spendings = rows.items[i]->spendings;

		TRY(add_name(writer, rows.items[i]->name));
		for (size_t j = 0; j < MAX_SPENDINGS && spendings[j].period; j++)
			TRY(add_name(writer, spendings[j].name));
	}
	vector_for_each(step, &topic->path.steps)
		TRY(add_name(writer, step->name));
	return NULL;
}

/* Harmless already. */
static const char *name_of(const struct writer *writer, uint32_t name)
{
	return name == NO_ID
		       ? "itself"
		       : short_names_get(&writer->names, name_table_get(&writer->summary->names, name)->name);
}

static bool has_amounts(const struct writer *writer, const struct topic *topic)
{
	return topic != &writer->summary->topics[TOPIC_WORK];
}

static void append_cost(struct buffer *out, const struct writer *writer, const struct topic *topic,
			uint64_t period)
{
	if (has_amounts(writer, topic))
		amount_print(out, topic->event->unit, (double)period);
	else
		buffer_printf(out, "%.1f%%", percentage(period, topic->ranking.period));
}

/* The share, and unless that is NULL the amount of the event. */
static void write_figures(struct writer *writer, uint64_t period, uint64_t whole, const struct event *event)
{
	struct buffer *out = &writer->screen.text;

	buffer_printf(out, "%*.1f%%", SHARE_WIDTH - 1, percentage(period, whole));
	if (event) {
		writer->item.size = 0;
		amount_print(&writer->item, event->unit, (double)period);
		text_append_padded(out, buffer_text(&writer->item), AMOUNT_WIDTH);
	}
	buffer_repeat(out, ' ', GAP);
}

/* A function without lines goes by its object, unless its name says that. */
static void append_place(struct buffer *out, const struct writer *writer, const struct ranked *function)
{
	const struct frame *frame = name_table_get(&writer->summary->names, function->name)->frame;

	if (function->line.file) {
		short_text_append(out, path_last_part(function->line.file), MAX_FILE_WIDTH);
		buffer_printf(out, ":%u", function->line.line);
	} else if (frame && frame->location.symbol &&
		   (frame->kind == CODE_NATIVE || frame->kind == CODE_KERNEL)) {
		short_text_append(out, frame_object_name(frame), MAX_FILE_WIDTH);
	}
}

/* A file that was changed after the recording may have another line there. */
static struct error *write_source(struct writer *writer, struct source_location line)
{
	struct buffer *out = &writer->screen.text;
	struct source_text text;

	if (!line.file || screen_column(&writer->screen) + MIN_SOURCE_WIDTH > SCREEN_COLUMNS)
		return NULL;
	TRY(source_files_line(writer->sources, line.file, line.line,
			      engine_metadata(writer->summary->engine)->modified, &text));
	for (size_t at = 0, words = 0; !text.is_newer && at < text.size && words < SCREEN_COLUMNS;) {
		size_t size = 0;

		while (at + size < text.size && !isspace((unsigned char)text.bytes[at + size]))
			size++;
		buffer_string(out, size && words++ ? " " : "");
		text_append_sized(out, text.bytes + at, size);
		at += size + 1;
	}
	return NULL;
}

static void write_spendings(struct writer *writer, const struct topic *topic, const struct ranked *function,
			    size_t column)
{
	const struct spending *spendings = function->spendings;
	const char *separator = "";

	if (!function->line.file && spendings[0].name == NO_ID && !spendings[1].period)
		return;
	screen_pad(&writer->screen, column + GAP);
	if (function->line.file) {
		append_cost(&writer->screen.text, writer, topic, function->line_period);
		buffer_string(&writer->screen.text, " on that line");
		separator = "; ";
	}
	for (size_t i = 0; i < MAX_SPENDINGS && spendings[i].period; i++, separator = ", ") {
		writer->item.size = 0;
		append_cost(&writer->item, writer, topic, spendings[i].period);
		buffer_printf(&writer->item, " in %s", name_of(writer, spendings[i].name));
		if ((i && (percentage(spendings[i].period, function->period) < min_spending_share ||
			   percentage(spendings[i].period, topic->ranking.period) < 0.05)) ||
		    !screen_add_item(&writer->screen, separator, &writer->item))
			break;
	}
	screen_end_line(&writer->screen);
}

static struct error *write_rows(struct writer *writer, const struct topic *topic, const struct rows *rows)
{
	struct summary_screen *screen = &writer->screen;
	size_t name_width = 0, place_width = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const char *name = name_of(writer, rows->items[i]->name);

		writer->item.size = 0;
		append_place(&writer->item, writer, rows->items[i]);
		name_width = max_u64(name_width, short_text_columns(name, strlen(name)));
		place_width = max_u64(place_width, short_text_columns(writer->item.bytes, writer->item.size));
	}
	for (size_t i = 0; i < rows->count; i++) {
		const struct ranked *function = rows->items[i];

		write_figures(writer, function->period, topic->ranking.period,
			      has_amounts(writer, topic) ? topic->event : NULL);

		size_t column = screen_column(screen);

		buffer_string(&screen->text, name_of(writer, function->name));
		screen_pad(screen, column + name_width + GAP);
		append_place(&screen->text, writer, function);
		screen_pad(screen, column + name_width + GAP + place_width + GAP);
		TRY(write_source(writer, function->line));
		screen_end_line(screen);
		if (function->is_kept || function->spendings[0].name != NO_ID)
			write_spendings(writer, topic, function, column);
	}
	return NULL;
}

static const char *kind_of_function(const struct summary *summary)
{
	return summary->frames == FRAMES_OWN ? "own " : summary->frames == FRAMES_MANAGED ? "managed " : "";
}

static bool lacks_lines(const struct summary *summary, const struct topic *topic)
{
	const struct ranked *first = ranking_first_kept(&topic->ranking);
	const struct frame *frame = first ? name_table_get(&summary->names, first->name)->frame : NULL;

	return frame && frame->kind == CODE_NATIVE && !first->line.file && !summary_commands_lead(summary);
}

static void write_title(struct writer *writer, const struct topic *topic)
{
	static const char *const titles[TOPIC_COUNT] = { NULL,
							 "Waits",
							 "Allocated",
							 "Live at the heap's peak",
							 "Still live at the end, so perhaps leaked",
							 "Made resident by page faults",
							 "Still resident at the end" };
	const struct summary *summary = writer->summary;
	struct buffer *out = &writer->screen.text;
	const char *kind = topic->ranking.kept_period ? kind_of_function(summary) : "";

	screen_end_line(&writer->screen);
	if (has_amounts(writer, topic)) {
		buffer_printf(out, "%s: ", titles[topic - summary->topics]);
		amount_print(out, topic->event->unit, (double)topic->ranking.period);
		buffer_printf(out, ", by %sfunction", kind);
	} else if (!topic->ranking.kept_period) {
		buffer_printf(out, "Hottest functions; %s",
			      summary->frames == FRAMES_OWN ? "none is your own, unless --own names it"
							    : "none is managed");
	} else {
		buffer_printf(out, "Hottest %sfunctions%s", kind,
			      *kind && event_has_stacks(topic->event)
				      ? ", each with the other code that it calls"
				      : "");
		buffer_string(out,
			      lacks_lines(summary, topic) ? " (built with -g, they would have lines)" : "");
	}
	screen_end_line(&writer->screen);
}

/* What no kept function is charged with gets rows if it is the greater part, and else one line. */
static struct error *write_topic(struct writer *writer, const struct topic *topic, size_t limit)
{
	const struct ranking *ranking = &topic->ranking;
	struct summary_screen *screen = &writer->screen;
	uint64_t rest = ranking->period - ranking->kept_period, in_functions = rest;

	if (!ranking->period)
		return NULL;
	vector_for_each(function, &ranking->functions.values)
		if (text_is_any(name_table_get(&writer->summary->names, function->name)->name, "[GC]",
				"[compiler]"))
			in_functions -= function->period;

	bool rest_has_rows = !ranking->kept_period || (in_functions > ranking->kept_period && limit > 2 &&
						       !has_amounts(writer, topic));
	struct rows kept = rows_of(topic, true, rest_has_rows ? limit / 2 : limit);
	struct rows others = rows_of(topic, false, rest_has_rows ? limit - kept.count : MAX_ROWS);

	write_title(writer, topic);
	TRY(write_rows(writer, topic, &kept));
	if (kept.count && percentage(rest, ranking->period) < min_row_share)
		return NULL;
	if (kept.count) {
		write_figures(writer, rest, ranking->period,
			      has_amounts(writer, topic) ? topic->event : NULL);
		buffer_printf(&screen->text,
			      "has no %sfunction in its stack:", kind_of_function(writer->summary));
	}
	for (size_t i = 0; !rest_has_rows && i < others.count; i++) {
		writer->item.size = 0;
		append_cost(&writer->item, writer, topic, others.items[i]->period);
		buffer_printf(&writer->item, " in %s", name_of(writer, others.items[i]->name));
		if (!screen_add_item(screen, i ? ", " : " ", &writer->item))
			break;
	}
	if (kept.count)
		screen_end_line(screen);
	return rest_has_rows ? write_rows(writer, topic, &others) : NULL;
}

/* Leaves out `skipped` steps after the first. A share is given where it has fallen. */
static void write_steps(struct writer *writer, const struct topic *topic, size_t skipped)
{
	const struct spending *steps = topic->path.steps.items;
	struct summary_screen *screen = &writer->screen;
	uint64_t shown = 0;

	for (size_t i = 0; i < topic->path.steps.count; i += i ? 1 : 1 + skipped) {
		writer->item.size = 0;
		if (skipped && i == 1 + skipped)
			buffer_printf(&writer->item, "> (%zu more) ", skipped);
		buffer_printf(&writer->item, "%s%s", i ? "> " : "", name_of(writer, steps[i].name));
		if (!i || i + 1 == topic->path.steps.count || steps[i].period < shown - shown / 10) {
			shown = steps[i].period;
			buffer_printf(&writer->item, " %.0f%%", percentage(shown, topic->ranking.period));
		}
		if (!screen_add_item(screen, i ? " " : "  ", &writer->item)) {
			screen_end_line(screen);
			screen_add_item(screen, "    ", &writer->item);
		}
	}
	screen_end_line(screen);
}

static void write_path(struct writer *writer, const struct topic *topic)
{
	struct summary_screen *screen = &writer->screen;
	size_t count = topic->path.steps.count,
	       most = (size_t)MAX_PATH_LINES * SCREEN_COLUMNS / strlen(" > f");

	if (!count || !event_has_stacks(topic->event))
		return;
	screen_end_line(screen);
	buffer_string(&screen->text, "Hottest path");
	screen_end_line(screen);

	size_t start = screen->text.size, lines = screen->lines;

	for (size_t skipped = count - min_u64(count, most);; skipped++) {
		write_steps(writer, topic, skipped);
		if (screen->lines <= lines + MAX_PATH_LINES)
			return;
		screen->text.size = screen->line_start = start;
		screen->lines = lines;
	}
}

static void write_commands(struct writer *writer, size_t limit)
{
	const struct summary *summary = writer->summary;
	const struct topic *work = &summary->topics[TOPIC_WORK];
	struct summary_screen *screen = &writer->screen;
	size_t count = summary->commands.values.count;

	screen_end_line(screen);
	buffer_printf(&screen->text, "Slowest commands %s, of %zu",
		      engine_critical_path(summary->engine)			     ? "on the critical path"
		      : event_counts_time(work->event) || work->event->counts_cycles ? "by CPU time"
										     : "by this event",
		      count);
	screen_end_line(screen);
	for (size_t i = 0; i < min_u64(count, limit); i++) {
		const struct command_cost *command = &summary->commands.values.items[i];

		if (i && percentage(command->period, summary->commands_period) < min_row_share)
			break;
		write_figures(writer, command->period, summary->commands_period,
			      event_counts_time(work->event) ? work->event : NULL);
		if (command->processes > 1)
			buffer_printf(&screen->text, "%u x ", command->processes);
		screen_append_command(&screen->text, command->line, SCREEN_COLUMNS - screen_column(screen));
		screen_end_line(screen);
	}
}

/* What leads has `limit` rows, and the rest half as many. A limit of 0 leaves only one row of what leads. */
static struct error *write_tables(struct writer *writer, size_t limit)
{
	const struct summary *summary = writer->summary;
	const struct topic *leading = summary->leading;
	bool commands_lead = summary_commands_lead(summary);
	size_t fewer = (limit + 1) / 2;

	if (!limit)
		return write_topic(writer, leading, 1);
	if (commands_lead)
		write_commands(writer, limit);
	TRY(write_topic(writer, leading, commands_lead ? fewer : limit));
	write_path(writer, leading);
	if (!commands_lead && summary_has_many_commands(summary))
		write_commands(writer, fewer);
	for (const struct topic *topic = summary->topics; topic < summary->topics + TOPIC_COUNT; topic++)
		TRY(topic == leading ? NULL : write_topic(writer, topic, fewer));
	return NULL;
}

struct error *summary_text_write(const struct summary *summary, const char *title,
				 struct source_files *sources, const struct invocation *invocation, int fd)
{
	CLEANUP(writer_free) struct writer writer = { summary, sources, .names = { MAX_NAME_WIDTH } };
	struct summary_screen *screen = &writer.screen;

	for (const struct topic *topic = summary->topics; topic < summary->topics + TOPIC_COUNT; topic++) {
		TRY(add_names(&writer, topic, true));
		TRY(add_names(&writer, topic, false));
	}
	TRY(short_names_finish(&writer.names));
	for (size_t limit = MAX_ROWS + 1; limit-- && (!screen->lines || screen->lines > SCREEN_LINES);) {
		screen->text.size = screen->line_start = screen->lines = 0;
		summary_heading_write(screen, summary, title);
		TRY(summary->leading ? write_tables(&writer, limit) : NULL);
		screen_end_line(screen);
		next_commands_write(screen, summary, invocation);
	}
	TRY_ALLOC(!writer.item.failed);
	return buffer_flush(&screen->text, fd);
}
