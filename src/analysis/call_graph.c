/* Each path is a walker. All start at the root and step together, and they part where their labels differ. */
#include "analysis/call_graph.h"

struct walker {
	const uint32_t *next; /* step */
	uint32_t left;
	uint32_t branch;
	struct weight weight;
};

/* The walkers that go to one label. */
struct branch {
	const struct label *label;
	uint32_t label_id, number;
	uint32_t walkers;
	struct weight weight;
};

/* The walkers of a node, by the node's index. */
struct crowd {
	uint32_t first, count;
};

struct builder {
	struct call_graph *graph;
	const struct paths *paths;
	const struct graph_options *options;
};

/* Counts where the walkers go next, into `branches`. */
static struct error *survey(const struct builder *builder, struct crowd crowd)
{
	struct call_graph *graph = builder->graph;

	graph->branches.count = 0;
	for (struct walker *walker = graph->walkers.items + crowd.first; crowd.count;
	     crowd.count--, walker++) {
		if (!walker->left)
			continue;

		uint32_t label = paths_step(builder->paths, *walker->next)->graph_label;
		uint32_t *number = &graph->branch_of_label.items[label];

		/* What an earlier survey left there is harmless, since it is checked. */
		if (*number >= graph->branches.count || graph->branches.items[*number].label_id != label) {
			*number = graph->branches.count;
			TRY_ALLOC(vector_push(&graph->branches,
					      (struct branch){ labels_get(&builder->paths->labels, label),
							       label, *number }));
		}
		walker->branch = *number;
		graph->branches.items[*number].walkers++;
		weight_add(&graph->branches.items[*number].weight, walker->weight);
	}
	return NULL;
}

static void step_on(const struct builder *builder, struct crowd crowd)
{
	for (struct walker *walker = builder->graph->walkers.items + crowd.first; crowd.count;
	     crowd.count--, walker++)
		if (--walker->left)
			walker->next += builder->options->from_callers ? -1 : 1;
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return a->weight.period != b->weight.period ? COMPARE(b->weight.period, a->weight.period)
						    : label_compare(a->label, b->label);
}

/* Gives the node a child for each surveyed branch that is heavy enough, and sorts its walkers among them. */
static struct error *split(const struct builder *builder, uint32_t index)
{
	struct call_graph *graph = builder->graph;
	struct crowd crowd = graph->crowds.items[index];
	struct weight onward = { 0 };
	uint32_t first_child = graph->nodes.count, next = crowd.first;
	size_t surveyed = graph->branches.count, heavy = 0;

	vector_for_each(branch, &graph->branches)
		weight_add(&onward, branch->weight);
	vector_for_each(branch, &graph->branches)
		if (branch->weight.period >= builder->options->least_period &&
		    (double)branch->weight.period >= builder->options->least_share * (double)onward.period)
			graph->branches.items[heavy++] = *branch;
	graph->branches.count = heavy;
	vector_sort(&graph->branches, compare_branches);

	graph->child_of_branch.count = 0;
	TRY_ALLOC(vector_resize(&graph->child_of_branch, surveyed));
	vector_for_each(branch, &graph->branches) {
		graph->child_of_branch.items[branch->number] = graph->nodes.count;
		TRY_ALLOC(vector_push(&graph->nodes, (struct graph_node){ .total = branch->weight }) &&
			  vector_push(&graph->crowds, (struct crowd){ next, 0 }));
		next += branch->walkers;
	}
	if (heavy)
		memcpy(graph->spare.items, graph->walkers.items + crowd.first,
		       crowd.count * sizeof(struct walker));
	for (uint32_t i = 0; heavy && i < crowd.count; i++) {
		const struct walker *walker = &graph->spare.items[i];
		uint32_t child = walker->left ? graph->child_of_branch.items[walker->branch] : 0;
		struct crowd *joined = &graph->crowds.items[child];

		if (child)
			graph->walkers.items[joined->first + joined->count++] = *walker;
	}
	graph->nodes.items[index].first_child = first_child;
	graph->nodes.items[index].child_count = heavy;
	graph->nodes.items[index].onward = onward;
	return NULL;
}

static struct error *grow(const struct builder *builder, uint32_t index)
{
	struct call_graph *graph = builder->graph;
	struct crowd crowd = graph->crowds.items[index];

	graph->nodes.items[index].first_label = graph->labels.count;
	for (;;) {
		TRY(survey(builder, crowd));
		if (!index || graph->branches.count != 1 || graph->branches.items[0].walkers != crowd.count)
			return split(builder, index);
		TRY_ALLOC(vector_push(&graph->labels, graph->branches.items[0].label));
		graph->nodes.items[index].label_count++;
		step_on(builder, crowd);
	}
}

static struct walker start_walker(const struct builder *builder, struct row_path start)
{
	uint32_t depth;
	const struct path *path = paths_get(builder->paths, start.path, &depth);
	bool from_callers = builder->options->from_callers;
	uint32_t level = start.level != NO_ID ? start.level : from_callers ? depth - 1 : 0;

	return (struct walker){ &path->steps[level], from_callers ? level + 1 : depth - level, 0,
				builder->paths->all.values.items[start.path] };
}

struct error *call_graph_build(struct call_graph *graph, const struct paths *paths, const struct row *row,
			       const struct graph_options *options)
{
	struct builder builder = { graph, paths, options };
	struct graph_node root = { 0 };

	graph->nodes.count = graph->labels.count = graph->walkers.count = graph->crowds.count = 0;
	TRY_ALLOC(vector_reserve(&graph->walkers, row->paths.count) &&
		  vector_reserve(&graph->spare, row->paths.count) &&
		  vector_resize(&graph->branch_of_label, interner_count(&paths->labels.all)));
	vector_for_each(start, &row->paths) {
		graph->walkers.items[graph->walkers.count++] = start_walker(&builder, *start);
		weight_add(&root.total, vector_last(&graph->walkers)->weight);
	}
	TRY_ALLOC(vector_push(&graph->nodes, root) &&
		  vector_push(&graph->crowds, (struct crowd){ 0, graph->walkers.count }));
	for (uint32_t index = 0; index < graph->nodes.count; index++)
		TRY(grow(&builder, index));
	return NULL;
}

void call_graph_free(struct call_graph *graph)
{
	vector_free(&graph->nodes);
	vector_free(&graph->labels);
	vector_free(&graph->walkers);
	vector_free(&graph->spare);
	vector_free(&graph->branches);
	vector_free(&graph->branch_of_label);
	vector_free(&graph->child_of_branch);
	vector_free(&graph->crowds);
}
