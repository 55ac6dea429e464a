#include "analysis/stacks/flame.h"

#include "analysis/stacks/stable_name.h"
#include "query/columns/task.h"
#include "timeline/tasks.h"

/* A key's tag is a role and then a kind of code. Until rank_names(), its rank is the id of its name. */
enum {
	KIND_BITS = 4
};

/* What the levels of an entry follow from. Has no padding. */
struct level_source {
	struct profile_context context;
	uint32_t frame; /* the sampled one, if a level is about code */
};

static struct error *add_key(struct flame *flame, u64_vector *keys, const char *name, uint8_t tag)
{
	uint32_t id = interner_add(&flame->names, name, strlen(name));

	TRY_ALLOC(id != NO_ID && vector_push(keys, tree_key(id, tag)));
	return NULL;
}

static struct error *name_steps(struct flame *flame, const struct admitted *admitted)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	CLEANUP(buffer_free) struct buffer stable = { 0 };

	vector_for_each(step, &admitted->grouping.steps.values) {
		const char *name = admitted_function(admitted, step, &scratch);
		enum flame_role role = step->is_inlined ? FLAME_INLINED : FLAME_FUNCTION;

		if (flame->options.second_side)
			name = stable_name(name, step->kind, &stable);
		TRY(add_key(flame, &flame->keys.steps, name, role << KIND_BITS | step->kind));
	}
	TRY_ALLOC(!scratch.failed && !stable.failed);
	return NULL;
}

/* A text stands alone, and a number follows a word for what it is: "app", "process 12", "cpu 3". */
static void name_level(const struct column *column, const struct profile *profile,
		       const struct profile_entry *entry, struct buffer *name)
{
	const struct profile_context *context = entry->context;
	char scratch[TASK_NAME_SIZE];

	if (column == PID_COLUMN || column == TID_COLUMN) {
		buffer_printf(name, column == PID_COLUMN ? "process %d" : "thread %d",
			      column == PID_COLUMN ? context->pid : context->tid);
		return;
	}
	/* A tracepoint's field may be either. */
	if (column->type != COLUMN_TEXT || column->is_sparse)
		buffer_printf(name, "%s ", column->name);
	if (column_append_value(name, column, profile, entry) && name->size)
		return;
	name->size = 0;
	if (column == COMM_COLUMN)
		buffer_string(name, task_name(NULL, context->tid, scratch));
	else
		buffer_printf(name, "[no %s]", column->name);
}

static bool side_of(const struct flame *flame, const struct profile_entry *entry)
{
	return flame->options.second_side &&
	       entry_recording(flame->keys.grouping->profile, entry) >= flame->options.second_side;
}

static struct error *name_levels(struct flame *flame, const struct admitted *admitted)
{
	const struct profile *profile = admitted->grouping.profile;
	const struct flame_options *options = &flame->options;
	CLEANUP(interner_free) struct interner sources = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct tree_keys *keys = &flame->keys;
	bool of_code = false;

	for (size_t i = 0; i < options->groups.count; i++)
		of_code |= options->groups.items[i]->of_code;
	vector_for_each(entry, &profile->entries) {
		struct level_source source = { *entry->context, of_code ? entry->frames[0] : 0 };
		uint32_t event = options->second_side ? options->events[1] : source.context.event;
		bool side = side_of(flame, entry);

		if (!admitted_has(admitted, keys->entries.count) ||
		    (options->second_side && source.context.event != options->events[side])) {
			TRY_ALLOC(vector_push(&keys->entries, NO_ID));
			continue;
		}

		uint32_t known = interner_count(&sources),
			 run = interner_add(&sources, &source, sizeof(source));

		TRY_ALLOC(run != NO_ID && vector_push(&keys->entries, run));
		weight_add(&flame->events.items[event].total[side], entry->weight);
		if (run < known)
			continue;
		TRY_ALLOC(vector_push(&keys->levels, tree_key(event, 0)));
		for (size_t i = 0; i < options->groups.count; i++, name.size = 0) {
			name_level(options->groups.items[i], profile, entry, &name);
			TRY(add_key(flame, &keys->levels, buffer_text(&name), FLAME_GROUP << KIND_BITS));
		}
	}
	TRY_ALLOC(!name.failed);
	return NULL;
}

