#include "view/tui/table.h"

#include "base/text.h"
#include "query/columns/code.h"
#include "view/amount.h"
#include "view/colour.h"
#include "view/short_names.h"
#include "view/tui/row_writer.h"

#define INLINED " (inlined)"

enum {
	PERCENT_WIDTH = 8,
	SAMPLES_WIDTH = 11,
	PERIOD_WIDTH = 19,
	BYTES_WIDTH = 9,
	BAR_WIDTH = 10,
	GAP = 2,
	INDENT = 2,
	MIN_NAME_WIDTH = 32,
	DEFAULT_NAME_WIDTH = 56,
	MAX_OTHER_WIDTH = 22,
	MIN_WIDTH_FOR_TOTAL = 36,
	MIN_WIDTH_FOR_BAR = 100,
	MEASURED_LINES = 200
};

struct laid_column {
	const struct column *key;
	int width;
};

struct layout {
	struct terminal *terminal;
	struct outline *outline;
	const struct report_style *style;
	bool total, self, samples, periods, bytes, bar;
	struct laid_column name; /* holds the trees too */
	struct laid_column others[MAX_COLUMNS];
	size_t other_count;
	uint32_t hidden_depth; /* levels of indentation left out, so that the cursor's name stays in sight */
	struct short_names names; /* of the lines on the screen */
};

static const char *title_of(const struct column *key)
{
	return key == SYMBOL_COLUMN ? "Function"
	       : key == DSO_COLUMN  ? "Object"
				    : key->title + strspn(key->title, " ");
}

/* Empty where the line has nothing for that column. */
static const char *cell_of(struct outline *outline, const struct outline_line *line, const struct column *key,
			   bool is_name)
{
	if (line->kind == LINE_ROW)
		return outline_cell(outline, line->row, key);
	if (line->function && is_name)
		return outline_function(outline, line->function);
	return line->function && key == DSO_COLUMN ? line->function->scope : "";
}

/* Measures the first lines and those on the screen, so that columns seldom move while scrolling. */
static int measure(const struct layout *layout, const struct column *key, bool is_name, int limit)
{
	struct outline *outline = layout->outline;
	size_t end = min_u64(outline->lines.count,
			     max_u64(MEASURED_LINES, outline->scroll.top + outline->scroll.height));
	int widest = (int)strlen(title_of(key));

	for (size_t i = 0; i < end && widest < limit; i++) {
		i = i == MEASURED_LINES ? max_u64(i, outline->scroll.top) : i;

		const struct outline_line *line = &outline->lines.items[i];
		const char *cell = cell_of(outline, line, key, is_name);
		int width = row_writer_measure(layout->terminal, cell, strlen(cell), limit);

		width += is_name ? INDENT * ((int)line->depth + 1) : 0;
		widest = width > widest ? width : widest;
	}
	return widest < limit ? widest : limit;
}

/* Columns that were cut get the room that the names leave. Returns what remains for the names. */
static int widen_others(struct layout *layout, int available)
{
	int min = layout->name.key == SYMBOL_COLUMN ? DEFAULT_NAME_WIDTH
		  : layout->outline->source.stacks  ? MIN_NAME_WIDTH
						    : 0;
	int needed = (int)max_u64(measure(layout, layout->name.key, true, available), min);

	for (size_t i = 0; i < layout->other_count && available > needed; i++) {
		struct laid_column *column = &layout->others[i];

		if (column->width < MAX_OTHER_WIDTH)
			continue;
		available += column->width;
		column->width = measure(layout, column->key, false, available - needed);
		available -= column->width;
	}
	return available;
}

static void lay_out(struct layout *layout)
{
	const struct column_list *sort = &layout->style->sort;
	const struct outline_line *cursor = outline_cursor(layout->outline);
	int columns = terminal_columns(layout->terminal);
	bool roomy = columns >= MIN_WIDTH_FOR_TOTAL;

	layout->total = layout->outline->source.stacks && (roomy || layout->style->children);
	layout->self = roomy || !layout->total;
	layout->samples = roomy && layout->style->sample_counts;
	layout->periods = roomy && layout->style->periods;
	layout->bytes = roomy && layout->outline->source.section->event->unit == UNIT_BYTES;
	layout->bar = columns >= MIN_WIDTH_FOR_BAR;
	layout->name.key = column_list_has(sort, SYMBOL_COLUMN) ? SYMBOL_COLUMN : sort->items[0];

	int available = columns - 1 - (layout->total + layout->self) * PERCENT_WIDTH -
			layout->samples * SAMPLES_WIDTH - layout->periods * PERIOD_WIDTH -
			layout->bytes * BYTES_WIDTH - layout->bar * (BAR_WIDTH + 1);

	/* The later a key, the more it says about the code, so the earlier ones are dropped first. */
	for (size_t i = sort->count; i--;) {
		struct laid_column column = { sort->items[i] };

		if (column.key == layout->name.key)
			continue;
		column.width = measure(layout, column.key, false,
				       column.key->type == COLUMN_ADDRESS ? columns : MAX_OTHER_WIDTH);
		if (available - GAP - column.width < MIN_NAME_WIDTH)
			break;
		available -= GAP + column.width;
		layout->others[layout->other_count++] = column;
	}
	if (layout->other_count)
		available = widen_others(layout, available);
	layout->name.width = available;
	if (layout->other_count && available > DEFAULT_NAME_WIDTH)
		layout->name.width =
			(int)max_u64(measure(layout, layout->name.key, true, available), DEFAULT_NAME_WIDTH);

	uint32_t deepest = max_u64(layout->name.width > 0 ? layout->name.width / 2 / INDENT : 0, 2);

	layout->hidden_depth = cursor && cursor->depth > deepest ? cursor->depth - deepest : 0;
}

