#include "query/grouping.h"

#include "query/columns/task.h"

enum {
	FRAMES_PER_RECENT_FUNCTION = 4,
	MAX_RECENT_FUNCTIONS = 1 << 16,
	RECENT_CONTEXTS = 64,
	FETCH_AHEAD = 16
};

/* All that the cell of a column `of_function` depends on. */
struct function_identity {
	const char *symbol, *function, *tier;
	const struct object *object;
	uint64_t start;
	uint16_t mode;
	uint8_t kind, is_inlined;
};

struct recent_function {
	struct function_identity identity;
	uint32_t step;
};

struct builder {
	struct grouping *grouping;
	const struct query *query;
	bool narrows, has_lines;
	struct step last; /* neighbouring frames are often in one function */
	uint32_t last_id;
	VECTOR(struct recent_function) recent; /* by hash; empty if the places in a function can differ */
};

static void builder_free(struct builder *builder)
{
	vector_free(&builder->recent);
}

/* Leaves its id in `last_id`. */
static struct error *make_step(struct builder *builder, struct frame_function function)
{
	struct grouping *grouping = builder->grouping;
	const struct query *query = builder->query;
	struct step step = {
		.key = keys_add_function(&grouping->code_keys, function),
		.graph_key = query->graph.count ? keys_add_function(&grouping->graph_keys, function) : 0,
		.match = query->hide_unnamed && !function.function->symbol ? FUNCTION_UNMATCHED
			 : builder->narrows ? where_match_function(query->where, grouping->profile, function)
					    : FUNCTION_MATCHED,
		.is_inlined = function.function != &function.frame->location,
		.kind = frame_shown_kind(function.frame),
	};

	if (builder->last_id == NO_ID || memcmp(&step, &builder->last, sizeof(step)) != 0) {
		struct step *stored = map_put(&grouping->steps, &step);

		TRY_ALLOC(step.key != NO_ID && step.graph_key != NO_ID && stored);
		builder->last = *stored = step;
		builder->last_id = stored - grouping->steps.values.items;
	}
	return NULL;
}

static struct function_identity identity_of(struct frame_function function)
{
	const struct frame *frame = function.frame;
	bool is_inlined = function.function != &frame->location;

	return (struct function_identity){ function.function->symbol,
					   is_inlined ? NULL : frame->function,
					   frame->tier,
					   frame->key.object,
					   is_inlined ? 0 : frame->symbol_start,
					   frame->key.mode,
					   frame->kind,
					   is_inlined };
}

static bool is_same_function(const struct function_identity *a, const struct function_identity *b)
{
	return a->symbol == b->symbol && a->function == b->function && a->tier == b->tier &&
	       a->object == b->object && a->start == b->start && a->mode == b->mode && a->kind == b->kind &&
	       a->is_inlined == b->is_inlined;
}

static struct error *add_step(struct builder *builder, struct frame_function function)
{
	struct recent_function made = { identity_of(function) }, *recent = &made;
	bool is_kept = builder->recent.count && made.identity.symbol;

	if (is_kept)
		recent =
			&builder->recent
				 .items[hash_pair((uintptr_t)made.identity.symbol, made.identity.is_inlined) &
					(builder->recent.count - 1)];
	if (!is_kept || !is_same_function(&recent->identity, &made.identity)) {
		TRY(make_step(builder, function));
		made.step = builder->last_id;
		*recent = made;
	}
	TRY_ALLOC(vector_push(&builder->grouping->frame_steps, recent->step));
	return NULL;
}

static bool tells_places_apart(const struct column_list *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		if (columns->items[i]->of_code && !columns->items[i]->of_function)
			return true;
	return false;
}

/* A function has many frames, and its cells need to be extracted for only one of them. */
static struct error *prepare_recent(struct builder *builder)
{
	size_t frames = builder->grouping->profile->dictionary->frames.count, count = 1;

	if (builder->narrows || tells_places_apart(&builder->query->sort) ||
	    tells_places_apart(&builder->query->graph))
		return NULL;
	while (count < min_u64(frames / FRAMES_PER_RECENT_FUNCTION, MAX_RECENT_FUNCTIONS))
		count *= 2;
	TRY_ALLOC(vector_resize(&builder->recent, count));
	return NULL;
}

static struct error *add_frame(struct builder *builder, const struct frame *frame)
{
	u32_vector *steps = &builder->grouping->frame_steps;

