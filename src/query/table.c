/*
 * Stacks are walked from the outermost caller in, and the next one usually starts as the last one did. A row
 * is open while it is on the path, and its total grows by all that was counted meanwhile. So shared callers
 * cost nothing, and no tree is built.
 */
#include "query/table.h"

#include "query/entry_order.h"

/* What is known about a key in the group that is being counted. */
struct key_state {
	uint32_t group_plus_one; /* that the rest is about */
	uint32_t row;
	bool is_open;

	/* The row's, until its group ends. Here they are in the cache line that is read anyway. */
	bool only_inlined;
	uint32_t depth;
	struct weight total;
};

struct open_row {
	uint32_t key;
	struct weight counted_before;
};

/* The state of the path before one of its frames. */
struct path_mark {
	uint32_t open_rows, calls;
};

struct counter {
	struct table *table;
	const struct table_options *options;
	VECTOR(struct key_state) states;
	VECTOR(struct open_row) open; /* has room for every key, and one more */
	VECTOR(struct path_mark) marks; /* one more than the path has frames */
	struct entry_stack path;
	struct weight counted;
	size_t finished_rows; /* those of the groups that have ended */
	u32_vector order; /* of the entries, by group */
};

static void counter_free(struct counter *counter)
{
	vector_free(&counter->states);
	vector_free(&counter->open);
	vector_free(&counter->marks);
	vector_free(&counter->order);
}

static inline struct error *open_row(struct counter *counter, uint32_t group, const struct step *step,
				     uint32_t depth)
{
	struct table *table = counter->table;
	struct key_state *state = &counter->states.items[step->key];

	if (state->group_plus_one != group + 1) {
		*state = (struct key_state){ group + 1, table->rows.count, .only_inlined = true, depth };
		TRY_ALLOC(vector_push(&table->rows, (struct row){ group, step->key }));
	}
	state->only_inlined &= step->is_inlined;
	state->depth = depth < state->depth ? depth : state->depth;
	/* Whether a function recurses is hard to predict, so this has no branch. */
	counter->open.items[counter->open.count] = (struct open_row){ step->key, counter->counted };
	counter->open.count += !state->is_open;
	state->is_open = true;
	return NULL;
}

static inline void close_rows(struct counter *counter, size_t left)
{
	while (counter->open.count > left) {
		const struct open_row *open = &counter->open.items[--counter->open.count];
		struct key_state *state = &counter->states.items[open->key];

		weight_add(&state->total, weight_less(counter->counted, open->counted_before));
		state->is_open = false;
	}
}

static void end_group(struct counter *counter)
{
	close_rows(counter, 0);
	counter->path.depth = 0;
	for (; counter->finished_rows < counter->table->rows.count; counter->finished_rows++) {
		struct row *row = &counter->table->rows.items[counter->finished_rows];
		const struct key_state *state = &counter->states.items[row->key];

		row->only_inlined = state->only_inlined;
		row->depth = state->depth;
		row->total = state->total;
	}
}

static inline void charge(const struct counter *counter, struct row *row, const struct profile_entry *entry)
{
	weight_add(&row->self, entry->weight);
	if (!counter->options->by_mode)
		return;

	uint16_t mode = profile_entry_mode(counter->table->grouping->profile, entry);

	row->kernel_period += mode == PERF_RECORD_MISC_KERNEL ? entry->weight.period : 0;
	row->user_period += mode == PERF_RECORD_MISC_USER ? entry->weight.period : 0;
}

static struct error *count_entry(struct counter *counter, uint32_t group, const struct profile_entry *entry)
{
	const struct grouping *grouping = counter->table->grouping;
	struct entry_stack stack = grouping_stack(grouping, entry);
	uint32_t common = stacks_common_depth(stack, counter->path);

	TRY_ALLOC(stack.depth < counter->marks.count || vector_resize(&counter->marks, stack.depth + 1));

	struct path_mark *mark = &counter->marks.items[common];
	uint32_t calls = mark->calls;

	close_rows(counter, mark->open_rows);
	counter->path = stack;
	for (uint32_t level = stack.depth - common; level--;) {
		struct step_range range = grouping_calls(grouping, stack.frames[level]);

		for (const uint32_t *id = range.first; id < range.end; id++, calls++)
			if (grouping_step(grouping, *id)->match == FUNCTION_MATCHED)
				TRY(open_row(counter, group, grouping_step(grouping, *id), calls));
		*++mark = (struct path_mark){ counter->open.count, calls };
	}

	const struct step *charged = grouping_step(grouping, grouping_charged(grouping, stack));

	if (charged->match == FUNCTION_MATCHED) {
		TRY(open_row(counter, group, charged, calls));
		charge(counter, &counter->table->rows.items[counter->states.items[charged->key].row], entry);
	}
	if (charged->match == FUNCTION_MATCHED || (counter->options->callers && counter->open.count))
		weight_add(&counter->table->sections.items[entry->context->event].admitted, entry->weight);
	weight_add(&counter->counted, entry->weight);
	return NULL;
}

static void leave_out_hidden(struct table *table)
{
	const struct grouping *grouping = table->grouping;

	for (uint32_t i = 0; i < grouping->entry_groups.count; i++) {
		if (grouping->entry_groups.items[i] != NO_ID)
			continue;

		const struct profile_entry *entry = &grouping->profile->entries.items[i];
		struct section *section = &table->sections.items[entry->context->event];

		section->all = weight_less(section->all, entry->weight);
	}
}

