#include "analysis/hotspots/call_tree.h"

#include "engine/combined.h"

/*
 * The steps of one frame, in `builder.steps`: its inlined functions, its own, and then the one for its leaf.
 */
struct frame_steps {
	uint32_t first, count;
};

/* A node while the tree grows. It comes after its parent. */
struct sprout {
	uint32_t step, parent;
};

/* Marks a leaf's step, which would otherwise be taken for a call of the same function. */
#define LEAF_BIT 0x80000000U

struct leaf {
	uint32_t sprout;
	struct weight weight;
};

struct builder {
	struct call_tree *tree;
	const struct engine *engine;
	const struct call_tree_options *options;
	unsigned row_aspects;
	VECTOR(struct frame_steps) frames;
	u32_vector steps;
	VECTOR(struct sprout) sprouts;
	struct id_table sprout_index;
	VECTOR(struct leaf) leaves; /* a sprout may be here more than once */

	/* The next stack usually starts as the last one did. */
	const struct profile_entry *last;
	u32_vector last_way; /* its root, then the sprout at each of its frames, outermost first */
};

static struct error *add_step(struct builder *builder, const struct site *site)
{
	const struct call_tree_options *options = builder->options;
	struct call_tree *tree = builder->tree;
	const char *symbol = site->function->symbol;
	struct step step = {
		.row_label = labels_add(&tree->labels, site, builder->row_aspects),
		.graph_label =
			options->graph_aspects ? labels_add(&tree->labels, site, options->graph_aspects) : 0,
		.admitted = (symbol || !options->hide_unnamed) &&
			    filter_admits_frame(builder->engine->filter, site->frame,
						symbol ? symbol : UNKNOWN_NAME),
		.inlined = site->function != &site->frame->site,
		.kind = frame_kind(site->frame),
	};
	struct step *stored = map_put(&tree->steps, &step);

	TRY_ALLOC(step.row_label != NO_ID && step.graph_label != NO_ID && stored &&
		  vector_push(&builder->steps, stored - tree->steps.values.items));
	*stored = step;
	return NULL;
}

static struct error *add_frame(struct builder *builder, const struct frame *frame)
{
	TRY_ALLOC(vector_push(&builder->frames,
			      (struct frame_steps){ builder->steps.count, frame->inlined_count + 1 }));
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		TRY(add_step(builder, &(struct site){ frame, &frame->inlined[i], &frame->inlined[i] }));
	TRY(add_step(builder, &(struct site){ frame, &frame->site, &frame->site }));
	/* As a leaf it has the innermost line, which matters only where lines are shown. */
	if (frame->inlined_count &&
	    (builder->row_aspects | builder->options->graph_aspects) & (ASPECT_FILE | ASPECT_LINE))
		return add_step(builder, &(struct site){ frame, &frame->site, frame_innermost(frame) });

	uint32_t own = *vector_last(&builder->steps);

	TRY_ALLOC(vector_push(&builder->steps, own));
	return NULL;
}

/* Returns NO_ID without memory. */
static uint32_t add_context(struct builder *builder, const struct profile_entry *entry)
{
	const struct profile_context *sampled = entry->context;
	const struct sort_keys *sort = &builder->options->sort;
	struct call_tree *tree = builder->tree;
	const char *comm = timeline_comm(builder->engine->timeline, sampled->comm);
	char scratch[TASK_NAME_SIZE];
	struct row_context context = {
		.event = sampled->event,
		.pid = sort_keys_have(sort, SORT_PID) ? sampled->pid : 0,
		.tid = sort_keys_have(sort, SORT_TID) ? sampled->tid : 0,
		.cpu = sort_keys_have(sort, SORT_CPU) ? sampled->cpu : 0,
		.branch_cycles = sort_keys_have(sort, SORT_CYCLES) ? sampled->branch_cycles : 0,
		.branch_prediction = sort_keys_have(sort, SORT_MISPREDICT) ? sampled->branch_prediction : 0,
		.admitted = filter_admits_task(builder->engine->filter, sampled->pid, sampled->tid, comm),
	};

	if (sort_keys_have(sort, SORT_HOST) || sort_keys_have(sort, SORT_PID) ||
	    sort_keys_have(sort, SORT_TID)) {
		context.host = sampled->host;
		context.host_name = engine_host(builder->engine, sampled->host);
	}
	if (sort_keys_have(sort, SORT_COMM)) {
		comm = task_name(comm, sampled->tid, scratch);
		context.comm = interner_text(&tree->labels.texts, comm, strlen(comm));
		if (!context.comm)
			return NO_ID;
	}
	if (builder->options->branches) {
		const struct frame *source = engine_frame(builder->engine, entry->frames[0]);

		context.branch_source = labels_add(
			&tree->labels, &(struct site){ source, &source->site, frame_innermost(source) },
			sort_keys_aspects(sort, true));
	}
	return context.branch_source == NO_ID ? NO_ID
					      : interner_add(&tree->contexts, &context, sizeof(context));
}

/*
 * Returns NO_ID without memory. A new call is always followed by its first child, so that one needs no index,
 * and a deep stack is mostly read in a straight line.
 */
static inline uint32_t find_child(struct builder *builder, uint32_t parent, uint32_t step)
{
	uint32_t id = builder->sprouts.count;

	if (parent != NO_ID && parent + 1 == id)
		return vector_push(&builder->sprouts, (struct sprout){ step, parent }) ? id : NO_ID;
	if (parent != NO_ID && builder->sprouts.items[parent + 1].step == step)
		return parent + 1;

	uint64_t hash = hash_pair(parent, step);

	id_table_for_each_match(probe, &builder->sprout_index, hash) {
		const struct sprout *sprout = &builder->sprouts.items[probe.id];

		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the index has only ids of sprouts */
		if (sprout->parent == parent && sprout->step == step)
			return probe.id;
	}
	return vector_push(&builder->sprouts, (struct sprout){ step, parent }) &&
			       id_table_insert(&builder->sprout_index, hash, id)
		       ? id
		       : NO_ID;
}

