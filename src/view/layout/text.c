/* Each type has a few lines about its objects, the table of its members, and its findings. */
#include "view/layout/text.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/colour.h"
#include "view/memory/words.h"
#include "view/short_name.h"

enum {
	MAX_NAMED_FUNCTIONS = 3,
	FUNCTION_WIDTH = 48,
	TITLE_WIDTH = 64,
	FEW_SAMPLES = 100
};

/* Breaks `text` at its spaces. Later lines are indented as far as `label` reaches. */
static void write_paragraph(struct buffer *out, const char *label, const char *text)
{
	CLEANUP(buffer_free) struct buffer word = { 0 };
	size_t indent = strlen(LAYOUT_MARGIN) + strlen(label), column = indent;

	buffer_printf(out, LAYOUT_MARGIN "%s", label);
	for (size_t length; *text; text += length + !!text[length]) {
		length = strcspn(text, " ");
		word.size = 0;
		buffer_append(&word, text, length);
		if (column > indent && column + 1 + text_width(buffer_text(&word)) > LAYOUT_WIDTH) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			buffer_char(out, ' ');
			column++;
		}
		column += layout_append_fitted(out, buffer_text(&word), LAYOUT_WIDTH - column);
	}
	buffer_char(out, '\n');
	out->failed |= word.failed;
}

static void describe_size(struct buffer *text, const struct layout *layout)
{
	buffer_printf(text, "%" PRIu64 " byte%s", layout->type->size, plural(layout->type->size));
	if (layout->holes)
		buffer_printf(text, ", %" PRIu64 " of them in %" PRIu64 " hole%s", layout->hole_bytes,
			      layout->holes, plural(layout->holes));
	if (layout->padding)
		buffer_printf(text, "%s %" PRIu64 "%s padding", layout->holes ? " and" : ",", layout->padding,
			      layout->holes ? " in" : " of them");
	buffer_string(text, ".");
}

static void describe_objects(struct buffer *text, const struct layouts *layouts, const struct layout *layout)
{
	static const char *const places[] = {
		[AREA_GLOBAL] = "global", [AREA_THREAD_LOCAL] = "thread-local", [AREA_HEAP] = "heap",
		[AREA_STACK] = "stack",	  [AREA_FILE] = "mapped file",		[AREA_KERNEL] = "kernel",
	};
	uint32_t areas = layout->areas | (layout->areas >> AREA_ANONYMOUS & 1) << AREA_HEAP;
	const char *separator = " (";

	if (!layout->objects)
		return;
	buffer_printf(text, " Seen at %" PRIu64 " address%s", layout->objects,
		      layout->objects == 1 ? "" : "es");
	for (size_t kind = 0; kind < ARRAY_SIZE(places); kind++) {
		if (areas >> kind & 1 && places[kind]) {
			buffer_printf(text, "%s%s", separator, places[kind]);
			separator = ", ";
		}
	}
	buffer_string(text, separator[0] == ',' ? ")" : "");
	if (layout->has_one_start)
		buffer_printf(text, ", at byte %u of a cache line.", layout->start);
	else
		buffer_printf(text, ", anywhere in a cache line%s.",
			      layout->type->size > layouts->line_size ? " (drawn at byte 0)" : "");
}

static void describe_functions(struct buffer *text, const struct layout *layout)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	size_t named = min_u64(layout->functions.count, MAX_NAMED_FUNCTIONS);

	for (size_t i = 0; i < named; i++) {
		const struct layout_function *function = &layout->functions.items[i];

		buffer_string(text, i ? ", " : "");
		layout_append_fitted(
			text,
			short_name(function->frame->function ?: UNKNOWN_NAME, FUNCTION_WIDTH, 2, &scratch),
			FUNCTION_WIDTH);
		buffer_printf(text, " (%.0f%%)", percentage(function->samples, layout->counts.samples));
	}
	if (named < layout->functions.count)
		buffer_printf(text, " and %zu more", layout->functions.count - named);
	text->failed |= scratch.failed;
}

