#include "analysis/stacks/flame.h"

#include "analysis/stacks/stable_name.h"
#include "timeline/tasks.h"

struct node_place {
	uint32_t descendants, number, next;
};

struct builder {
	struct flame *flame;
	const struct profile *profile;
	const struct stack_list *list;
	const struct flame_options *options;
	VECTOR(struct flame_node) nodes; /* each after its parent */
	struct id_table index;
	VECTOR(const char *) names; /* for each listed frame its function, then those inlined there */
	u32_vector first_names; /* by listed frame */
	struct buffer scratch, stable;
};

static void builder_free(struct builder *builder)
{
	vector_free(&builder->nodes);
	id_table_free(&builder->index);
	vector_free(&builder->names);
	vector_free(&builder->first_names);
	buffer_free(&builder->scratch);
	buffer_free(&builder->stable);
}

static const char *intern(struct builder *builder, const char *name)
{
	return builder->scratch.failed || builder->stable.failed
		       ? NULL
		       : interner_text(&builder->flame->names, name, strlen(name));
}

static struct error *name_frames(struct builder *builder)
{
	vector_for_each(frame, &builder->list->frames) {
		TRY_ALLOC(vector_push(&builder->first_names, builder->names.count));
		for (uint32_t depth = 0; depth <= (*frame)->inlined_count; depth++) {
			const char *name = frame_function_at(*frame, depth, &builder->scratch);

			if (builder->options->second_side)
				name = stable_name(name, (*frame)->kind, &builder->stable);
			name = intern(builder, name);
			TRY_ALLOC(name && vector_push(&builder->names, name));
		}
	}
	return NULL;
}

/* Moves `*at` to its child of that name, which is interned, or NULL after a failure. */
static struct error *descend(struct builder *builder, uint32_t *at, const char *name, enum flame_role role,
			     enum code_kind kind)
{
	uint64_t hash = hash_pair(*at, (uintptr_t)name);
	struct flame_node made = { name, *at, .role = role, kind };

	TRY_ALLOC(name);
	id_table_for_each_match(probe, &builder->index, hash) {
		struct flame_node *node = &builder->nodes.items[probe.id];

		if (node->parent == *at && node->name == name) {
			node->role = min_u64(node->role, role);
			*at = probe.id;
			return NULL;
		}
	}
	made.depth = builder->nodes.items[*at].depth + 1;
	made.event = builder->nodes.items[*at].event;
	*at = builder->nodes.count;
	TRY_ALLOC(vector_push(&builder->nodes, made) && id_table_insert(&builder->index, hash, *at));
	return NULL;
}

static struct error *descend_to_id(struct builder *builder, uint32_t *at, const char *what, int32_t id)
{
	builder->scratch.size = 0;
	buffer_printf(&builder->scratch, "%s %d", what, id);
	return descend(builder, at, intern(builder, buffer_text(&builder->scratch)), FLAME_GROUP,
		       CODE_NATIVE);
}

static struct error *descend_groups(struct builder *builder, uint32_t *at, const struct listed_stack *stack)
{
	const struct profile_context *context = stack->entry->context;
	unsigned groups = builder->options->groups;
	char scratch[TASK_NAME_SIZE];
	const char *comm = task_name(stack->comm && *stack->comm ? stack->comm : NULL, context->tid, scratch);

	if (groups & GROUP_HOST)
		TRY(descend(builder, at, intern(builder, profile_host(builder->profile, context->host)),
			    FLAME_GROUP, CODE_NATIVE));
	if (groups & GROUP_PID)
		TRY(descend_to_id(builder, at, "process", context->pid));
	if (groups & GROUP_TID)
		TRY(descend_to_id(builder, at, "thread", context->tid));
	return groups & GROUP_COMM ? descend(builder, at, intern(builder, comm), FLAME_GROUP, CODE_NATIVE)
				   : NULL;
}

/* The first nodes are the events. */
static struct error *add_stack(struct builder *builder, const struct listed_stack *stack)
{
	const struct flame_options *options = builder->options;
	const struct profile_context *context = stack->entry->context;
	bool side = options->second_side && stack->recording >= options->second_side;
	uint32_t at = options->second_side ? options->events[1] : context->event;

