#include "analysis/stacks/admitted.h"

#include "query/columns/code.h"

static bool admits(const struct grouping *grouping, const struct profile_entry *entry, uint32_t group)
{
	enum function_match match = FUNCTION_UNMATCHED;

	for (uint32_t level = 0; level < entry->depth; level++) {
		struct step_range range = grouping_calls(grouping, entry->frames[level]);

		for (const uint32_t *step = range.first; step < range.end; step++)
			match = max_u64(match, grouping_step(grouping, *step)->match);
	}
	return match == FUNCTION_MATCHED && grouping_group(grouping, group)->is_admitted;
}

struct error *admitted_build(struct admitted *admitted, const struct profile *profile,
			     const struct where *where, const struct column_list *columns)
{
	struct query query = { *columns, .where = where, .by_name = true };
	bool narrows = where_narrows(where);

	TRY(column_list_add(&query.sort, SYMBOL_COLUMN));
	TRY(column_list_add(&query.sort, DSO_COLUMN));
	TRY(grouping_build(&admitted->grouping, profile, &query));
	TRY_ALLOC(vector_resize(&admitted->has_frame, profile_frame_count(profile)) &&
		  vector_resize(&admitted->totals, profile_event_count(profile)));

	uint32_t *groups = admitted->grouping.entry_groups.items;
	bool *has_frame = admitted->has_frame.items;

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry entry = profile->entries.items[i];

		if (narrows && !admits(&admitted->grouping, &entry, groups[i])) {
			groups[i] = NO_ID;
			continue;
		}
		for (uint32_t level = 0; level < entry.depth; level++)
			has_frame[entry.frames[level]] = true;
		admitted->sampled_events += !admitted->totals.items[entry.context->event].samples;
		weight_add(&admitted->totals.items[entry.context->event], entry.weight);
	}
	return NULL;
}

void admitted_free(struct admitted *admitted)
{
	grouping_free(&admitted->grouping);
	vector_free(&admitted->has_frame);
	vector_free(&admitted->totals);
}

const char *function_name(const char *symbol, const char *object, enum code_kind kind, struct buffer *scratch)
{
	if (symbol && *symbol)
		return symbol;
	if (kind == CODE_JIT)
		return ANY_JIT_NAME;
	if (*object == '[')
		return object;
	scratch->size = 0;
	buffer_printf(scratch, "[%s]", object);
	return buffer_text(scratch);
}

const char *admitted_function(const struct admitted *admitted, const struct step *step,
			      struct buffer *scratch)
{
	return function_name(admitted_cell(admitted, step, SYMBOL_COLUMN)->text,
			     admitted_cell(admitted, step, DSO_COLUMN)->text, step->kind, scratch);
}
