#include "analysis/memory/memory.h"

#include "query/columns/code.h"
#include "query/columns/task.h"

static struct error *add_entries(struct memory_table *table)
{
	const struct grouping *grouping = &table->grouping;
	const struct profile *profile = grouping->profile;
	CLEANUP(interner_free) struct interner rows = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct entry_group *group = grouping_group(grouping, grouping->entry_groups.items[i]);
		const struct step *step = grouping_step(
			grouping,
			grouping_charged(grouping, grouping_stack(grouping, &profile->entries.items[i])));
		const uint32_t key[] = { group->key, step->key };

		if (!group->is_admitted || step->match != FUNCTION_MATCHED)
			continue;

		uint32_t row = interner_add(&rows, key, sizeof(key));

		TRY_ALLOC(row != NO_ID &&
			  (row < table->rows.count ||
			   vector_push(&table->rows, (struct memory_row){ group->key, step->key, row })));
		access_figures_add(&table->rows.items[row].figures, &profile->figures.items[i]);
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct memory_row *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(b->figures.samples, a->figures.samples) ?: COMPARE(a->order, b->order);
}

struct error *memory_table_fill(struct memory_table *table, const struct profile *profile,
				const struct where *where)
{
	static const struct task_names no_names;
	const struct access_summary *summary = table->summary;

	for (size_t i = 0; i < table->sort.count; i++) {
		const struct column *column = table->sort.items[i];

		if (column == TID_COLUMN && !column_list_has(&table->sort, PID_COLUMN))
			TRY(column_list_add(&table->keys, PID_COLUMN));
		TRY(column_list_add(&table->keys, column));
		if (column == SYMBOL_COLUMN && !column_list_has(&table->sort, DSO_COLUMN))
			TRY(column_list_add(&table->keys, DSO_COLUMN));
	}
	TRY(grouping_build(
		&table->grouping, profile,
		&(struct query){ .sort = table->keys, .where = where, .names = &no_names, .by_name = true }));
	TRY(add_entries(table));
	vector_for_each(row, &table->rows) {
		for (size_t i = 0; i < OPERATION_COUNT; i++)
			if (summary->counts[i])
				row->weight += row->figures.costs[i] /
					       (summary->periods[i] / (double)summary->counts[i]);
		table->weight += row->weight;
		table->samples += row->figures.samples;
	}
	vector_sort(&table->rows, compare_rows);
	return NULL;
}

const struct cell *memory_table_cell(const struct memory_table *table, const struct memory_row *row,
				     const struct column *column)
{
	return column->of_code ? keys_cell(&table->grouping.code_keys, row->code_key, column)
			       : keys_cell(&table->grouping.entry_keys, row->entry_key, column);
}

void memory_table_free(struct memory_table *table)
{
	grouping_free(&table->grouping);
	vector_free(&table->rows);
}
