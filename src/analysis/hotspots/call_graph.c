/*
 * Walkers set out from nodes of the call tree, each with some samples, and move in step: down to children,
 * where a walker divides, or up to the parent. Those that come to the same key make one node of the graph.
 */
#include "analysis/hotspots/call_graph.h"
#include "base/prefetch.h"
#include "base/search.h"

enum {
	FETCH_AHEAD = 6
};

struct walker {
	uint32_t node;
	uint32_t branch;
	struct weight weight;

	/* Going down: the row's own leaves below the node, and whether it carries just those or all the
	 * others. */
	uint32_t first_leaf, end_leaf;
	bool own;
};

/* The walkers that come to one key. */
struct branch {
	uint32_t key, number;
	uint32_t walkers;
	struct weight weight;
};

/* The walkers that stand at the first key of a node, by the node's index. */
struct walker_range {
	uint32_t first, count;
};

struct builder {
	struct call_graph *graph;
	const struct call_tree *tree;
	const struct graph_options *options;
};

/* Adds a walker to `moved`, and counts it in `branches`. */
static inline struct error *arrive(const struct builder *builder, struct walker walker)
{
	struct call_graph *graph = builder->graph;

	if (!walker.weight.samples)
		return NULL;

	uint32_t key = call_tree_step(builder->tree, walker.node)->graph_key;
	uint32_t *number = &graph->branch_of_key.items[key];

	/* What an earlier step left there is harmless, since it is checked. */
	if (*number >= graph->branches.count || graph->branches.items[*number].key != key) {
		*number = graph->branches.count;
		TRY_ALLOC(vector_push(&graph->branches, (struct branch){ key, *number }));
	}
	walker.branch = *number;
	graph->branches.items[*number].walkers++;
	weight_add(&graph->branches.items[*number].weight, walker.weight);
	TRY_ALLOC(vector_push(&graph->moved, walker));
	return NULL;
}

/* The index of the first of the row's leaves from `low` to `high` that is `node` or comes after it. */
static uint32_t first_leaf_from(const struct call_graph *graph, uint32_t low, uint32_t high, uint32_t node)
{
	return search_boundary(i, low, high, graph->row_leaves.items[i] < node);
}

/* Sends a walker to a node below it, with the samples that go there. */
static inline struct error *descend_to(const struct builder *builder, struct walker walker, uint32_t node)
{
	const struct call_graph *graph = builder->graph;

	walker.node = node;
	walker.first_leaf = first_leaf_from(graph, walker.first_leaf, walker.end_leaf, node);
	walker.end_leaf = first_leaf_from(graph, walker.first_leaf, walker.end_leaf,
					  builder->tree->nodes.items[node].end);
	walker.weight = weight_less(graph->leaf_sums.items[walker.end_leaf],
				    graph->leaf_sums.items[walker.first_leaf]);
	if (!walker.own)
		walker.weight = weight_less(call_tree_weight(builder->tree, node), walker.weight);
	return arrive(builder, walker);
}

static struct error *move(const struct builder *builder, struct walker walker)
{
	const struct tree_node *nodes = builder->tree->nodes.items;

	if (!builder->options->from_callers) {
		walker.node = nodes[walker.node].parent;
		return nodes[walker.node].parent == NO_ID ? NULL : arrive(builder, walker);
	}
	for (uint32_t child = walker.node + 1; child < nodes[walker.node].end; child = nodes[child].end)
		if (!call_tree_is_leaf(builder->tree, child))
			TRY(descend_to(builder, walker, child));
	return NULL;
}

/*
 * The walkers are all over a tree that is larger than the caches, so their nodes and sums are fetched early.
 */
static struct error *move_all(const struct builder *builder, const struct walker *walkers, uint32_t count)
{
	const struct tree_node *nodes = builder->tree->nodes.items;

	for (uint32_t i = 0; i < count; i++) {
		if (i + 2 * FETCH_AHEAD < count) {
			const struct tree_node *near = &nodes[walkers[i + FETCH_AHEAD].node];

			prefetch(&nodes[walkers[i + 2 * FETCH_AHEAD].node + 1]);
			prefetch(&nodes[near->end]);
			prefetch(&builder->tree->sums.items[near->leaves_before]);
		}
		TRY(move(builder, walkers[i]));
	}
	return NULL;
}

