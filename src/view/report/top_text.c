#include "view/report/top_text.h"

#include "base/text.h"
#include "query/columns/figure.h"

struct error *top_text_write(const struct top_text *top, int fd)
{
	CLEANUP(hotspots_free) struct hotspots hotspots = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct report_style *style = top->style;
	struct query query = { style->sort, graph_style_columns(&style->graph), top->where };

	TRY(hotspots_build(&hotspots, top->profile, &query,
			   &(struct table_options){ style->children, style->children,
						    figures_need_modes(&style->listed) },
			   1));
	TRY(query.graph.count ? hotspots_need_tree(&hotspots) : NULL);
	buffer_printf(&out, "# The last %.1f s of ", top->seconds);
	short_text_append(&out, top->subject, style->full_names ? SIZE_MAX : 2 * (size_t)SHORT_NAME_WIDTH);
	buffer_string(&out, top->profile->entries.count ? "\n" : ": no samples\n\n");
	if (!top->profile->entries.count)
		return buffer_flush(&out, fd);
	return report_text_write(
		&(struct report_text){ &hotspots, &top->where->filter, style, 1, top->max_rows, true }, &out,
		fd);
}