	if (options->second_side && context->event != options->events[side])
		return NULL;
	TRY(descend_groups(builder, &at, stack));
	for (uint32_t level = stack->entry->depth; level--;) {
		uint32_t number = stack_list_frame(builder->list, stack, level);
		const struct frame *frame = builder->list->frames.items[number];
		const char **names = builder->names.items + builder->first_names.items[number];

		for (uint32_t depth = 0; depth <= frame->inlined_count; depth++)
			TRY(descend(builder, &at, names[depth], depth ? FLAME_INLINED : FLAME_FUNCTION,
				    frame->kind));
	}
	weight_add(&builder->nodes.items[at].self[side], stack->weight);
	return NULL;
}

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct flame_node *nodes = context, *a = &nodes[*(const uint32_t *)left],
				*b = &nodes[*(const uint32_t *)right];

	if (a->depth != b->depth || a->parent != b->parent)
		return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->parent, b->parent);
	return a->depth ? strcmp(a->name, b->name) : COMPARE(a->event, b->event);
}

/* Parents are placed before their children, each of which takes the next free part of its parent's range. */
static struct error *lay_out(struct builder *builder)
{
	struct flame_node *nodes = builder->nodes.items;
	CLEANUP(vector_cleanup) VECTOR(struct node_place) places = { 0 };
	CLEANUP(vector_cleanup) u32_vector order = { 0 };
	uint32_t next_event = 0;

	TRY_ALLOC(vector_resize(&places, builder->nodes.count));
	for (uint32_t i = builder->nodes.count; i--;) {
		struct flame_node *node = &nodes[i];

		for (int side = 0; side < 2; side++) {
			weight_add(&node->total[side], node->self[side]);
			if (node->depth)
				weight_add(&nodes[node->parent].total[side], node->total[side]);
		}
		if (node->depth)
			places.items[node->parent].descendants += places.items[i].descendants + 1;
		if (node->total[0].samples || node->total[1].samples)
			TRY_ALLOC(vector_push(&order, i));
	}
	TRY_ALLOC(vector_resize(&builder->flame->nodes, order.count));
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), compare_siblings, nodes);
	vector_for_each(i, &order) {
		struct flame_node node = nodes[*i];
		uint32_t *next = node.depth ? &places.items[node.parent].next : &next_event;

		places.items[*i].number = *next;
		places.items[*i].next = *next + 1;
		node.parent = node.depth ? places.items[node.parent].number : NO_ID;
		builder->flame->nodes.items[*next] = node;
		*next += places.items[*i].descendants + 1;
	}
	return NULL;
}

struct error *flame_build(struct flame *flame, const struct profile *profile, const struct stack_list *list,
			  const struct flame_options *options)
{
	CLEANUP(builder_free) struct builder builder = { flame, profile, list, options };

	vector_for_each(event, &profile->dictionary->events)
		TRY_ALLOC(vector_push(&builder.nodes, (struct flame_node){ (*event)->name, NO_ID,
									   .event = (*event)->index }));
	if (!builder.nodes.items)
		return NULL;
	TRY(name_frames(&builder));
	vector_for_each(stack, &list->stacks)
		TRY(add_stack(&builder, stack));
	return lay_out(&builder);
}

void flame_free(struct flame *flame)
{
	vector_free(&flame->nodes);
	interner_free(&flame->names);
}

struct error *flame_parse_groups(const char *text, unsigned *groups)
{
	static const char *const names[] = { "none", "host", "pid", "tid", "comm" };

	*groups = 0;
	do {
		size_t length = strcspn(text, ","), i = 0;

		while (i < ARRAY_SIZE(names) &&
		       (strlen(names[i]) != length || strncmp(names[i], text, length) != 0))
			i++;
		if (i == ARRAY_SIZE(names))
			return error_with_cure(
				error_new(ERROR_USAGE, "cannot group by '%.*s'", (int)length, text),
				"--group-by takes any of host, pid, tid and comm, or none");
		*groups |= 1U << i >> 1;
		text += length;
	} while (*text++);
	return NULL;
}
