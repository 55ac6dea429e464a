#include "analysis/diff/stable_keys.h"

#include "analysis/stacks/stable_name.h"
#include "base/text.h"
#include "query/columns/code.h"

struct error *stable_keys_build(struct keys *keys, const struct admitted *admitted,
				const struct column_list *sort, u32_vector *by_step)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	CLEANUP(buffer_free) struct buffer stable = { 0 };

	keys_start(keys, sort, true, &admitted->grouping.code_keys.source);
	vector_for_each(step, &admitted->grouping.steps.values) {
		const char *name =
			stable_name(admitted_function(admitted, step, &scratch), step->kind, &stable);
		struct cell cells[MAX_COLUMNS];

		for (size_t i = 0; i < keys->columns.count; i++) {
			const struct column *column = keys->columns.items[i];

			cells[i] = *admitted_cell(admitted, step, column);
			if (cells[i].is_function) {
				cells[i].text = name;
				cells[i].kind = step->kind;
			} else if (column == DSO_COLUMN && step->kind == CODE_JIT) {
				cells[i].text = ANY_JIT_NAME;
			} else if (column->needs & NEEDS_LINES && cells[i].text) {
				cells[i].text = path_last_part(cells[i].text);
			}
		}
		TRY_ALLOC(vector_push(by_step, keys_add_cells(keys, cells)) &&
			  *vector_last(by_step) != NO_ID);
	}
	TRY_ALLOC(!scratch.failed && !stable.failed);
	return NULL;
}
