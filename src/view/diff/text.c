#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "view/diff/diff.h"
#include "view/export/export.h"

enum {
	AMOUNT_WIDTH = 10,
	MAX_PLAIN_ROWS = 25
};

void diff_summarise(const struct comparison *comparison, struct buffer *out)
{
	size_t slower = 0, faster = 0;

	vector_for_each(function, &comparison->functions) {
		slower += function->verdict == VERDICT_SLOWER;
		faster += function->verdict == VERDICT_FASTER;
	}
	if (slower || faster)
		buffer_printf(out, "Slower: %zu, faster: %zu, of %zu functions.", slower, faster,
			      comparison->functions.count);
	else
		buffer_printf(out, "None of %zu functions stands out from the noise and the thresholds.",
			      comparison->functions.count);
}

static void print_amount(struct buffer *out, const struct event *event, const char *sign, double amount)
{
	CLEANUP(buffer_free) struct buffer cell = { 0 };

	buffer_string(&cell, sign);
	amount_print(&cell, event, amount);
	buffer_char(out, ' ');
	text_append_padded(out, buffer_text(&cell), AMOUNT_WIDTH);
	out->failed |= cell.failed;
}

static void print_side(struct buffer *out, const struct diff_view *view, int side)
{
	const struct comparison *comparison = view->comparison;
	uint32_t runs = comparison->options.runs[side];

	buffer_string(out, side ? "# After:  " : "# Before: ");
	text_append(out, diff_first_path(view, side));
	if (runs > 1)
		buffer_printf(out, " and %u more", runs - 1);
	buffer_printf(out, ", %" PRIu64 " samples of ", comparison->all.self[side].samples);
	text_append(out, diff_event(view, side)->name);
	buffer_string(out, ", ");
	amount_print(out, diff_event(view, side), side ? comparison->all.after : comparison->all.before);
	buffer_string(out, runs > 1 ? " a run\n" : "\n");
}

static void print_heading(struct buffer *out, const struct diff_view *view)
{
	const struct comparison *comparison = view->comparison;
	const struct compared *all = &comparison->all;

	print_side(out, view, 0);
	print_side(out, view, 1);
	buffer_printf(out, "# Total:  %+.1f%%", 100 * all->change / all->before);
	if (all->verdict == VERDICT_UNKNOWN)
		buffer_string(out,
			      ", which one run of each cannot tell from the machine's speed; see --runs\n");
	else
		buffer_printf(out, " ±%.1f%%, %s\n", 100 * all->noise / all->before,
			      verdict_name(all->verdict));
	if (comparison->has_drift)
		buffer_printf(
			out, "# Drift:  %+.1f%% in the typical function, which is taken out of each change\n",
			100 * (comparison->drift - 1));
	else if (comparison_has_drift(&comparison->options))
		buffer_string(out, "# Drift:  unknown, since too few functions can show it\n");
	buffer_string(out, "# ");
	diff_summarise(comparison, out);
	buffer_printf(out, "\n#\n# %*s %*s %*s %9s %8s  %-7s  %s\n", AMOUNT_WIDTH - 1, "Before", AMOUNT_WIDTH,
		      "After", AMOUNT_WIDTH, "Change", "Percent", "Noise", "Verdict",
		      comparison->options.children ? "Function, with all that it calls" : "Function");
}

static void print_row(struct buffer *out, const struct diff_view *view, const struct compared *function)
{
	const struct event *event = diff_event(view, 1);
	char percent[32] = "new", noise[32] = "";

	if (function->before > 0) {
		snprintf(percent, sizeof(percent), function->after > 0 ? "%+.1f%%" : "gone",
			 100 * function->change / function->before);
		snprintf(noise, sizeof(noise),
			 function->noise < 9.99 * function->before ? "±%.1f%%" : ">999%%",
			 100 * function->noise / function->before);
	}
	if (view->colour)
		buffer_string(out, function->verdict == VERDICT_SLOWER	 ? "\033[31m"
				   : function->verdict == VERDICT_FASTER ? "\033[32m"
									 : "\033[2m");
	print_amount(out, event, "", function->before);
	print_amount(out, event, "", function->after);
	print_amount(out, event, function->change < 0 ? "-" : "+", fabs(function->change));
	text_append_padded(out, percent, 10);
	text_append_padded(out, noise, 9);
	buffer_printf(out, "  %-7s  %s", verdict_name(function->verdict),
		      function->kind == CODE_KERNEL ? "[k] " : "[.] ");
	text_append(out, function->name);
	buffer_string(out, view->colour ? "\033[m\n" : "\n");
}

struct error *diff_text_write(const struct diff_view *view, struct stream *stream)
{
	struct buffer *out = &stream->buffer;
	size_t plain = 0;

	print_heading(out, view);
	vector_for_each(function, &view->comparison->functions)
		if (verdict_is_flagged(function->verdict) || plain++ < MAX_PLAIN_ROWS)
			print_row(out, view, function);
	if (plain > MAX_PLAIN_ROWS)
		buffer_printf(out, "# %zu more are not flagged; --format json lists them all\n",
			      plain - MAX_PLAIN_ROWS);
	return NULL;
}
