/* A row for each member, and a rule where a cache line starts. A long type folds its cold members. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "view/colour.h"
#include "view/layout/text.h"

enum {
	MAX_UNFOLDED_ROWS = 40,
	MIN_FOLDED_ROWS = 3,
	SHARE_WIDTH = 8,
	NUMBER_WIDTH = 8,
	MAX_NAME_WIDTH = 44
};

struct table {
	struct buffer *out;
	const struct layouts *layouts;
	const struct layout *layout;
	const struct layout_style *style;
	bool *is_named; /* by row: a finding names it, or a member of it */
	int number_width;
	size_t name_width, figures_width;
	uint64_t line; /* of the last rule, plus 1 */
};

/* "Vec<core::option::Option<u8>>" becomes "Vec<Option<u8>>". */
static const char *without_scopes(const char *name, struct buffer *scratch)
{
	size_t word = 0;

	for (; *name; name++) {
		if (text_starts_with(name, "::") && word < scratch->size) {
			scratch->size = word;
			name++;
			continue;
		}
		buffer_char(scratch, *name);
		word = isalnum((uint8_t)*name) || *name == '_' ? word : scratch->size;
	}
	return buffer_text(scratch);
}

size_t layout_append_fitted(struct buffer *out, const char *text, size_t width)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	size_t used = 0;

	if (text_width(text) > width)
		text = without_scopes(text, &scratch);
	out->failed |= scratch.failed;
	if (text_width(text) <= width)
		return text_append(out, text);
	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		size_t before = out->size;

		size = utf8_character_size(text, left) ?: 1;

		size_t more = text_append_sized(out, text, size);

		if (used + more + strlen("...") > width) {
			out->size = before;
			break;
		}
		used += more;
	}
	buffer_string(out, "...");
	return used + strlen("...");
}

static const char *label_of(const struct layout_row *row)
{
	static const char *const labels[] = {
		[ROW_FIELD] = "(anonymous)",	   [ROW_BASE] = "(base)",
		[ROW_VTABLE] = "(vtable pointer)", [ROW_TAG] = "(tag)",
		[ROW_VARIANT] = "(variant)",	   [ROW_HOLE] = "(hole)",
		[ROW_PADDING] = "(padding)",	   [ROW_VIRTUAL_BASES] = "(virtual bases)",
	};

	return row->name && row->kind != ROW_VTABLE ? row->name : labels[row->kind];
}

static void write_share(struct buffer *out, uint64_t part, uint64_t whole, bool is_ambiguous)
{
	double share = percentage(part, whole);
	char text[16] = "";

	if (part)
		snprintf(text, sizeof(text), is_ambiguous ? "(%s%.*f%%)" : "%s%.*f%% ",
			 share < 0.05 ? "<" : "", share < 99.95, share < 0.05 ? 0.1 : share);
	text_append_padded(out, text, SHARE_WIDTH);
}

static bool knows_kinds(const struct layout *layout)
{
	return layout->counts.reads || layout->counts.writes;
}

static void write_figures(const struct table *table, const struct layout_row *row)
{
	const struct layout_counts *own = &row->counts, *all = &table->layout->counts;
	struct buffer *out = table->out;
	char offset[32], size[32];

	buffer_string(out, LAYOUT_MARGIN);
	if (knows_kinds(table->layout)) {
		write_share(out, own->reads, all->reads, row->is_ambiguous);
		write_share(out, own->writes, all->writes, row->is_ambiguous);
	} else {
		write_share(out, own->samples, all->samples, row->is_ambiguous);
	}
	if (own->latency.samples)
		buffer_printf(out, "%*.0f", NUMBER_WIDTH,
			      (double)own->latency.total / (double)own->latency.samples);
	else if (all->latency.samples)
		buffer_repeat(out, ' ', NUMBER_WIDTH);
	if (row->is_bit_field) {
		snprintf(offset, sizeof(offset), "%" PRIu64 ":%u", layout_row_start(row),
			 (unsigned)(row->bit_offset % 8));
		snprintf(size, sizeof(size), "%" PRIu64 " bit%s", row->bit_size, plural(row->bit_size));
	} else {
		snprintf(offset, sizeof(offset), "%" PRIu64, layout_row_start(row));
		snprintf(size, sizeof(size), "%" PRIu64 "%s", layout_row_size(row),
			 row->is_flexible ? "+" : "");
	}
	buffer_printf(out, "%*s%*s  ", table->number_width, offset, table->number_width, size);
	buffer_repeat(out, ' ', 2 * (ptrdiff_t)row->depth);
}

/* The alternatives of a union go back to its start, so only what lies further on gets a rule. */
static void write_rule(struct table *table, const struct layout_row *row)
{
	const struct layout *layout = table->layout;
	uint64_t line = layout_line_of(table->layouts, layout, layout_row_start(row));
	size_t before = table->out->size;

	if (line < table->line || row->is_ambiguous ||
	    !layout_line_of(table->layouts, layout, layout->type->size - !!layout->type->size))
		return;
	table->line = line + 1;
	buffer_printf(table->out, LAYOUT_MARGIN "-- line %" PRIu64 " ", line);
	buffer_repeat(table->out, '-',
		      (ptrdiff_t)(table->figures_width + table->name_width + strlen("  Type") + before -
				  table->out->size));
	buffer_char(table->out, '\n');
}