static void write_heading(struct buffer *out, const struct layouts *layouts, const struct layout *layout,
			  size_t number, bool colour)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const struct layout_counts *counts = &layout->counts;

	buffer_printf(out, "\n%s%zu. ", colour ? COLOUR_BOLD : "", number);
	layout_append_fitted(out, layout->name, TITLE_WIDTH);
	buffer_printf(out, "%s: %.1f%% of the addresses", colour ? COLOUR_PLAIN : "",
		      percentage(counts->samples, layouts->summary->count));
	buffer_char(out, '\n');
	if (counts->reads || counts->writes)
		buffer_printf(&text, "%" PRIu64 " read%s, %" PRIu64 " write%s, by ", counts->reads,
			      plural(counts->reads), counts->writes, plural(counts->writes));
	else
		buffer_printf(&text, "%" PRIu64 " sample%s, in ", counts->samples, plural(counts->samples));
	describe_functions(&text, layout);
	write_paragraph(out, "", buffer_text(&text));
	text.size = 0;
	describe_size(&text, layout);
	describe_objects(&text, layouts, layout);
	write_paragraph(out, "", buffer_text(&text));
	buffer_char(out, '\n');
	out->failed |= text.failed;
}

static bool is_shown(const struct layouts *layouts, const struct layout *layout,
		     const struct layout_style *style)
{
	return style->is_selected || layout->findings.count || layout == layouts->all.items[0] ||
	       percentage(layout->counts.samples, layouts->summary->count) >= style->percent_limit;
}

static void write_overview(struct buffer *out, const struct layouts *layouts,
			   const struct layout_style *style)
{
	static const char *const kinds[] = {
		[FINDING_WRITTEN_BESIDE_READ] = "written beside read",
		[FINDING_WRITTEN_BY_RIVALS] = "false sharing",
		[FINDING_NEIGHBOURS] = "false sharing",
		[FINDING_SCATTERED] = "hot fields apart",
		[FINDING_STRADDLING] = "straddles lines",
		[FINDING_HOLES] = "holes",
	};
	size_t number = 0;

	buffer_printf(out, "#\n#%11s%9s  %-19s  Type\n", "Share", "Size", "Finding");
	vector_for_each(each, &layouts->all) {
		const struct layout *layout = *each;

		if (!is_shown(layouts, layout, style))
			continue;
		buffer_printf(out, "%3zu.%7.1f%%%9" PRIu64 "  %-19s  ", ++number,
			      percentage(layout->counts.samples, layouts->summary->count), layout->type->size,
			      layout->findings.count ? kinds[layout->findings.items->kind] : "");
		layout_append_fitted(out, layout->name, TITLE_WIDTH);
		buffer_char(out, '\n');
	}
}

struct error *layouts_text_append(struct buffer *out, const struct layouts *layouts,
				  const struct layout_style *style)
{
	bool has_ambiguous = false, has_folded = false;
	size_t shown = 0, number = 0;

	accesses_heading(out, layouts->summary);
	if (!layouts->typed) {
		buffer_string(out, "\nNo address is known to be in a struct; `sonde mem` shows where they "
				   "are. If the code does use\n"
				   "structs, build with -g (Rust: debug = true; Go: without -ldflags=-w), or "
				   "install its debug symbols.\n");
		return NULL;
	}
	buffer_printf(out,
		      "# %" PRIu64
		      " of the addresses (%.1f%%) are known to be in a struct. Cache lines have %u bytes.\n",
		      layouts->typed, percentage(layouts->typed, layouts->summary->count),
		      layouts->line_size);
	if (layouts->typed < FEW_SAMPLES)
		buffer_string(
			out,
			"# So few say little, and give no advice. Record for longer, or raise --freq.\n");
	vector_for_each(layout, &layouts->all)
		shown += is_shown(layouts, *layout, style);
	if (shown > 1)
		write_overview(out, layouts, style);
	vector_for_each(layout, &layouts->all) {
		if (!is_shown(layouts, *layout, style))
			continue;
		write_heading(out, layouts, *layout, ++number, style->colour);
		TRY(layout_table_append(out, layouts, *layout, style, &has_ambiguous, &has_folded));
		vector_for_each(finding, &(*layout)->findings) {
			buffer_char(out, '\n');
			write_paragraph(out, "", finding->problem);
			write_paragraph(out, "Fix: ", finding->advice);
		}
	}
	buffer_string(out, has_ambiguous || has_folded || shown < layouts->all.count ? "\n" : "");
	if (has_ambiguous)
		buffer_string(out,
			      "# A share in parentheses is of bytes that several members have in common.\n");
	if (has_folded)
		buffer_printf(out, "# Members below %g%% of a long type are folded; %s shows them.\n",
			      style->percent_limit,
			      style->is_selected ? "--percent-limit 0" : "--data-type NAME");
	if (shown < layouts->all.count)
		buffer_printf(out, "# Types below %g%%: %zu more; --percent-limit 0 shows them.\n",
			      style->percent_limit, layouts->all.count - shown);
	return NULL;
}