	TRY(add_step(builder, frame_charged_function(frame)));

	uint32_t charged = *vector_last(steps);

	/* As a caller it has the line of its call, which matters only where lines are shown. */
	if (frame->inlined_count && builder->has_lines)
		TRY(add_step(builder, (struct frame_function){ frame, &frame->location, &frame->location }));
	else
		TRY_ALLOC(vector_push(steps, charged));
	for (uint32_t i = frame->inlined_count; i--;)
		TRY(add_step(builder,
			     (struct frame_function){ frame, &frame->inlined[i], &frame->inlined[i] }));
	TRY_ALLOC(vector_push(&builder->grouping->first_steps, steps->count));
	return NULL;
}

static bool is_unnamed(const struct profile *profile, const struct profile_entry *entry)
{
	return !profile_frame(profile, entry->frames[0])->location.symbol ||
	       !profile_frame(profile, entry->frames[profile->counts_branches])->location.symbol;
}

static struct error *add_group(struct grouping *grouping, const struct query *query,
			       const struct profile_entry *entry, uint32_t *id)
{
	struct entry_group group = { entry->context->event, keys_add_entry(&grouping->entry_keys, entry),
				     where_admits_entry(query->where, grouping->profile, entry) };

	*id = interner_add(&grouping->groups, &group, sizeof(group));
	TRY_ALLOC(group.key != NO_ID && *id != NO_ID);
	return NULL;
}

static struct error *add_entries(struct grouping *grouping, const struct query *query)
{
	const struct profile *profile = grouping->profile;
	struct {
		const struct profile_context *context;
		uint32_t group;
	} known[RECENT_CONTEXTS] = { 0 }, *recent;

	TRY_ALLOC(vector_reserve(&grouping->entry_groups, profile->entries.count));
	vector_for_each(entry, &profile->entries) {
		if (vector_last(&profile->entries) - entry >= FETCH_AHEAD)
			prefetch(entry[FETCH_AHEAD].context);
		recent = &known[hash_bytes(entry->context, sizeof(*entry->context)) % RECENT_CONTEXTS];
		/* A branch's source is in its frames, and all else in the context. */
		if (!recent->context || profile->counts_branches ||
		    memcmp(recent->context, entry->context, sizeof(*entry->context)) != 0) {
			TRY(add_group(grouping, query, entry, &recent->group));
			recent->context = entry->context;
		}
		grouping->entry_groups.items[grouping->entry_groups.count++] =
			query->hide_unnamed && is_unnamed(profile, entry) ? NO_ID : recent->group;
	}
	return NULL;
}

struct error *grouping_build(struct grouping *grouping, const struct profile *profile,
			     const struct query *query)
{
	struct cell_source source = { profile, query->names, query->by_name };
	unsigned needs = column_list_needs(&query->sort) | column_list_needs(&query->graph) |
			 column_list_needs(&query->where->columns);
	CLEANUP(builder_free)
	struct builder builder = { grouping, query, where_narrows(query->where), needs & NEEDS_LINES,
				   .last_id = NO_ID };

	grouping->profile = profile;
	if (!source.names && columns_have_ids(&query->sort)) {
		TRY(task_names_build(&grouping->names, profile));
		source.names = &grouping->names;
	}
	keys_start(&grouping->entry_keys, &query->sort, false, &source);
	keys_start(&grouping->code_keys, &query->sort, true, &source);
	keys_start(&grouping->graph_keys, &query->graph, true, &source);
	TRY_ALLOC(vector_push(&grouping->first_steps, 0));
	TRY(prepare_recent(&builder));
	vector_for_each(frame, &profile->dictionary->frames)
		TRY(add_frame(&builder, *frame));
	builder_free(&builder);
	keys_finish(&grouping->code_keys);
	keys_finish(&grouping->graph_keys);
	interner_free(&grouping->steps.keys);
	return add_entries(grouping, query);
}

void grouping_free(struct grouping *grouping)
{
	keys_free(&grouping->entry_keys);
	keys_free(&grouping->code_keys);
	keys_free(&grouping->graph_keys);
	interner_free(&grouping->groups);
	vector_free(&grouping->entry_groups);
	map_free(&grouping->steps);
	vector_free(&grouping->frame_steps);
	vector_free(&grouping->first_steps);
	task_names_free(&grouping->names);
}