/* The row's own samples set out from the root, and the others from the row's outermost calls. */
static struct error *set_out_downward(const struct builder *builder)
{
	const struct call_graph *graph = builder->graph;
	const struct tree_node *nodes = builder->tree->nodes.items;
	struct walker walker = { .node = graph->row_nodes.items[0],
				 .end_leaf = graph->row_leaves.count,
				 .own = true };
	uint32_t covered_until = 0;

	while (nodes[walker.node].parent != NO_ID)
		walker.node = nodes[walker.node].parent;
	if (builder->options->from_row)
		walker.end_leaf = 0;
	else
		TRY(move(builder, walker));
	walker.own = false;
	vector_for_each(node, &graph->row_nodes) {
		if (*node >= covered_until && !call_tree_is_leaf(builder->tree, *node)) {
			covered_until = nodes[*node].end;
			TRY(descend_to(builder, walker, *node));
		}
	}
	return NULL;
}

/* Each sample sets out from the row's innermost call in its stack, or from its top if it is the row's own. */
static struct error *set_out_upward(const struct builder *builder)
{
	const struct call_tree *tree = builder->tree;
	/* Going through the nodes backward: those whose nearest enclosing one has not come yet. */
	CLEANUP(vector_cleanup) u32_vector open = { 0 };

	for (size_t i = builder->graph->row_nodes.count; i--;) {
		uint32_t node = builder->graph->row_nodes.items[i];
		struct walker walker = { call_tree_is_leaf(tree, node) ? tree->nodes.items[node].parent
								       : node,
					 0, call_tree_weight(tree, node) };

		while (builder->options->from_row && walker.node != node &&
		       call_tree_step(tree, walker.node)->is_inlined)
			walker.node = tree->nodes.items[walker.node].parent;
		for (; open.count && *vector_last(&open) < tree->nodes.items[node].end; open.count--)
			walker.weight =
				weight_less(walker.weight, call_tree_weight(tree, *vector_last(&open)));
		TRY_ALLOC(vector_push(&open, node));
		TRY(arrive(builder, walker));
	}
	return NULL;
}

static int compare_branches(const void *left, const void *right, void *keys)
{
	const struct branch *a = left, *b = right;

	return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
						    : keys_compare(keys, a->key, b->key);
}

/* Gives the node a child for each branch that is heavy enough, with the walkers that came to it. */
static struct error *split(const struct builder *builder, uint32_t index)
{
	struct call_graph *graph = builder->graph;
	struct weight onward = { 0 };
	size_t heavy = 0, next = graph->walkers.count;

	graph->child_of_branch.count = 0;
	TRY_ALLOC(vector_resize(&graph->child_of_branch, graph->branches.count));
	vector_for_each(branch, &graph->branches)
		weight_add(&onward, branch->weight);
	vector_for_each(branch, &graph->branches)
		if (branch->weight.period >= builder->options->min_period &&
		    (double)branch->weight.period >= builder->options->min_share * (double)onward.period)
			graph->branches.items[heavy++] = *branch;
	graph->branches.count = heavy;
	if (heavy)
		qsort_r(graph->branches.items, heavy, sizeof(struct branch), compare_branches,
			(void *)graph->graph_keys);
	graph->nodes.items[index].first_child = graph->nodes.count;
	graph->nodes.items[index].child_count = heavy;
	graph->nodes.items[index].onward = onward;
	vector_for_each(branch, &graph->branches) {
		graph->child_of_branch.items[branch->number] = graph->nodes.count;
		TRY_ALLOC(vector_push(&graph->nodes, (struct graph_node){ .total = branch->weight }) &&
			  vector_push(&graph->walker_ranges, (struct walker_range){ next, 0 }));
		next += branch->walkers;
	}
	TRY_ALLOC(vector_reserve(&graph->walkers, next));
	graph->walkers.count = next;
	vector_for_each(walker, &graph->moved) {
		uint32_t child = graph->child_of_branch.items[walker->branch];
		struct walker_range *range = &graph->walker_ranges.items[child];

		if (child)
			graph->walkers.items[range->first + range->count++] = *walker;
	}
	return NULL;
}

