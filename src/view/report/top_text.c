#include "view/report/top_text.h"

#include "base/text.h"

struct error *top_text_write(const struct top_text *top, int fd)
{
	CLEANUP(hotspots_free) struct hotspots hotspots = { 0 };
	CLEANUP(task_names_free) struct task_names names = { 0 };
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct report_style *style = top->style;
	struct hotspots_options options = { .tree = { .sort = style->sort,
						      .graph_aspects = style->graph.key },
					    .callers = style->children,
					    .by_total = style->children };

	TRY(hotspots_build(&hotspots, top->engine, top->profile, &options));
	TRY(task_names_build(&names, top->engine, top->profile));
	vector_for_each(section, &hotspots.sections)
		section->row_count = min_u64(section->row_count, top->max_rows);
	buffer_printf(&out, "# The last %.1f s of ", top->seconds);
	text_append(&out, top->subject);
	buffer_string(&out, top->profile->entries.count ? "\n" : ": no samples\n\n");
	if (!top->profile->entries.count)
		return buffer_flush(&out, fd);
	return report_text_write(&(struct report_text){ &hotspots, &names, top->engine->filter, style, 1 },
				 &out, fd);
}
