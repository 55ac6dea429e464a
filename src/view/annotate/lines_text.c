#include "view/annotate/lines_text.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	PERCENT_WIDTH = 7,
	SAMPLES_WIDTH = 8,
	PERIOD_WIDTH = 14,
	NUMBER_WIDTH = 6,
	TAB_WIDTH = 4
};

static void print_figures(struct buffer *out, const struct annotate_style *style, struct weight weight,
			  struct weight whole)
{
	if (!weight.samples) {
		buffer_repeat(out, ' ',
			      PERCENT_WIDTH + style->sample_counts * SAMPLES_WIDTH +
				      style->periods * PERIOD_WIDTH);
		return;
	}
	buffer_printf(out, "%*.2f", PERCENT_WIDTH, weight_percent(weight, whole));
	if (style->sample_counts)
		buffer_printf(out, " %*" PRIu64, SAMPLES_WIDTH - 1, weight.samples);
	if (style->periods)
		buffer_printf(out, " %*" PRIu64, PERIOD_WIDTH - 1, weight.period);
}

static void print_title(struct buffer *out, const struct annotate_style *style, const char *title)
{
	buffer_printf(out, " %*s", PERCENT_WIDTH, title);
	if (style->sample_counts)
		buffer_printf(out, "%*s", SAMPLES_WIDTH, "Samples");
	if (style->periods)
		buffer_printf(out, "%*s", PERIOD_WIDTH, "Period");
}

/* The lines are in order, so their indentation stays. */
static void print_source(struct buffer *out, struct source_text text)
{
	for (size_t at = 0, size, shown = 0; at < text.size; at += size) {
		size = max_u64(1, utf8_character_size(text.bytes + at, text.size - at));
		if (shown++ == ANNOTATE_MAX_SOURCE_LENGTH) {
			buffer_string(out, "...");
			break;
		}
		if (text.bytes[at] == '\t')
			buffer_repeat(out, ' ', TAB_WIDTH);
		else
			text_append_sized(out, text.bytes + at, size);
	}
}

/* Starts a row, and returns whether it is painted. */
static bool print_margin(struct buffer *out, const struct annotate_style *style,
			 const struct annotation_line *line, struct weight whole)
{
	double percent = weight_percent(line->total, whole);
	bool is_hot = percent >= ANNOTATE_HOT, is_warm = percent >= ANNOTATE_WARM;

	buffer_string(out, !style->colour || !is_warm ? "" : is_hot ? "\033[31m" : "\033[32m");
	buffer_string(out, is_hot ? "*" : is_warm ? "+" : " ");
	print_figures(out, style, line->total, whole);
	buffer_char(out, ' ');
	print_figures(out, style, line->weight, whole);
	buffer_string(out, " : ");
	return style->colour && is_warm;
}

static void print_heading(struct buffer *out, const struct sampled_function *function,
			  const struct annotate_style *style)
{
	buffer_string(out, style->colour ? "\033[1m" : "");
	text_append(out, short_names_get(&style->headings, function->frame->function));
	buffer_string(out, style->colour ? "\033[m\n  " : "\n  ");
	buffer_string(out, !function->was_compiled     ? "interpreted "
			   : function->was_interpreted ? "interpreted and compiled "
						       : "compiled ");
	text_append(out, function->frame->language
				 ?: "code, with its inlined copies and the libraries that it calls");
	buffer_printf(out, "\n  %" PRIu64 " sample%s of its own, %.2f%% of ", function->weight.samples,
		      function->weight.samples == 1 ? "" : "s", function->share);
	text_append(out, function->event->name);
	buffer_printf(out, "; %" PRIu64 " with its callees, %.2f%%\n\n", function->total.samples,
		      function->total_share);
	print_title(out, style, "Total");
	print_title(out, style, "Self");
	buffer_string(out, " | Source lines\n");
}

void annotate_lines_append(struct buffer *out, const struct annotation *annotation,
			   const struct annotate_style *style)
{
	const struct annotation_line none = { 0 }, *last = NULL;
	struct weight whole = annotation->function->total;

	print_heading(out, annotation->function, style);
	vector_for_each(each, &annotation->listed) {
		const struct annotation_line *line = *each;

		if (!last || text_compare(last->file, line->file)) {
			print_margin(out, style, &none, whole);
			text_append(out, !line->file	     ? "(no source file)"
					 : style->full_paths ? line->file
							     : path_last_part(line->file));
			buffer_char(out, '\n');
		} else if (last->number + 1 < line->number && line->text.bytes) {
			print_margin(out, style, &none, whole);
			buffer_printf(out, "%*s\n", NUMBER_WIDTH, "...");
		}

		bool is_painted = print_margin(out, style, line, whole);

		if (line->number)
			buffer_printf(out, "%*u:%s", NUMBER_WIDTH, line->number, line->text.size ? "  " : "");
		else
			buffer_printf(out, "%*s:", NUMBER_WIDTH, "?");
		print_source(out, line->text);
		buffer_string(out, is_painted ? "\033[m\n" : "\n");
		last = line;
	}
}
