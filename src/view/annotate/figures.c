#include "view/annotate/figures.h"

#include <inttypes.h>

enum {
	PERCENT_WIDTH = 7,
	SAMPLES_WIDTH = 8,
	PERIOD_WIDTH = 14
};

void annotate_figures_append(struct buffer *out, const struct annotate_style *style, struct weight weight,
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

void annotate_titles_append(struct buffer *out, const struct annotate_style *style, const char *title)
{
	buffer_printf(out, " %*s", PERCENT_WIDTH, title);
	if (style->sample_counts)
		buffer_printf(out, "%*s", SAMPLES_WIDTH, "Samples");
	if (style->periods)
		buffer_printf(out, "%*s", PERIOD_WIDTH, "Period");
}
