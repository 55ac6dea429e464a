#include "analysis/stacks/ordered_tree.h"

#include "query/columns/code.h"

/* A node of the call tree that waits for its number. */
struct waiting {
	uint64_t order; /* among its siblings */
	uint32_t node, depth;
};

struct builder {
	struct ordered_tree *tree;
	const struct call_tree *calls;
	VECTOR(uint8_t) kept; /* by node of the call tree */
	u32_vector numbers; /* likewise */
	u32_vector functions; /* by step; NO_ID for one that no kept node has */
	VECTOR(struct waiting) stack;
};

static void builder_free(struct builder *builder)
{
	vector_free(&builder->kept);
	vector_free(&builder->numbers);
	vector_free(&builder->functions);
	vector_free(&builder->stack);
}

/* Keeps the leaves whose stacks are admitted, and then their callers. */
static void mark(struct builder *builder)
{
	const struct call_tree *calls = builder->calls;
	const struct tree_node *nodes = calls->nodes.items;
	uint8_t *kept = builder->kept.items;

	for (uint32_t root = 0; root < call_tree_size(calls); root = nodes[root].end) {
		if (!call_tree_group(calls, root)->is_admitted)
			continue;
		/* First it holds the strongest match on the way to each node. */
		for (uint32_t node = root + 1; node < nodes[root].end; node++)
			kept[node] = max_u64(kept[nodes[node].parent], call_tree_step(calls, node)->match);
		for (uint32_t node = root + 1; node < nodes[root].end; node++)
			kept[node] = call_tree_is_leaf(calls, node) && kept[node] == FUNCTION_MATCHED;
		for (uint32_t node = nodes[root].end - 1; node > root; node--)
			kept[nodes[node].parent] |= kept[node];
	}
}

static struct ordered_function function_of(const struct grouping *grouping, uint32_t step_id)
{
	const struct step *step = grouping_step(grouping, step_id);

	return (struct ordered_function){ keys_cell(&grouping->code_keys, step->key, SYMBOL_COLUMN)->text,
					  keys_cell(&grouping->code_keys, step->key, DSO_COLUMN)->text,
					  step->kind };
}

static int compare_steps(const void *left, const void *right, void *context)
{
	const struct grouping *grouping = context;
	const struct step *a = grouping_step(grouping, *(const uint32_t *)left);
	const struct step *b = grouping_step(grouping, *(const uint32_t *)right);

	return keys_compare(&grouping->code_keys, a->key, b->key) ?: COMPARE(a->kind, b->kind);
}

static struct error *number_functions(struct builder *builder)
{
	struct ordered_tree *tree = builder->tree;
	CLEANUP(vector_cleanup) u32_vector used = { 0 };

	vector_for_each(function, &builder->functions)
		*function = NO_ID;
	for (uint32_t i = 0; i < call_tree_size(&tree->calls); i++) {
		const struct tree_node *node = &tree->calls.nodes.items[i];

		if (builder->kept.items[i] && node->parent != NO_ID && builder->functions.items[node->step]) {
			builder->functions.items[node->step] = 0;
			TRY_ALLOC(vector_push(&used, node->step));
		}
	}
	if (used.count)
		qsort_r(used.items, used.count, sizeof(*used.items), compare_steps, &tree->grouping);
	vector_for_each(step, &used) {
		if (step == used.items || compare_steps(step - 1, step, &tree->grouping))
			TRY_ALLOC(vector_push(&tree->functions, function_of(&tree->grouping, *step)));
		builder->functions.items[*step] = tree->functions.count - 1;
	}
	return NULL;
}

static uint64_t order_of(const struct builder *builder, uint32_t node, uint32_t depth)
{
	if (!depth)
		return call_tree_group(builder->calls, node)->event;

	const struct step *step = call_tree_step(builder->calls, node);

	return (uint64_t)builder->functions.items[builder->calls->nodes.items[node].step] << 3 |
	       step->is_inlined << 2 | step->match;
}

static int compare_last_first(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	return COMPARE(b->order, a->order);
}

/* Puts the siblings from `first` up to `end` on the stack, so that they come off it in order. */
static struct error *push_siblings(struct builder *builder, uint32_t first, uint32_t end, uint32_t depth)
{
	size_t before = builder->stack.count;

	for (uint32_t node = first; node < end; node = builder->calls->nodes.items[node].end)
		if (builder->kept.items[node] && !call_tree_is_leaf(builder->calls, node))
			TRY_ALLOC(
				vector_push(&builder->stack,
					    (struct waiting){ order_of(builder, node, depth), node, depth }));
	if (builder->stack.count > before + 1)
		qsort(builder->stack.items + before, builder->stack.count - before, sizeof(struct waiting),
		      compare_last_first);
	return NULL;
}

static struct error *number_nodes(struct builder *builder)
{
	const struct call_tree *calls = builder->calls;

	TRY(push_siblings(builder, 0, call_tree_size(calls), 0));
	while (builder->stack.count) {
		struct waiting next = builder->stack.items[--builder->stack.count];
		const struct tree_node *source = &calls->nodes.items[next.node];
		struct ordered_node node = { next.depth };

		if (next.depth) {
			node.function = builder->functions.items[source->step];
			node.inlined = call_tree_step(calls, next.node)->is_inlined;
		}
		builder->numbers.items[next.node] = builder->tree->nodes.count;
		TRY_ALLOC(vector_push(&builder->tree->nodes, node));
		TRY(push_siblings(builder, next.node + 1, source->end, next.depth + 1));
	}
	return NULL;
}

struct error *ordered_tree_build(struct ordered_tree *tree, const struct profile *profile,
				 const struct where *where)
{
	const struct query query = { { { SYMBOL_COLUMN, DSO_COLUMN }, 2 }, .where = where, .by_name = true };
	const struct call_tree *calls = &tree->calls;
	CLEANUP(builder_free) struct builder builder = { tree, calls };

	TRY(grouping_build(&tree->grouping, profile, &query));
	TRY(call_tree_build(&tree->calls, &tree->grouping, true));
	if (!call_tree_size(calls))
		return NULL;
	TRY_ALLOC(vector_resize(&builder.kept, call_tree_size(calls)) &&
		  vector_resize(&builder.numbers, call_tree_size(calls)) &&
		  vector_resize(&builder.functions, tree->grouping.steps.values.count));
	mark(&builder);
	TRY(number_functions(&builder));
	TRY(number_nodes(&builder));
	vector_for_each(leaf, &calls->leaves) {
		uint32_t end = builder.numbers.items[calls->nodes.items[*leaf].parent];

		TRY_ALLOC(vector_push(&tree->ends, builder.kept.items[*leaf] ? end : NO_ID));
	}
	return NULL;
}

void ordered_tree_free(struct ordered_tree *tree)
{
	call_tree_free(&tree->calls);
	grouping_free(&tree->grouping);
	vector_free(&tree->functions);
	vector_free(&tree->nodes);
	vector_free(&tree->ends);
}