static int compare_names(const void *left, const void *right, void *names)
{
	return strcmp(interner_get(names, *(const uint32_t *)left).bytes,
		      interner_get(names, *(const uint32_t *)right).bytes);
}

static struct error *rank_names(struct flame *flame)
{
	CLEANUP(vector_cleanup) u32_vector ids = { 0 };
	CLEANUP(vector_cleanup) u32_vector ranks = { 0 };
	struct tree_keys *keys = &flame->keys;

	for (uint32_t id = 0; id < interner_count(&flame->names); id++)
		TRY_ALLOC(vector_push(&ids, id) && vector_push(&ranks, 0));
	if (!ids.count)
		return NULL;
	qsort_r(ids.items, ids.count, sizeof(*ids.items), compare_names, &flame->names);
	vector_for_each(id, &ids) {
		ranks.items[*id] = flame->names_by_rank.count;
		TRY_ALLOC(vector_push(&flame->names_by_rank, interner_get(&flame->names, *id).bytes));
	}
	vector_for_each(key, &keys->steps)
		*key = tree_key(ranks.items[tree_key_rank(*key)], *key);
	vector_for_each(key, &keys->levels)
		if ((key - keys->levels.items) % keys->level_count)
			*key = tree_key(ranks.items[tree_key_rank(*key)], *key);
	return NULL;
}

struct error *flame_build(struct flame *flame, const struct admitted *admitted,
			  const struct flame_options *options)
{
	flame->options = *options;
	flame->keys = (struct tree_keys){ &admitted->grouping, .level_count = 1 + options->groups.count };
	vector_for_each(event, &admitted->grouping.profile->dictionary->events)
		TRY_ALLOC(vector_push(&flame->events,
				      (struct flame_node){ (*event)->name, 0, (*event)->index }));
	TRY(name_steps(flame, admitted));
	TRY(name_levels(flame, admitted));
	return rank_names(flame);
}

struct walk {
	const struct flame *flame;
	const struct flame_visitor *visitor;
	VECTOR(struct flame_node) path;
};

static struct error *enter(void *context, uint32_t depth, uint64_t key)
{
	struct walk *walk = context;
	uint8_t tag = key;

	TRY_ALLOC(vector_reserve(&walk->path, depth + 1));
	if (depth)
		walk->path.items[depth] =
			(struct flame_node){ walk->flame->names_by_rank.items[tree_key_rank(key)], depth,
					     walk->path.items->event, tag >> KIND_BITS,
					     tag & ((1 << KIND_BITS) - 1) };
	else
		*walk->path.items = walk->flame->events.items[tree_key_rank(key)];
	return NULL;
}

static void end(void *context, uint32_t depth, uint32_t number)
{
	struct walk *walk = context;
	const struct profile_entry *entry = &walk->flame->keys.grouping->profile->entries.items[number];
	bool side = side_of(walk->flame, entry);

	weight_add(&walk->path.items[depth].self[side], entry->weight);
	weight_add(&walk->path.items[depth].total[side], entry->weight);
}

static struct error *descend(void *context, uint32_t depth)
{
	const struct walk *walk = context;

	return walk->visitor->enter(walk->visitor->context, &walk->path.items[depth]);
}

static void leave(void *context, uint32_t depth)
{
	const struct walk *walk = context;
	struct flame_node *node = &walk->path.items[depth];

	for (int side = 0; depth > 1 && side < 2; side++)
		weight_add(&node[-1].total[side], node->total[side]);
	walk->visitor->leave(walk->visitor->context, node);
}

struct error *flame_walk(const struct flame *flame, const struct flame_visitor *visitor)
{
	struct walk walk = { flame, visitor };
	struct error *error =
		tree_walk(&flame->keys, &(struct tree_visitor){ &walk, enter, end, descend,
								visitor->leave ? leave : NULL });

	vector_free(&walk.path);
	return error;
}

void flame_free(struct flame *flame)
{
	tree_keys_free(&flame->keys);
	interner_free(&flame->names);
	vector_free(&flame->names_by_rank);
	vector_free(&flame->events);
}