static void write_row(struct table *table, const struct layout_row *row)
{
	struct buffer *out = table->out;
	bool is_marked = table->style->colour && table->is_named[row - table->layout->rows.items];
	bool is_faint = table->style->colour && !row->counts.samples;
	size_t room = table->name_width - 2 * (size_t)row->depth;

	write_rule(table, row);
	buffer_string(out, is_marked ? COLOUR_BOLD : is_faint ? COLOUR_FAINT : "");
	write_figures(table, row);

	size_t used = layout_append_fitted(out, label_of(row), room);

	if (row->type && row->kind != ROW_VARIANT) {
		buffer_repeat(out, ' ', (ptrdiff_t)(room - used + 2));
		layout_append_fitted(out, row->type->name,
				     LAYOUT_WIDTH - table->figures_width - table->name_width - 2);
	}
	buffer_string(out, is_marked || is_faint ? COLOUR_PLAIN "\n" : "\n");
}

static bool is_cold(const struct table *table, uint32_t index)
{
	const struct layout *layout = table->layout;
	const struct layout_counts *own = &layout->rows.items[index].counts;
	double limit = table->style->percent_limit;

	return layout->rows.count > MAX_UNFOLDED_ROWS && !table->is_named[index] &&
	       percentage(own->samples, layout->counts.samples) < limit;
}

/* Where the cold rows that are the siblings from `first` on end; `first` if they are too few to fold. */
static uint32_t end_of_fold(const struct table *table, uint32_t first)
{
	const struct layout_row *rows = table->layout->rows.items;
	uint32_t end = first;

	while (end < table->layout->rows.count && rows[end].depth == rows[first].depth && is_cold(table, end))
		end = rows[end].end;
	return end - first >= MIN_FOLDED_ROWS ? end : first;
}

static void write_fold(struct table *table, uint32_t first, uint32_t end)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };
	const struct layout_row *rows = table->layout->rows.items, *named = NULL, *last = NULL;
	struct layout_row sum = { .bit_offset = 8 * layout_row_start(&rows[first]),
				  .depth = rows[first].depth,
				  .is_ambiguous = true };
	uint64_t count = 0, holes = 0;

	for (const struct layout_row *row = rows + first; row < rows + end; row = rows + row->end) {
		sum.bit_size = max_u64(sum.bit_size, row->bit_offset + row->bit_size - sum.bit_offset);
		if (layout_row_is_gap(row)) {
			holes += row->bit_size / 8;
			continue;
		}
		sum.is_ambiguous &= row->is_ambiguous;
		named = count++ ? named : row;
		last = row;
	}
	sum.counts = layout_row_counts(table->layout, &sum, NO_ID);
	write_rule(table, &sum);
	buffer_string(table->out, table->style->colour ? COLOUR_FAINT : "");
	write_figures(table, &sum);
	if (count == 1)
		buffer_printf(&words, "... %s", label_of(named));
	else if (count)
		buffer_printf(&words, "... %" PRIu64 " members, %s to %s", count, label_of(named),
			      label_of(last));
	if (holes)
		buffer_printf(&words, ", and %" PRIu64 " unused byte%s", holes, plural(holes));
	layout_append_fitted(table->out, buffer_text(&words),
			     LAYOUT_WIDTH - table->figures_width - 2 * (size_t)sum.depth);
	buffer_string(table->out, table->style->colour ? COLOUR_PLAIN "\n" : "\n");
	table->out->failed |= words.failed;
}

static void mark_named(struct table *table, const struct row_list *list)
{
	for (uint32_t i = 0; i < list->count; i++)
		for (uint32_t row = 0; row <= list->items[i]; row++)
			table->is_named[row] |= table->layout->rows.items[row].end > list->items[i];
}

static void write_titles(struct table *table)
{
	const struct layout *layout = table->layout;
	struct buffer *out = table->out;
	size_t before = out->size;

	table->number_width = NUMBER_WIDTH + (layout->type->size >= 100000 ? 4 : 0);
	table->name_width = strlen("Member");
	for (uint32_t i = 0, end; i < layout->rows.count; i = max_u64(end, i + 1)) {
		const struct layout_row *row = &layout->rows.items[i];

		end = end_of_fold(table, i);
		if (end == i)
			table->name_width = max_u64(table->name_width,
						    2 * (size_t)row->depth + text_width(label_of(row)));
	}
	table->name_width = min_u64(table->name_width, MAX_NAME_WIDTH);
	buffer_string(out, knows_kinds(layout) ? LAYOUT_MARGIN "  Reads  Writes " : LAYOUT_MARGIN "  Share ");
	buffer_printf(out, "%s%*s%*s  ", layout->counts.latency.samples ? "  Cycles" : "",
		      table->number_width, "Offset", table->number_width, "Size");
	table->figures_width = out->size - before;
	buffer_printf(out, "%-*s  Type\n", (int)table->name_width, "Member");
}

struct error *layout_table_append(struct buffer *out, const struct layouts *layouts,
				  const struct layout *layout, const struct layout_style *style,
				  bool *has_ambiguous, bool *has_folded)
{
	CLEANUP(free_pointer) bool *is_named = calloc(layout->rows.count + 1, sizeof(bool));
	struct table table = { out, layouts, layout, style, is_named };

	TRY_ALLOC(is_named);
	vector_for_each(finding, &layout->findings) {
		mark_named(&table, &finding->fields);
		mark_named(&table, &finding->others);
	}
	write_titles(&table);
	for (uint32_t i = 0, end; i < layout->rows.count; i = max_u64(end, i + 1)) {
		const struct layout_row *row = &layout->rows.items[i];

		end = end_of_fold(&table, i);
		if (end > i)
			write_fold(&table, i, end);
		else
			write_row(&table, row);
		*has_folded |= end > i;
		*has_ambiguous |= end == i && row->is_ambiguous && row->counts.samples;
	}
	return NULL;
}
