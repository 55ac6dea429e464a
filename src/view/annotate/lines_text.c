#include "view/annotate/lines_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/annotate/figures.h"
#include "view/colour.h"

enum {
	NUMBER_WIDTH = 6,
	TAB_WIDTH = 4
};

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
	bool is_hot = percent >= HOT_PERCENT, is_warm = percent >= WARM_PERCENT;

	buffer_string(out, !style->colour || !is_warm ? "" : is_hot ? COLOUR_RED : COLOUR_GREEN);
	buffer_string(out, is_hot ? "*" : is_warm ? "+" : " ");
	annotate_figures_append(out, style, line->total, whole);
	buffer_char(out, ' ');
	annotate_figures_append(out, style, line->weight, whole);
	buffer_string(out, " : ");
	return style->colour && is_warm;
}

static void print_heading(struct buffer *out, const struct sampled_function *function,
			  const struct annotate_style *style)
{
	buffer_string(out, style->colour ? COLOUR_BOLD : "");
	text_append(out, short_names_get(&style->headings, function->frame->function));
	buffer_string(out, style->colour ? COLOUR_PLAIN "\n  " : "\n  ");
	buffer_string(out, !function->was_compiled     ? "interpreted "
			   : function->was_interpreted ? "interpreted and compiled "
						       : "compiled ");
	text_append(out, function->frame->language
				 ?: "code, with its inlined copies and the libraries that it calls");
	buffer_printf(out, "\n  %" PRIu64 " sample%s of its own, %.2f%% of ", function->weight.samples,
		      plural(function->weight.samples), function->share);
	text_append(out, function->event->name);
	buffer_printf(out, "; %" PRIu64 " with its callees, %.2f%%\n\n", function->total.samples,
		      function->total_share);
	annotate_titles_append(out, style, "Total");
	annotate_titles_append(out, style, "Self");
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
		buffer_string(out, is_painted ? COLOUR_PLAIN "\n" : "\n");
		last = line;
	}
}