static void draw_titles(const struct layout *layout, int row)
{
	struct row_writer writer = row_writer_start(layout->terminal, row, false), field;
	const char *mark = row_writer_choose(&writer, "▾", "v");
	bool by_total = layout->style->children && layout->total;

	if (layout->total)
		row_writer_printf(&writer, INK_BOLD, "  %sTotal", by_total ? mark : " ");
	if (layout->self)
		row_writer_printf(&writer, INK_BOLD, "   %sSelf", by_total ? " " : mark);
	if (layout->samples)
		row_writer_printf(&writer, INK_BOLD, "%*s", SAMPLES_WIDTH, "Samples");
	if (layout->periods)
		row_writer_printf(&writer, INK_BOLD, "%*s", PERIOD_WIDTH, "Period");
	if (layout->bytes)
		row_writer_printf(&writer, INK_BOLD, "%*s", BYTES_WIDTH, "Bytes");
	writer.column += layout->bar * (BAR_WIDTH + 1) + 1;
	field = row_writer_field(&writer, layout->name.width);
	row_writer_printf(&field, INK_BOLD, "  %s", title_of(layout->name.key));
	for (size_t i = 0; i < layout->other_count; i++) {
		writer.column += GAP;
		field = row_writer_field(&writer, layout->others[i].width);
		row_writer_text(&field, INK_BOLD, title_of(layout->others[i].key));
	}
}

static double percent_of(const struct layout *layout, struct weight weight)
{
	return percentage(weight.period, outline_whole(layout->outline));
}

static enum ink ink_of_percent(double percent)
{
	return percent >= HOT_PERCENT ? INK_HOT : percent >= WARM_PERCENT ? INK_WARM : INK_PLAIN;
}

static void draw_percent(const struct layout *layout, struct row_writer *writer, struct weight weight,
			 bool coloured)
{
	struct row_writer field = row_writer_field(writer, PERCENT_WIDTH);
	double percent = percent_of(layout, weight);

	if (weight.samples)
		row_writer_printf(&field, coloured ? ink_of_percent(percent) : INK_PLAIN, "%7.2f%%", percent);
}

static void draw_numbers(const struct layout *layout, struct row_writer *writer,
			 const struct outline_line *line)
{
	const struct weight none = { 0 };
	bool is_row = line->kind == LINE_ROW, by_total = layout->style->children && layout->total;
	struct weight total = line->kind == LINE_GROUP || line->kind == LINE_ONWARD ? none : line->weight;
	struct weight self = is_row ? line->row->self : none, counted = is_row ? self : total;
	struct weight ranked = by_total ? total : counted;
	char scratch[GROUPED_SIZE];

	if (layout->total)
		draw_percent(layout, writer, total, is_row && by_total);
	if (layout->self)
		draw_percent(layout, writer, layout->total ? self : counted, is_row);
	if (layout->samples)
		row_writer_printf(writer, INK_PLAIN, "%*s", SAMPLES_WIDTH,
				  counted.samples ? number_grouped(counted.samples, scratch) : "");
	if (layout->periods)
		row_writer_printf(writer, INK_PLAIN, "%*s", PERIOD_WIDTH,
				  counted.samples ? number_grouped(counted.period, scratch) : "");
	if (layout->bytes) {
		CLEANUP(buffer_free) struct buffer amount = { 0 };

		if (ranked.samples)
			amount_print(&amount, layout->outline->source.section->event->unit,
				     (double)ranked.period);
		row_writer_printf(writer, INK_PLAIN, "%*s", BYTES_WIDTH, buffer_text(&amount));
	}
	writer->column++;
	if (layout->bar) {
		struct row_writer field = row_writer_field(writer, BAR_WIDTH);

		row_writer_bar(&field, is_row ? INK_ACCENT : INK_FAINT, percent_of(layout, ranked) / 100);
		writer->column++;
	}
}

