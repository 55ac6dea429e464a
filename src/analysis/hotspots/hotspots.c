#include "analysis/hotspots/hotspots.h"

#include "base/parallel.h"

/* Where a key has its last node, for the root that is being linked. */
struct key_link {
	uint32_t root_plus_one;
	uint32_t row; /* in `last_nodes` */
};

static struct error *link_root(struct hotspots *hotspots, uint32_t root, struct key_link *links)
{
	const struct call_tree *tree = &hotspots->tree;

	for (uint32_t node = root + 1; node < tree->nodes.items[root].end; node++) {
		const struct step *step = call_tree_step(tree, node);
		struct key_link *link = &links[step->key];

		if (step->match != FUNCTION_MATCHED)
			continue;
		if (link->root_plus_one != root + 1) {
			const uint32_t row[] = { tree->nodes.items[root].step, step->key };
			uint32_t *last = map_put(&hotspots->last_nodes, &row);

			TRY_ALLOC(last);
			*last = NO_ID;
			*link = (struct key_link){ root + 1, last - hotspots->last_nodes.values.items };
		}
		hotspots->earlier_nodes.items[node] = hotspots->last_nodes.values.items[link->row];
		hotspots->last_nodes.values.items[link->row] = node;
	}
	return NULL;
}

static struct error *build_tree(struct hotspots *hotspots)
{
	struct call_tree *tree = &hotspots->tree;
	CLEANUP(vector_cleanup) VECTOR(struct key_link) links = { 0 };

	TRY(call_tree_build(tree, &hotspots->grouping));
	TRY_ALLOC(vector_resize(&links, keys_count(&hotspots->grouping.code_keys) + 1) &&
		  vector_resize(&hotspots->earlier_nodes, call_tree_size(tree)));
	for (uint32_t root = 0; root < call_tree_size(tree); root = tree->nodes.items[root].end)
		if (call_tree_group(tree, root)->is_admitted)
			TRY(link_root(hotspots, root, links.items));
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
	return index ? build_tree(job->hotspots)
		     : table_build(&job->hotspots->table, &job->hotspots->grouping, job->options);
}

struct error *hotspots_build(struct hotspots *hotspots, const struct profile *profile,
			     const struct query *query, const struct table_options *options, unsigned jobs)
{
	TRY(grouping_build(&hotspots->grouping, profile, query));
	return parallel_for(jobs, query->graph.count ? 2 : 1, build_half, &(struct job){ hotspots, options });
}

uint32_t hotspots_last_node(const struct hotspots *hotspots, const struct row *row)
{
	const uint32_t key[] = { row->group, row->key }, *last = map_get(&hotspots->last_nodes, &key);

	return last ? *last : NO_ID;
}

void hotspots_free(struct hotspots *hotspots)
{
	grouping_free(&hotspots->grouping);
	table_free(&hotspots->table);
	call_tree_free(&hotspots->tree);
	map_free(&hotspots->last_nodes);
	vector_free(&hotspots->earlier_nodes);
	*hotspots = (struct hotspots){ 0 };
}
