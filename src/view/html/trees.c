#include "view/html/trees.h"

#include "base/search.h"
#include "engine/frame_views.h"

static struct error *add_tree(struct page_trees *trees, const struct export_input *input,
			      struct engine *engine, enum kept_frames frames)
{
	struct page_tree *tree = &trees->items[trees->count];
	bool has_functions;

	TRY(frame_view_has_functions(engine, frames, input->profile, &has_functions));
	if (!has_functions && frames != trees->opening)
		return NULL;
	trees->count++;
	*tree = (struct page_tree){ frames, &tree->own_admitted };
	TRY(frame_view_make(engine, frames, input->profile, &tree->profile, &tree->entries));
	return admitted_build(&tree->own_admitted, &tree->profile, input->where,
			      &(struct column_list){ { &page_function_column }, 1 });
}

static struct error *add_views(struct page_trees *trees, const struct export_input *input)
{
	struct engine *engine = recordings_only(input->recordings);
	const struct admitted *admitted = input->admitted;
	uint32_t event = 0;

	if (!input->has_other_frames || !engine || !admitted->sampled_events)
		return NULL;
	while (!admitted->totals.items[event].samples)
		event++;
	trees->items[0].frames = FRAMES_ALL;
	if (input->frames == FRAMES_ALL)
		TRY(frame_view_that_suits(engine, input->profile, event, &trees->opening));
	TRY(add_tree(trees, input, engine, FRAMES_MANAGED));
	return add_tree(trees, input, engine, FRAMES_OWN);
}

static struct error *join_functions(struct page_trees *trees)
{
	struct page_functions *joined = &trees->functions;
	size_t count = 0;

	for (struct page_tree *tree = trees->items; tree < trees->items + trees->count; tree++) {
		TRY(page_functions_number(&tree->functions, tree->admitted));
		vector_for_each(function, &tree->functions.all)
			TRY_ALLOC(vector_push(&joined->all, *function));
	}
	if (trees->count == 1)
		return NULL;
	vector_sort(&joined->all, page_functions_compare);
	vector_for_each(function, &joined->all)
		if (!count || page_functions_compare(&joined->all.items[count - 1], function))
			joined->all.items[count++] = *function;
	joined->all.count = count;
	for (struct page_tree *tree = trees->items; tree < trees->items + trees->count; tree++)
		vector_for_each(function, &tree->functions.all)
			function->number = search_boundary(
				i, 0, count, page_functions_compare(&joined->all.items[i], function) < 0);
	return NULL;
}

struct error *page_trees_make(struct page_trees *trees, const struct export_input *input)
{
	trees->items[trees->count++] = (struct page_tree){ input->frames, input->admitted };
	trees->opening = input->frames;
	TRY(add_views(trees, input));
	return join_functions(trees);
}

void page_trees_free(struct page_trees *trees)
{
	for (struct page_tree *tree = trees->items; tree < trees->items + trees->count; tree++) {
		page_functions_free(&tree->functions);
		admitted_free(&tree->own_admitted);
		profile_free(&tree->profile);
		vector_free(&tree->entries);
	}
	page_functions_free(&trees->functions);
}

/* Two entries of one node can part in another tree: a frame is judged by its file, and a stand-in by its
 * thread. */
struct stack_nodes {
	uint32_t nodes[PAGE_MAX_TREES];
	uint32_t id; /* as it was first met */
};

struct stacks {
	struct buffer nodes[PAGE_MAX_TREES];
	u32_vector ends[PAGE_MAX_TREES];
	MAP(struct stack_nodes) all;
	u32_vector ranks; /* by id */
};

static void stacks_free(struct stacks *stacks)
{
	for (size_t tree = 0; tree < PAGE_MAX_TREES; tree++) {
		buffer_free(&stacks->nodes[tree]);
		vector_free(&stacks->ends[tree]);
	}
	map_free(&stacks->all);
	vector_free(&stacks->ranks);
}

static int compare_stacks(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return COMPARE(a[0], b[0]) ?: COMPARE(a[1], b[1]) ?: COMPARE(a[2], b[2]);
}

/* They are sorted, since the order of the entries depends on timing. */
static struct error *number_stacks(struct stacks *stacks, const struct page_trees *trees, u32_vector *places)
{
	vector_for_each(place, places) {
		struct stack_nodes key = { { *place } }, *known;

		if (*place == NO_ID)
			continue;
		for (size_t tree = 1; tree < trees->count; tree++)
			key.nodes[tree] =
				stacks->ends[tree]
					.items[trees->items[tree].entries.items[place - places->items]];
		TRY_ALLOC(known = map_put(&stacks->all, &key));
		*place = key.id = known - stacks->all.values.items;
		*known = key;
	}
	vector_sort(&stacks->all.values, compare_stacks);
	TRY_ALLOC(vector_resize(&stacks->ranks, stacks->all.values.count));
	vector_for_each(stack, &stacks->all.values)
		stacks->ranks.items[stack->id] = stack - stacks->all.values.items;
	vector_for_each(place, places)
		if (*place != NO_ID)
			*place = stacks->ranks.items[*place];
	return NULL;
}

struct error *html_trees(const struct page_trees *trees, u32_vector *places, struct buffer *out)
{
	CLEANUP(stacks_free) struct stacks stacks = { 0 };
	uint32_t last = 0;

	if (trees->count == 1)
		return NULL;
	for (size_t tree = 1; tree < trees->count; tree++) {
		TRY(html_nodes(trees->items[tree].admitted, &trees->items[tree].functions, NULL,
			       &stacks.ends[tree], &stacks.nodes[tree]));
		TRY_ALLOC(!stacks.nodes[tree].failed);
	}
	TRY(number_stacks(&stacks, trees, places));
	html_number(out, trees->count);
	html_number(out, stacks.all.values.count);
	html_number(out, trees->opening);
	vector_for_each(stack, &stacks.all.values) {
		html_number(out, stack->nodes[0] - last);
		last = stack->nodes[0];
	}
	for (size_t tree = 1; tree < trees->count; tree++) {
		html_number(out, trees->items[tree].frames);
		buffer_append(out, stacks.nodes[tree].bytes, stacks.nodes[tree].size);
		vector_for_each(stack, &stacks.all.values)
			html_number(out, stack->nodes[tree]);
	}
	return NULL;
}
