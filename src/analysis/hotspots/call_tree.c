#include "analysis/hotspots/call_tree.h"

#include "analysis/stacks/prefix_tree.h"
#include "query/entry_order.h"

/* Marks a leaf's step, which would otherwise be taken for a call of the same function. */
#define LEAF_BIT 0x80000000U

struct leaf {
	uint32_t prefix;
	struct weight weight;
};

struct builder {
	struct call_tree *tree;
	struct prefix_tree prefixes; /* the nodes while the tree grows */
	VECTOR(struct leaf) leaves; /* a prefix may be here more than once */

	/* The next stack usually starts as the last one did. */
	struct entry_stack last;
	uint32_t last_group;
	u32_vector last_way; /* its root, then the prefix at each of its frames, outermost first */
};

static struct error *add_entry(struct builder *builder, const struct profile_entry *entry, uint32_t group)
{
	const struct grouping *grouping = builder->tree->grouping;
	struct entry_stack stack = grouping_stack(grouping, entry);
	uint32_t common = group == builder->last_group ? stacks_common_depth(stack, builder->last) : 0;

	TRY_ALLOC(vector_reserve(&builder->last_way, stack.depth + 1));

	uint32_t *way = builder->last_way.items + common;
	uint32_t node = *way =
		group == builder->last_group ? *way : prefix_tree_add(&builder->prefixes, NO_ID, group);

	TRY_ALLOC(node != NO_ID);
	builder->last = stack;
	builder->last_group = group;
	for (uint32_t level = stack.depth - common; level--; *++way = node) {
		struct step_range range = grouping_calls(grouping, stack.frames[level]);

		for (const uint32_t *step = range.first; step < range.end; step++) {
			node = prefix_tree_add(&builder->prefixes, node, *step);
			TRY_ALLOC(node != NO_ID);
		}
	}
	node = prefix_tree_add(&builder->prefixes, node, grouping_charged(grouping, stack) | LEAF_BIT);
	TRY_ALLOC(node != NO_ID && vector_push(&builder->leaves, (struct leaf){ node, entry->weight }));
	return NULL;
}

/* Numbers the prefixes depth first, and stores them in that order. Leaves each one's number in `numbers`. */
static struct error *lay_out(struct builder *builder, u32_vector *numbers)
{
	const struct prefix *prefixes = builder->prefixes.nodes.items;
	size_t count = builder->prefixes.nodes.count;
	struct call_tree *tree = builder->tree;
	uint32_t next_root = 0;

	TRY_ALLOC(vector_resize(numbers, count) && vector_resize(&tree->nodes, count + 1));

	/* First they hold the number of descendants. */
	for (size_t i = count; i--;)
		if (prefixes[i].parent != NO_ID)
			numbers->items[prefixes[i].parent] += numbers->items[i] + 1;
	/* A node's `end` grows with each child that is placed, and so shows where the next one goes. */
	for (size_t i = 0; i < count; i++) {
		uint32_t parent = prefixes[i].parent == NO_ID ? NO_ID : numbers->items[prefixes[i].parent];
		uint32_t *next = parent == NO_ID ? &next_root : &tree->nodes.items[parent].end;
		uint32_t number = *next;

		*next += numbers->items[i] + 1;
		numbers->items[i] = number;
		tree->nodes.items[number] =
			(struct tree_node){ prefixes[i].item & ~LEAF_BIT, parent, number + 1 };
	}
	return NULL;
}

static struct error *add_up_leaves(struct builder *builder, const u32_vector *numbers)
{
	struct call_tree *tree = builder->tree;
	uint32_t leaves = 0;

	for (uint32_t node = 0; node < tree->nodes.count; node++) {
		tree->nodes.items[node].leaves_before = leaves;
		leaves += call_tree_is_leaf(tree, node);
	}
	TRY_ALLOC(vector_resize(&tree->sums, leaves + 1));
	vector_for_each(leaf, &builder->leaves)
		weight_add(
			&tree->sums.items[tree->nodes.items[numbers->items[leaf->prefix]].leaves_before + 1],
			leaf->weight);
	for (uint32_t i = 1; i <= leaves; i++)
		weight_add(&tree->sums.items[i], tree->sums.items[i - 1]);
	return NULL;
}

static struct error *build(struct builder *builder)
{
	const struct grouping *grouping = builder->tree->grouping;
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 };
	CLEANUP(vector_cleanup) u32_vector order = { 0 };

	TRY(entries_order(grouping, &order));
	TRY_ALLOC(vector_reserve(&builder->leaves, order.count));
	vector_for_each(index, &order) {
		entries_prefetch(grouping, &order, index - order.items);
		TRY(add_entry(builder, &grouping->profile->entries.items[*index],
			      grouping->entry_groups.items[*index]));
	}
	vector_free(&order);
	id_table_free(&builder->prefixes.index);
	TRY(lay_out(builder, &numbers));
	return add_up_leaves(builder, &numbers);
}

struct error *call_tree_build(struct call_tree *tree, const struct grouping *grouping)
{
	struct builder builder = { tree, .last_group = NO_ID };

	tree->grouping = grouping;

	struct error *error = build(&builder);

	prefix_tree_free(&builder.prefixes);
	vector_free(&builder.leaves);
	vector_free(&builder.last_way);
	return error;
}

void call_tree_free(struct call_tree *tree)
{
	vector_free(&tree->nodes);
	vector_free(&tree->sums);
}
