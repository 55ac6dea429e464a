/* Call graphs as text, in the four forms of perf's -g. */
#pragma once

#include "analysis/hotspots/call_graph.h"
#include "view/table/text.h"

enum graph_form {
	GRAPH_NONE,
	GRAPH_TREE,
	GRAPH_FRACTAL,
	GRAPH_FLAT,
	GRAPH_FOLDED
};
enum graph_value {
	GRAPH_PERCENT,
	GRAPH_PERIOD,
	GRAPH_COUNT
};

enum graph_key {
	GRAPH_BY_FUNCTION,
	GRAPH_BY_LINE,
	GRAPH_BY_ADDRESS
};

struct graph_style {
	enum graph_form form;
	enum graph_value value;
	enum graph_key key;
	bool from_callers;
	double threshold; /* in percent */
	uint64_t max_entries; /* for each row, or 0 */
	bool skip_first; /* the row's first column names the function already */
	bool full_paths;
	bool colour;
};

/* Changes the style by perf's words, such as "graph,0.5,caller,function,percent". */
MUST_USE struct error *graph_style_parse(struct graph_style *style, const char *words);

/* What tells its nodes apart, for struct query. */
struct column_list graph_style_columns(const struct graph_style *style);

/* `all` is the period that percentages are of. */
MUST_USE struct error *graph_text_print(struct buffer *out, const struct call_graph *graph,
					const struct graph_style *style, const struct short_names *names,
					uint64_t all);
