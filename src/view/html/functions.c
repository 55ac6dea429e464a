#include "query/columns/code.h"
#include "view/html/parts.h"

static int compare_steps(const void *left, const void *right, void *context)
{
	const struct grouping *grouping = context;
	const struct step *a = grouping_step(grouping, *(const uint32_t *)left);
	const struct step *b = grouping_step(grouping, *(const uint32_t *)right);

	return keys_compare(&grouping->code_keys, a->key, b->key) ?: COMPARE(a->kind, b->kind);
}

struct error *page_functions_number(struct page_functions *functions, const struct admitted *admitted)
{
	const struct grouping *grouping = &admitted->grouping;
	CLEANUP(vector_cleanup) u32_vector used = { 0 };

	TRY_ALLOC(vector_resize(&functions->numbers, grouping->steps.values.count));
	for (uint32_t frame = 0; frame < admitted->has_frame.count; frame++) {
		struct step_range range = grouping_calls(grouping, frame);

		for (const uint32_t *step = range.first; admitted->has_frame.items[frame] && step < range.end;
		     step++)
			TRY_ALLOC(functions->numbers.items[*step]++ || vector_push(&used, *step));
	}
	if (used.count)
		qsort_r(used.items, used.count, sizeof(*used.items), compare_steps, (void *)grouping);
	vector_for_each(id, &used) {
		const struct step *step = grouping_step(grouping, *id);

		if (id == used.items || compare_steps(id - 1, id, (void *)grouping))
			TRY_ALLOC(vector_push(
				&functions->all,
				(struct page_function){ admitted_cell(admitted, step, SYMBOL_COLUMN)->text,
							admitted_cell(admitted, step, DSO_COLUMN)->text,
							step->kind }));
		functions->numbers.items[*id] = functions->all.count - 1;
	}
	return NULL;
}
