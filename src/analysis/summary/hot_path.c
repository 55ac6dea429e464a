#include "analysis/summary/hot_path.h"

/* Has no padding. */
struct tree_key {
	uint32_t parent, name;
};

/* What a node's children have. */
struct children {
	uint64_t period;
	uint32_t heaviest; /* plus 1 */
};

static const struct tree_key *call_at(const struct hot_path *path, uint32_t node)
{
	return interner_get(&path->calls.keys, node).bytes;
}

struct error *hot_path_add(struct hot_path *path, const u32_vector *names, uint64_t period)
{
	u32_vector *nodes = &path->nodes;

	nodes->count = 0;
	vector_for_each(name, names) {
		if (*name >= path->levels.count)
			TRY_ALLOC(vector_resize(&path->levels, *name + 1));

		uint32_t *level = &path->levels.items[*name];

		if (*level < nodes->count && call_at(path, nodes->items[*level])->name == *name) {
			nodes->count = *level + 1;
			continue;
		}

		struct tree_key call = { nodes->count ? *vector_last(nodes) : NO_ID, *name };
		uint64_t *sum = map_put(&path->calls, &call);

		*level = nodes->count;
		TRY_ALLOC(sum && vector_push(nodes, sum - path->calls.values.items));
	}
	vector_for_each(node, nodes)
		path->calls.values.items[*node] += period;
	return NULL;
}

struct error *hot_path_finish(struct hot_path *path, const struct name_table *names, uint64_t min_period)
{
	CLEANUP(vector_cleanup) VECTOR(struct children) below = { 0 }; /* by node plus 1; 0 is the root */
	const uint64_t *periods = path->calls.values.items;

	TRY_ALLOC(vector_resize(&below, path->calls.values.count + 1));
	for (uint32_t node = 0; node < path->calls.values.count; node++) {
		struct children *siblings = &below.items[call_at(path, node)->parent + 1];
		uint32_t best = siblings->heaviest - 1;

		siblings->period += periods[node];
		if (best == NO_ID || (COMPARE(periods[best], periods[node])
					      ?: name_table_compare(names, call_at(path, node)->name,
								    call_at(path, best)->name)) < 0)
			siblings->heaviest = node + 1;
	}
	for (uint32_t at = 0, next; (next = below.items[at].heaviest); at = next) {
		uint64_t own = at ? periods[at - 1] - below.items[at].period : 0;

		if (periods[next - 1] < max_u64(own, max_u64(min_period, 1)))
			break;
		TRY_ALLOC(vector_push(&path->steps,
				      (struct spending){ call_at(path, next - 1)->name, periods[next - 1] }));
	}
	return NULL;
}

void hot_path_free(struct hot_path *path)
{
	map_free(&path->calls);
	vector_free(&path->nodes);
	vector_free(&path->levels);
	vector_free(&path->steps);
}
