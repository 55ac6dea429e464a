#include "analysis/hotspots/hotspots.h"

#include "base/parallel.h"

/* The row that a key has under the root at hand. */
struct key_row {
	uint32_t root_plus_one;
	uint32_t row; /* in `ranges` */
};

static struct error *count_nodes(struct hotspots *hotspots, uint32_t root, struct key_row *rows)
{
	const struct call_tree *tree = &hotspots->tree;

	for (uint32_t node = root + 1; node < tree->nodes.items[root].end; node++) {
		const struct step *step = call_tree_step(tree, node);
		struct key_row *known = &rows[step->key];

		if (step->match != FUNCTION_MATCHED)
			continue;
		if (known->root_plus_one != root + 1) {
			const uint32_t row[] = { tree->nodes.items[root].step, step->key };
			struct node_range *range = map_put(&hotspots->ranges, &row);

			TRY_ALLOC(range);
			*known = (struct key_row){ root + 1, range - hotspots->ranges.values.items };
		}
		hotspots->ranges.values.items[known->row].count++;
	}
	return NULL;
}

/* A counting sort. A group has one root, so all the rows of a root are new. */
static struct error *sort_nodes(struct hotspots *hotspots, uint32_t root, struct key_row *rows)
{
	const struct call_tree *tree = &hotspots->tree;
	size_t first_row = hotspots->ranges.values.count;

	TRY(count_nodes(hotspots, root, rows));

	struct node_range *ranges = hotspots->ranges.values.items;

	for (size_t i = first_row; i < hotspots->ranges.values.count; i++) {
		ranges[i].first = hotspots->row_nodes.count;
		hotspots->row_nodes.count += ranges[i].count;
		ranges[i].count = 0;
	}
	for (uint32_t node = root + 1; node < tree->nodes.items[root].end; node++) {
		const struct step *step = call_tree_step(tree, node);

		if (step->match != FUNCTION_MATCHED)
			continue;

		struct node_range *range = &ranges[rows[step->key].row];

		hotspots->row_nodes.items[range->first + range->count++] = node;
	}
	return NULL;
}

struct error *hotspots_need_tree(struct hotspots *hotspots)
{
	struct call_tree *tree = &hotspots->tree;
	CLEANUP(vector_cleanup) VECTOR(struct key_row) rows = { 0 };

	if (tree->grouping)
		return NULL;
	TRY(call_tree_build(tree, &hotspots->grouping));
	TRY_ALLOC(vector_resize(&rows, keys_count(&hotspots->grouping.code_keys) + 1) &&
		  vector_reserve(&hotspots->row_nodes, call_tree_size(tree)));
	for (uint32_t root = 0; root < call_tree_size(tree); root = tree->nodes.items[root].end)
		if (call_tree_group(tree, root)->is_admitted)
			TRY(sort_nodes(hotspots, root, rows.items));
	return NULL;
}

struct job {
	struct hotspots *hotspots;
	const struct table_options *options;
};

static struct error *build_half(void *context, unsigned worker, size_t index)
{
	const struct job *job = context;

	(void)worker;
	return index ? hotspots_need_tree(job->hotspots)
		     : table_build(&job->hotspots->table, &job->hotspots->grouping, job->options);
}

struct error *hotspots_build(struct hotspots *hotspots, const struct profile *profile,
			     const struct query *query, const struct table_options *options, unsigned jobs)
{
	TRY(grouping_build(&hotspots->grouping, profile, query));
	return parallel_for(jobs, query->graph.count && jobs > 1 ? 2 : 1, build_half,
			    &(struct job){ hotspots, options });
}

struct node_range hotspots_row_nodes(const struct hotspots *hotspots, const struct row *row)
{
	const uint32_t key[] = { row->group, row->key };
	const struct node_range *range = map_get(&hotspots->ranges, &key);

	return range ? *range : (struct node_range){ 0 };
}

void hotspots_free(struct hotspots *hotspots)
{
	grouping_free(&hotspots->grouping);
	table_free(&hotspots->table);
	call_tree_free(&hotspots->tree);
	map_free(&hotspots->ranges);
	vector_free(&hotspots->row_nodes);
	*hotspots = (struct hotspots){ 0 };
}
