#include "view/export/svg_layout.h"

#define MIN_BOX_WIDTH 0.1
/* At this depth, a node ranks with one of half its width at the top. */
#define HALF_RANK_DEPTH 64.0

struct builder {
	struct svg_layout *layout;
	const struct svg_style *style;
	double width, scale;
	uint32_t open; /* the box that the walk is in */
};

static void merge(struct svg_merged *merged, const struct svg_box *box)
{
	merged->count++;
	for (int side = 0; side < 2; side++)
		weight_add(&merged->total[side], box->node.total[side]);
	merged->width += box->width;
	merged->trend += box->trend;
}

static struct error *open_box(void *context, const struct flame_node *node)
{
	struct builder *builder = context;
	const struct svg_style *style = builder->style;
	struct svg_layout *layout = builder->layout;

	if (!node->depth) {
		double size = style->size(style->context, node);

		builder->scale = size > 0 ? builder->width / size : 0;
		layout->event_count++;
	}
	TRY_ALLOC(vector_push(&layout->boxes, (struct svg_box){ .parent = builder->open }));
	builder->open = layout->boxes.count - 1;
	layout->node_count++;
	return style->visitor.enter ? style->visitor.enter(style->visitor.context, node) : NULL;
}

static void close_box(void *context, const struct flame_node *node)
{
	struct builder *builder = context;
	const struct svg_style *style = builder->style;
	struct svg_box *boxes = builder->layout->boxes.items, *box = &boxes[builder->open];

	if (style->visitor.leave)
		style->visitor.leave(style->visitor.context, node);
	box->node = *node;
	box->width = node->depth ? style->size(style->context, node) * builder->scale : builder->width;
	box->trend = style->trend ? style->trend(style->context, node) : 0;
	if (box->width >= MIN_BOX_WIDTH) {
		box->colour = style->colour(style->context, node);
	} else {
		merge(&boxes[box->parent].unseen, box);
		builder->layout->boxes.count = builder->open;
	}
	builder->open = box->parent;
}

static double merit_of(const struct svg_box *box)
{
	return box->width / (HALF_RANK_DEPTH + box->node.depth);
}

static int compare_merits(const void *left, const void *right, void *context)
{
	const struct svg_box *boxes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = COMPARE(merit_of(&boxes[b]), merit_of(&boxes[a]));

	return order ? order : COMPARE(a, b);
}

struct error *svg_layout_build(struct svg_layout *layout, const struct flame *flame,
			       const struct svg_style *style, double width)
{
	struct builder builder = { layout, style, width, .open = NO_ID };
	CLEANUP(vector_cleanup) u32_vector order = { 0 };

	TRY(flame_walk(flame, &(struct flame_visitor){ &builder, open_box, close_box }));
	while (order.count < layout->boxes.count) {
		uint32_t number = order.count;

		TRY_ALLOC(vector_push(&order, number));
	}
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), compare_merits, layout->boxes.items);
	vector_for_each(number, &order)
		layout->boxes.items[*number].rank = number - order.items;
	return NULL;
}

void svg_layout_place(struct svg_layout *layout, uint32_t count, double left)
{
	layout->placed = count;
	layout->rows = 0;
	vector_for_each(box, &layout->boxes) {
		struct svg_box *parent = box->parent == NO_ID ? NULL : &layout->boxes.items[box->parent];

		if (parent && parent->rank >= count)
			continue;
		if (!parent) {
			box->row = layout->rows ? layout->rows + 1 : 0;
			box->x = left;
		} else if (box->rank < count) {
			box->row = parent->row + 1;
			box->x = parent->merged_x;
			parent->merged_x += box->width;
		} else {
			merge(&parent->merged, box);
			layout->rows = max_u64(layout->rows, parent->row + 2);
			continue;
		}
		box->merged = box->unseen;
		box->merged_x = box->x;
		layout->rows = max_u64(layout->rows, box->row + (box->unseen.count ? 2 : 1));
	}
}

void svg_layout_free(struct svg_layout *layout)
{
	vector_free(&layout->boxes);
}
