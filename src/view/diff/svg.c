/* Only what the table flags has colour, so that two runs of one build give a grey picture. */
#include <math.h>

#include "view/amount.h"
#include "view/diff/diff.h"
#include "view/export/svg.h"

enum {
	RED = 0xf0685c,
	BLUE = 0x5d9cec,
	GREY = 0xe3e6ea
};

/* The flagged change at a node: in its own function, and in all that it calls. */
struct mark {
	double own, all;
	double inlined; /* the change in the functions that are inlined in it */
};

struct picture {
	const struct diff_view *view;
	struct flame flame;
	VECTOR(struct mark) marks; /* by depth, for the nodes that the walk is in */
	MAP(enum verdict) verdicts; /* by the flame's name and the kind of code */
};

static void picture_free(struct picture *picture)
{
	flame_free(&picture->flame);
	vector_free(&picture->marks);
	map_free(&picture->verdicts);
}

/* That of wall-time is of the running time alone, which a box does not keep apart. */
static double drift_of(const struct picture *picture)
{
	return picture->view->comparison->options.wall_runs ? 1 : picture->view->comparison->drift;
}

static double cost_of(const struct picture *picture, const struct weight *weights, int side)
{
	const struct comparison *comparison = picture->view->comparison;

	return (double)weights[side].period / comparison->options.runs[side] / (side ? drift_of(picture) : 1);
}

static double change_of(const struct picture *picture, const struct weight *weights)
{
	return cost_of(picture, weights, 1) - cost_of(picture, weights, 0);
}

/* By both sides, so that what has gone and what is new can both be seen. */
static double size_of(const void *picture, const struct flame_node *node)
{
	return cost_of(picture, node->total, 0) + cost_of(picture, node->total, 1);
}

static struct error *index_verdicts(struct picture *picture)
{
	vector_for_each(function, &picture->view->comparison->functions) {
		if (!verdict_is_flagged(function->verdict))
			continue;

		const uintptr_t key[] = { (uintptr_t)interner_text(&picture->flame.names, function->name,
								   strlen(function->name)),
					  function->kind };
		enum verdict *verdict = map_put(&picture->verdicts, &key);

		TRY_ALLOC(key[0] && verdict);
		*verdict = function->verdict;
	}
	return NULL;
}

static struct error *clear_mark(void *context, const struct flame_node *node)
{
	struct picture *picture = context;

	TRY_ALLOC(vector_reserve(&picture->marks, node->depth + 1));
	picture->marks.items[node->depth] = (struct mark){ 0 };
	return NULL;
}

/* An inlined function's samples are charged to the function that it is in, so its box has no colour of its
 * own. */
static void mark_node(void *context, const struct flame_node *node)
{
	struct picture *picture = context;
	bool children = picture->view->comparison->options.children;
	const uintptr_t key[] = { (uintptr_t)node->name, node->kind };
	const enum verdict *verdict = map_get(&picture->verdicts, &key);
	struct mark *mark = &picture->marks.items[node->depth];
	double change =
		children ? change_of(picture, node->total) : change_of(picture, node->self) + mark->inlined;

	if (node->role == FLAME_INLINED && !children)
		mark[-1].inlined += change;
	else if (node->role != FLAME_GROUP && verdict && (change > 0) == (*verdict == VERDICT_SLOWER))
		mark->own = change;
	mark->all += children ? 0 : mark->own;
	if (node->depth)
		mark[-1].all += mark->all;
}

static double trend_of(const void *context, const struct flame_node *node)
{
	const struct picture *picture = context;
	struct mark mark = picture->marks.items[node->depth];

	return picture->view->comparison->options.children ? mark.own : mark.all;
}

/* Full colour is a change by half. */
static uint32_t tint(const struct picture *picture, const struct flame_node *node, double change, bool is_own)
{
	double strength = fmin(1, 4 * fabs(change) / size_of(picture, node));

	if (change == 0)
		return GREY;
	return svg_blend(0xffffff, change > 0 ? RED : BLUE,
			 is_own ? 0.6 + 0.4 * strength : 0.18 + 0.12 * strength);
}

static uint32_t colour_of(const void *context, const struct flame_node *node)
{
	const struct picture *picture = context;
	struct mark mark = picture->marks.items[node->depth];

	return tint(picture, node, mark.own != 0 ? mark.own : mark.all, mark.own != 0);
}

static uint32_t trend_colour(const void *picture, const struct flame_node *merged, double trend)
{
	return tint(picture, merged, trend, false);
}

static void describe(const void *context, const struct flame_node *node, struct buffer *out)
{
	const struct picture *picture = context;
	double before = cost_of(picture, node->total, 0);

	amount_print(out, diff_event(picture->view, 0)->unit, before);
	buffer_string(out, " → ");
	amount_print(out, diff_event(picture->view, 1)->unit,
		     cost_of(picture, node->total, 1) * drift_of(picture));
	if (before > 0)
		buffer_printf(out, ", %+.1f%%%s", 100 * change_of(picture, node->total) / before,
			      drift_of(picture) == 1 ? "" : " without the drift");
}

struct error *diff_svg_write(const struct diff_view *view, struct stream *stream)
{
	const struct svg_key legend[] = { { diff_verdict_word(view->comparison, VERDICT_SLOWER), RED },
					  { diff_verdict_word(view->comparison, VERDICT_FASTER), BLUE },
					  { "not flagged", GREY },
					  { 0 } };
	const struct comparison_options *options = &view->comparison->options;
	CLEANUP(picture_free) struct picture picture = { view };
	CLEANUP(buffer_free) struct buffer title = { 0 };
	CLEANUP(buffer_free) struct buffer subtitle = { 0 };

	TRY(flame_build(&picture.flame, view->admitted,
			&(struct flame_options){ .second_side = options->runs[0],
						 { options->events[0], options->events[1] } }));
	TRY(index_verdicts(&picture));
	diff_title(view, &title);
	diff_summarize(view->comparison, &subtitle);
	buffer_string(&subtitle, " A width is the mean of before and after. Pale boxes call what changed.");

	struct svg_style style = { buffer_text(&title),
				   buffer_text(&subtitle),
				   legend,
				   &picture,
				   size_of,
				   colour_of,
				   describe,
				   { &picture, clear_mark, mark_node },
				   trend_of,
				   trend_colour };

	TRY_ALLOC(!title.failed && !subtitle.failed);
	return svg_draw(&picture.flame, &style, view->max_size, stream);
}