static struct error *count(struct table *table, const struct table_options *options)
{
	const struct grouping *grouping = table->grouping;
	CLEANUP(counter_free) struct counter counter = { table, options };
	uint32_t last_group = NO_ID;

	TRY_ALLOC(vector_resize(&counter.states, keys_count(&grouping->code_keys)) &&
		  vector_reserve(&counter.open, counter.states.count + 1));
	leave_out_hidden(table);
	TRY(entries_order(grouping, &counter.order));
	vector_for_each(index, &counter.order) {
		uint32_t group = grouping->entry_groups.items[*index];

		entries_prefetch(grouping, &counter.order, index - counter.order.items);
		if (group != last_group)
			end_group(&counter);
		last_group = group;
		if (grouping_group(grouping, group)->is_admitted)
			TRY(count_entry(&counter, group, &grouping->profile->entries.items[*index]));
	}
	end_group(&counter);
	return NULL;
}

struct row_order {
	const struct grouping *grouping;
	bool by_total;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	const struct grouping *grouping = ((const struct row_order *)context)->grouping;
	const struct entry_group *first = grouping_group(grouping, a->group),
				 *second = grouping_group(grouping, b->group);
	int order = COMPARE(first->event, second->event);

	/* Of two with the same total, the one with less of its own is likely the caller, and comes first. */
	if (((const struct row_order *)context)->by_total) {
		order = order ? order : COMPARE(b->total.period, a->total.period);
		order = order ? order : COMPARE(a->self.period, b->self.period);
	}
	order = order ? order : COMPARE(b->self.period, a->self.period);
	order = order ? order : COMPARE(b->self.samples, a->self.samples);
	if (!order && !a->self.samples)
		order = COMPARE(b->total.period, a->total.period);
	order = order ? order : keys_compare(&grouping->entry_keys, first->key, second->key);
	/* A chain of callers that have no samples of their own reads from the top down. */
	if (!order && !a->self.samples)
		order = COMPARE(a->depth, b->depth);
	return order ? order : keys_compare(&grouping->code_keys, a->key, b->key);
}

static void order_rows(struct table *table, const struct table_options *options)
{
	size_t kept = 0;

	vector_for_each(row, &table->rows)
		if (options->callers || row->self.samples)
			table->rows.items[kept++] = *row;
	table->rows.count = kept;
	if (kept)
		qsort_r(table->rows.items, kept, sizeof(struct row), compare_rows,
			&(struct row_order){ table->grouping, options->by_total });
	vector_for_each(row, &table->rows) {
		struct section *section =
			&table->sections.items[grouping_group(table->grouping, row->group)->event];

		if (!section->row_count++)
			section->rows = row;
	}
}

static struct error *fill(struct table *table, const struct grouping *grouping,
			  const struct table_options *options)
{
	const struct profile *profile = grouping->profile;

	table->grouping = grouping;
	for (uint32_t i = 0; i < profile_event_count(profile); i++)
		TRY_ALLOC(vector_push(&table->sections,
				      (struct section){ profile_event(profile, i), profile->totals.items[i],
							.lost = profile->dictionary->lost.items[i] }));
	return count(table, options);
}

/*
 * Counts the same stacks once more, which makes the same rows in the same order. No other table pays for it.
 */
static struct error *add_plain_periods(struct table *table, const struct table_options *options)
{
	const struct profile *weighed = table->grouping->profile;
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(table_free) struct table plain = { 0 };
	struct grouping grouping = *table->grouping;

	TRY(profile_reset_like(&profile, weighed));
	for (size_t i = 0; i < weighed->entries.count; i++) {
		struct profile_entry entry = weighed->entries.items[i];

		entry.weight.period = weighed->plain_periods.items[i];
		TRY(profile_borrow(&profile, &entry));
	}
	grouping.profile = &profile;
	TRY(fill(&plain, &grouping, options));
	for (size_t i = 0; i < plain.rows.count; i++) {
		table->rows.items[i].plain_self = plain.rows.items[i].self.period;
		table->rows.items[i].plain_total = plain.rows.items[i].total.period;
	}
	for (size_t i = 0; i < plain.sections.count; i++) {
		table->sections.items[i].plain_all = plain.sections.items[i].all.period;
		table->sections.items[i].plain_admitted = plain.sections.items[i].admitted.period;
	}
	return NULL;
}

struct error *table_build(struct table *table, const struct grouping *grouping,
			  const struct table_options *options)
{
	TRY(fill(table, grouping, options));
	if (grouping->profile->plain_periods.count)
		TRY(add_plain_periods(table, options));
	order_rows(table, options);
	return NULL;
}

const struct cell *table_cell(const struct table *table, const struct row *row, const struct column *column)
{
	const struct grouping *grouping = table->grouping;

	return column->of_code
		       ? keys_cell(&grouping->code_keys, row->key, column)
		       : keys_cell(&grouping->entry_keys, grouping_group(grouping, row->group)->key, column);
}

void table_free(struct table *table)
{
	vector_free(&table->rows);
	vector_free(&table->sections);
}
