#include "query/grouping.h"

#include "query/columns/task.h"

struct builder {
	struct grouping *grouping;
	const struct query *query;
	bool narrows, has_lines;
	struct step last; /* neighbouring frames are often in one function */
	uint32_t last_id;
};

static struct error *add_step(struct builder *builder, struct frame_function function)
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
		.kind = function.frame->kind,
	};

	if (builder->last_id == NO_ID || memcmp(&step, &builder->last, sizeof(step)) != 0) {
		struct step *stored = map_put(&grouping->steps, &step);

		TRY_ALLOC(step.key != NO_ID && step.graph_key != NO_ID && stored);
		builder->last = *stored = step;
		builder->last_id = stored - grouping->steps.values.items;
	}
	TRY_ALLOC(vector_push(&grouping->frame_steps, builder->last_id));
	return NULL;
}

static struct error *add_frame(struct builder *builder, const struct frame *frame)
{
	u32_vector *steps = &builder->grouping->frame_steps;

	TRY(add_step(builder, frame_charged_function(frame)));
	/* As a caller it has the line of its call, which matters only where lines are shown. */
	if (frame->inlined_count && builder->has_lines)
		TRY(add_step(builder, (struct frame_function){ frame, &frame->location, &frame->location }));
	else
		TRY_ALLOC(vector_push(steps, builder->last_id));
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

static struct error *add_entries(struct grouping *grouping, const struct query *query)
{
	const struct profile *profile = grouping->profile;
	const struct profile_context *last = NULL;
	uint32_t id = NO_ID;

	TRY_ALLOC(vector_reserve(&grouping->entry_groups, profile->entries.count));
	vector_for_each(entry, &profile->entries) {
		/* A branch's source is in its frames, and all else in the context. */
		if (!last || profile->counts_branches || memcmp(last, entry->context, sizeof(*last)) != 0) {
			struct entry_group group = { entry->context->event,
						     keys_add_entry(&grouping->entry_keys, entry),
						     where_admits_entry(query->where, profile, entry) };

			id = interner_add(&grouping->groups, &group, sizeof(group));
			TRY_ALLOC(group.key != NO_ID && id != NO_ID);
			last = entry->context;
		}
		grouping->entry_groups.items[grouping->entry_groups.count++] =
			query->hide_unnamed && is_unnamed(profile, entry) ? NO_ID : id;
	}
	return NULL;
}

struct error *grouping_build(struct grouping *grouping, const struct profile *profile,
			     const struct query *query)
{
	struct cell_source source = { profile, query->names, query->by_name };
	unsigned needs = column_list_needs(&query->sort) | column_list_needs(&query->graph) |
			 column_list_needs(&query->where->columns);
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
	vector_for_each(frame, &profile->dictionary->frames)
		TRY(add_frame(&builder, *frame));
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
