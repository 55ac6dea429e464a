#include "analysis/hotspots/hotspots.h"

/* What is known about a label in the context being counted. */
struct label_state {
	uint32_t root_plus_one; /* of the context that the rest is about */
	uint32_t row;
	uint32_t counted_until; /* the nodes before this one lie below a call that is in the row's total */
};

static struct error *count_node(struct hotspots *hotspots, struct label_state *states, uint32_t root,
				uint32_t node, uint32_t depth, bool branches)
{
	const struct call_tree *tree = &hotspots->tree;
	const struct step *step = call_tree_step(tree, node);
	struct label_state *state = &states[step->row_label];

	if (state->root_plus_one != root + 1) {
		struct row row = { call_tree_context(tree, root), labels_get(&tree->labels, step->row_label),
				   .only_inlined = true, .depth = depth, .last_node = NO_ID };

		row.branch_source = branches ? labels_get(&tree->labels, row.context->branch_source) : NULL;
		*state = (struct label_state){ root + 1, hotspots->rows.count };
		TRY_ALLOC(vector_push(&hotspots->rows, row));
	}

	struct row *row = &hotspots->rows.items[state->row];

	row->only_inlined &= step->inlined;
	row->depth = min_u64(row->depth, depth);
	hotspots->earlier_nodes.items[node] = row->last_node;
	row->last_node = node;
	if (node >= state->counted_until) {
		weight_add(&row->total, call_tree_weight(tree, node));
		state->counted_until = tree->nodes.items[node].end;
	}
	if (call_tree_is_leaf(tree, node))
		weight_add(&row->self, call_tree_weight(tree, node));
	return NULL;
}

struct counter {
	struct hotspots *hotspots;
	const struct hotspots_options *options;
	VECTOR(struct label_state) states;
	u32_vector depths; /* by node */
};

static struct error *count_context(struct counter *counter, uint32_t root)
{
	struct hotspots *hotspots = counter->hotspots;
	const struct call_tree *tree = &hotspots->tree;
	struct section *section = &hotspots->sections.items[call_tree_context(tree, root)->event];
	uint32_t *depths = counter->depths.items, admitted_until = 0;

	for (uint32_t node = root + 1; node < tree->nodes.items[root].end; node++) {
		depths[node] = depths[tree->nodes.items[node].parent] + 1;
		if (!call_tree_step(tree, node)->admitted)
			continue;
		TRY(count_node(hotspots, counter->states.items, root, node, depths[node],
			       counter->options->tree.branches));
		if (node >= admitted_until && (counter->options->callers || call_tree_is_leaf(tree, node))) {
			weight_add(&section->admitted, call_tree_weight(tree, node));
			admitted_until = tree->nodes.items[node].end;
		}
	}
	return NULL;
}

static void counter_free(struct counter *counter)
{
	vector_free(&counter->states);
	vector_free(&counter->depths);
}

static struct error *count(struct hotspots *hotspots, const struct hotspots_options *options)
{
	const struct call_tree *tree = &hotspots->tree;
	CLEANUP(counter_free) struct counter counter = { hotspots, options };

	TRY_ALLOC(vector_resize(&counter.states, interner_count(&tree->labels.all)) &&
		  vector_resize(&counter.depths, call_tree_size(tree)) &&
		  vector_resize(&hotspots->earlier_nodes, call_tree_size(tree)));
	for (uint32_t root = 0; root < call_tree_size(tree); root = tree->nodes.items[root].end)
		if (call_tree_context(tree, root)->admitted)
			TRY(count_context(&counter, root));
	return NULL;
}

static int compare_contexts(const struct row_context *a, const struct row_context *b)
{
	int order = text_compare(a->host_name, b->host_name);

	order = order ? order : text_compare(a->comm, b->comm);
	order = order ? order : COMPARE(a->pid, b->pid);
	order = order ? order : COMPARE(a->tid, b->tid);
	order = order ? order : COMPARE(a->cpu, b->cpu);
	order = order ? order : COMPARE(a->branch_cycles, b->branch_cycles);
	return order ? order : COMPARE(a->branch_prediction, b->branch_prediction);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(a->context->event, b->context->event);

	/* Of two with the same total, the one with less of its own is likely the caller, and comes first. */
	if (*(const bool *)context) {
		order = order ? order : COMPARE(b->total.period, a->total.period);
		order = order ? order : COMPARE(a->self.period, b->self.period);
	}
	order = order ? order : COMPARE(b->self.period, a->self.period);
	order = order ? order : COMPARE(b->self.samples, a->self.samples);
	if (!order && !a->self.samples)
		order = COMPARE(b->total.period, a->total.period);
	order = order ? order : compare_contexts(a->context, b->context);
	/* A chain of callers that have no samples of their own reads from the top down. */
	if (!order && !a->self.samples)
		order = COMPARE(a->depth, b->depth);
	if (!order && a->branch_source)
		order = label_compare(a->branch_source, b->branch_source);
	return order ? order : label_compare(a->label, b->label);
}

static void order_rows(struct hotspots *hotspots, const struct hotspots_options *options)
{
	bool by_total = options->by_total;
	size_t kept = 0;

	vector_for_each(row, &hotspots->rows)
		if (options->callers || row->self.samples)
			hotspots->rows.items[kept++] = *row;
	hotspots->rows.count = kept;
	if (kept)
		qsort_r(hotspots->rows.items, kept, sizeof(struct row), compare_rows, &by_total);
	vector_for_each(row, &hotspots->rows) {
		struct section *section = &hotspots->sections.items[row->context->event];

		if (!section->row_count++)
			section->rows = row;
	}
}

struct error *hotspots_build(struct hotspots *hotspots, const struct engine *engine,
			     const struct profile *profile, const struct hotspots_options *options)
{
	vector_for_each(event, &engine->metadata->events)
		TRY_ALLOC(vector_push(&hotspots->sections,
				      (struct section){ *event, profile->totals.items[(*event)->index],
							.lost = engine_event_lost(engine, *event) }));
	TRY(call_tree_build(&hotspots->tree, engine, profile, &options->tree));
	vector_for_each(entry, &profile->entries) {
		struct section *section = &hotspots->sections.items[entry->context->event];

		if (call_tree_hides(&options->tree, engine, entry))
			section->all = weight_less(section->all, entry->weight);
	}
	TRY(count(hotspots, options));
	order_rows(hotspots, options);
	return NULL;
}

void hotspots_free(struct hotspots *hotspots)
{
	vector_free(&hotspots->rows);
	vector_free(&hotspots->sections);
	vector_free(&hotspots->earlier_nodes);
	call_tree_free(&hotspots->tree);
}