/* Cuts `last_way` back to what the entry shares with the last one: at least a root. */
static struct error *keep_common_way(struct builder *builder, const struct profile_entry *entry)
{
	const struct profile_entry *last = builder->last;
	uint32_t common = 0;

	builder->last = entry;
	if (last && !builder->options->branches &&
	    !memcmp(entry->context, last->context, sizeof(*last->context))) {
		while (common < min_u64(entry->depth, last->depth) &&
		       entry->frames[entry->depth - 1 - common] == last->frames[last->depth - 1 - common])
			common++;
		builder->last_way.count = 1 + common;
		return NULL;
	}

	uint32_t context = add_context(builder, entry);
	uint32_t root = context == NO_ID ? NO_ID : find_child(builder, NO_ID, context);

	builder->last_way.count = 0;
	TRY_ALLOC(root != NO_ID && vector_push(&builder->last_way, root));
	return NULL;
}

static struct error *add_entry(struct builder *builder, const struct profile_entry *entry)
{
	/* A branch is charged to its target, which follows its source. */
	uint32_t innermost = builder->options->branches;
	u32_vector *way = &builder->last_way;

	TRY(keep_common_way(builder, entry));
	TRY_ALLOC(vector_reserve(way, entry->depth + 1));

	uint32_t node = *vector_last(way);

	for (uint32_t level = entry->depth - (way->count - 1); level-- > innermost;
	     way->items[way->count++] = node) {
		struct frame_steps steps = builder->frames.items[entry->frames[level]];

		while (steps.count--) {
			node = find_child(builder, node, builder->steps.items[steps.first + steps.count]);
			TRY_ALLOC(node != NO_ID);
		}
	}

	struct frame_steps sampled = builder->frames.items[entry->frames[innermost]];

	node = find_child(builder, node, builder->steps.items[sampled.first + sampled.count] | LEAF_BIT);
	TRY_ALLOC(node != NO_ID && vector_push(&builder->leaves, (struct leaf){ node, entry->weight }));
	return NULL;
}

/* Numbers the sprouts depth first, and stores them in that order. Leaves each one's number in `numbers`. */
static struct error *lay_out(struct builder *builder, u32_vector *numbers)
{
	const struct sprout *sprouts = builder->sprouts.items;
	size_t count = builder->sprouts.count;
	struct call_tree *tree = builder->tree;
	uint32_t next_root = 0;

	TRY_ALLOC(vector_resize(numbers, count) && vector_resize(&tree->nodes, count + 1));

	/* First they hold the number of descendants. */
	for (size_t i = count; i--;)
		if (sprouts[i].parent != NO_ID)
			numbers->items[sprouts[i].parent] += numbers->items[i] + 1;
	/* A node's `end` grows with each child that is placed, and so shows where the next one goes. */
	for (size_t i = 0; i < count; i++) {
		uint32_t parent = sprouts[i].parent == NO_ID ? NO_ID : numbers->items[sprouts[i].parent];
		uint32_t *next = parent == NO_ID ? &next_root : &tree->nodes.items[parent].end;
		uint32_t number = *next;

		*next += numbers->items[i] + 1;
		numbers->items[i] = number;
		tree->nodes.items[number] =
			(struct tree_node){ sprouts[i].step & ~LEAF_BIT, parent, number + 1 };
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
			&tree->sums.items[tree->nodes.items[numbers->items[leaf->sprout]].leaves_before + 1],
			leaf->weight);
	for (uint32_t i = 1; i <= leaves; i++)
		weight_add(&tree->sums.items[i], tree->sums.items[i - 1]);
	return NULL;
}

static struct error *build(struct builder *builder, const struct profile *profile)
{
	CLEANUP(vector_cleanup) u32_vector numbers = { 0 };

	for (uint32_t id = 0; id < engine_frame_count(builder->engine); id++)
		TRY(add_frame(builder, engine_frame(builder->engine, id)));
	vector_for_each(entry, &profile->entries)
		if (!call_tree_hides(builder->options, builder->engine, entry))
			TRY(add_entry(builder, entry));
	id_table_free(&builder->sprout_index);
	TRY(lay_out(builder, &numbers));
	if (builder->options->lists_leaves)
		vector_for_each(leaf, &builder->leaves)
			TRY_ALLOC(vector_push(&builder->tree->leaves, numbers.items[leaf->sprout]));
	return add_up_leaves(builder, &numbers);
}

struct error *call_tree_build(struct call_tree *tree, const struct engine *engine,
			      const struct profile *profile, const struct call_tree_options *options)
{
	struct builder builder = { tree, engine, options, sort_keys_aspects(&options->sort, false) };

	tree->labels.by_name = options->by_name;
	tree->labels.across_builds = engine->combined;

	struct error *error = build(&builder, profile);

	vector_free(&builder.frames);
	vector_free(&builder.steps);
	vector_free(&builder.sprouts);
	id_table_free(&builder.sprout_index);
	vector_free(&builder.leaves);
	vector_free(&builder.last_way);
	return error;
}

void call_tree_free(struct call_tree *tree)
{
	labels_free(&tree->labels);
	interner_free(&tree->contexts);
	map_free(&tree->steps);
	vector_free(&tree->nodes);
	vector_free(&tree->sums);
	vector_free(&tree->leaves);
}