static const char *marker_of(const struct row_writer *writer, const struct outline_line *line)
{
	if (line->can_open)
		return line->is_open ? row_writer_choose(writer, "▾ ", "- ")
				     : row_writer_choose(writer, "▸ ", "+ ");
	if (line->kind == LINE_ONWARD)
		return line->of_callers ? row_writer_choose(writer, "← ", "< ")
					: row_writer_choose(writer, "→ ", "> ");
	return line->kind == LINE_CALL ? row_writer_choose(writer, "· ", ". ") : "  ";
}

static enum ink ink_of_function(const struct cell *function)
{
	if (!function->text)
		return INK_FAINT;
	if (function->kind == CODE_JIT || function->kind == CODE_INTERPRETED)
		return INK_JIT;
	return function->kind == CODE_KERNEL ? INK_KERNEL : INK_PLAIN;
}

static void draw_name(const struct layout *layout, struct row_writer *writer, const struct outline_line *line)
{
	bool is_function = line->function && (line->kind != LINE_ROW || layout->name.key == SYMBOL_COLUMN);
	const char *name = cell_of(layout->outline, line, layout->name.key, true);
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	writer->column += INDENT * (int)(line->depth - min_u64(line->depth, layout->hidden_depth));
	row_writer_text(writer, INK_FAINT, marker_of(writer, line));
	if (line->kind == LINE_GROUP)
		row_writer_text(writer, INK_ACCENT,
				!line->can_open	   ? "no caller was recorded"
				: line->of_callers ? "called by"
						   : "calls");
	else if (line->kind == LINE_REST)
		row_writer_text(writer, INK_FAINT, "smaller branches");
	writer->skip = layout->outline->scroll.sideways;

	const char *suffix = is_function && line->function->is_inlined ? INLINED : "", *mark = "";
	int width = writer->end - writer->column - (int)strlen(suffix);

	/* What is sought, or scrolled to, may be in the part that a short name lacks. */
	if (is_function && !writer->skip && !*layout->outline->source.filter &&
	    (int)text_width(name) > width) {
		mark = short_names_mark(&layout->names, name);
		short_name_append(&scratch, name,
				  width > (int)text_width(mark) ? width - text_width(mark) : 0);
		name = buffer_text(&scratch);
	}
	row_writer_marked(writer, is_function ? ink_of_function(line->function) : INK_PLAIN, name,
			  strlen(name), layout->outline->source.filter);
	row_writer_text(writer, INK_FAINT, mark);
	row_writer_text(writer, INK_FAINT, suffix);
}

static void draw_line(const struct layout *layout, struct row_writer *writer, const struct outline_line *line)
{
	draw_numbers(layout, writer, line);

	struct row_writer field = row_writer_field(writer, layout->name.width);

	draw_name(layout, &field, line);
	for (size_t i = 0; i < layout->other_count; i++) {
		const char *cell = cell_of(layout->outline, line, layout->others[i].key, false);

		writer->column += GAP;
		field = row_writer_field(writer, layout->others[i].width);
		row_writer_marked(&field, INK_FAINT, cell, strlen(cell), layout->outline->source.filter);
	}
}

/* Names are told apart as if each had as little room as the one that has least. */
static struct error *shorten_names(struct layout *layout, size_t line_count)
{
	struct outline *outline = layout->outline;
	size_t end = min_u64(outline->lines.count, outline->scroll.top + line_count), taken = 0;

	layout->names.width = 1;
	for (size_t i = outline->scroll.top; i < end; i++) {
		const struct outline_line *line = &outline->lines.items[i];
		size_t depth = line->depth - min_u64(line->depth, layout->hidden_depth);

		if (!line->function)
			continue;
		taken = max_u64(taken, INDENT * (depth + 1) + line->function->is_inlined * strlen(INLINED));
		TRY(short_names_add(&layout->names, cell_of(outline, line, layout->name.key, true), NULL));
	}
	if (layout->name.width > (int)taken)
		layout->names.width = layout->name.width - taken;
	return short_names_finish(&layout->names);
}

void table_draw(struct terminal *terminal, struct outline *outline, int first, int end)
{
	struct layout layout = { terminal, outline, outline->source.style };
	struct scroll *scroll = &outline->scroll;

	scroll_fit(scroll, outline->lines.count, end - first - 1);
	lay_out(&layout);

	/* Without memory, names go without their marks. */
	struct error *error = shorten_names(&layout, end - first);

	if (error)
		short_names_free(&layout.names);
	error_destroy(error);
	if (end - first > 1)
		draw_titles(&layout, first++);
	for (size_t i = scroll->top; i < outline->lines.count && first < end; i++) {
		struct row_writer writer = row_writer_start(terminal, first++, i == scroll->cursor);

		draw_line(&layout, &writer, &outline->lines.items[i]);
	}
	short_names_free(&layout.names);
}