/* Lengthens a node for as long as all its samples go the same way. */
static struct error *grow(const struct builder *builder, uint32_t index)
{
	struct call_graph *graph = builder->graph;
	struct graph_node *node = &graph->nodes.items[index];
	struct walker_range range = graph->walker_ranges.items[index];
	size_t in_use = graph->walkers.count;

	for (node->first_key = graph->keys.count;;) {
		const struct step *step =
			call_tree_step(builder->tree, graph->walkers.items[range.first].node);

		TRY_ALLOC(vector_push(&graph->keys, step->graph_key));
		node->key_count++;
		graph->moved.count = graph->branches.count = 0;
		TRY(move_all(builder, graph->walkers.items + range.first, range.count));
		if (graph->branches.count != 1 ||
		    graph->branches.items[0].weight.samples != node->total.samples)
			return split(builder, index);
		range = (struct walker_range){ in_use, graph->moved.count };
		TRY_ALLOC(vector_reserve(&graph->walkers, in_use + range.count));
		memcpy(graph->walkers.items + in_use, graph->moved.items,
		       range.count * sizeof(struct walker));
	}
}

/* Lists the row's nodes in the order of the tree, and its leaves among them with their running sums. */
static struct error *list_nodes(struct call_graph *graph, const struct hotspots *hotspots,
				const struct row *row, bool with_callees)
{
	const struct call_tree *tree = &hotspots->tree;
	struct node_range range = hotspots_row_nodes(hotspots, row);
	struct weight sum = { 0 };

	graph->row_nodes.count = graph->row_leaves.count = graph->leaf_sums.count = 0;
	TRY_ALLOC(vector_reserve(&graph->row_nodes, range.count) && vector_push(&graph->leaf_sums, sum));
	for (uint32_t i = 0; i < range.count; i++) {
		const uint32_t *node = &hotspots->row_nodes.items[range.first + i];
		bool is_leaf = call_tree_is_leaf(tree, *node);

		if (i + 4L * FETCH_AHEAD < range.count)
			prefetch(&tree->nodes.items[node[4L * FETCH_AHEAD]]);
		if (is_leaf || with_callees)
			graph->row_nodes.items[graph->row_nodes.count++] = *node;
		if (!is_leaf)
			continue;
		weight_add(&sum, call_tree_weight(tree, *node));
		TRY_ALLOC(vector_push(&graph->row_leaves, *node) && vector_push(&graph->leaf_sums, sum));
	}
	return NULL;
}

struct error *call_graph_build(struct call_graph *graph, const struct hotspots *hotspots,
			       const struct row *row, const struct graph_options *options)
{
	struct builder builder = { graph, &hotspots->tree, options };

	graph->nodes.count = graph->keys.count = graph->walkers.count = graph->walker_ranges.count = 0;
	graph->moved.count = graph->branches.count = 0;
	graph->graph_keys = &hotspots->grouping.graph_keys;
	TRY_ALLOC(
		vector_resize(&graph->branch_of_key, keys_count(&hotspots->grouping.graph_keys)) &&
		vector_push(&graph->nodes,
			    (struct graph_node){ .total = options->with_callees ? row->total : row->self }) &&
		vector_push(&graph->walker_ranges, (struct walker_range){ 0 }));
	TRY(list_nodes(graph, hotspots, row, options->with_callees));
	if (graph->row_nodes.count)
		TRY(options->from_callers ? set_out_downward(&builder) : set_out_upward(&builder));
	TRY(split(&builder, 0));
	for (uint32_t index = 1; index < graph->nodes.count; index++)
		TRY(grow(&builder, index));
	return NULL;
}

void call_graph_free(struct call_graph *graph)
{
	vector_free(&graph->nodes);
	vector_free(&graph->keys);
	vector_free(&graph->row_nodes);
	vector_free(&graph->row_leaves);
	vector_free(&graph->leaf_sums);
	vector_free(&graph->walkers);
	vector_free(&graph->moved);
	vector_free(&graph->branches);
	vector_free(&graph->branch_of_key);
	vector_free(&graph->child_of_branch);
	vector_free(&graph->walker_ranges);
}
