#include "query/columns/code.h"
#include "view/html/parts.h"

static void extract_identity(const struct column *column, struct cell_source *source, struct cell *cell)
{
	struct cell_source exact = { source->profile, .code = source->code };
	struct cell symbol = column_extract(SYMBOL_COLUMN, &exact);

	(void)column;
	*cell = (struct cell){ .number = symbol.text ? symbol.number : 0, .is_known = true };
}

const struct column page_function_column = {
	"start", "Start", COLUMN_ADDRESS, .of_code = true, .of_function = true, .extract = extract_identity
};

static int compare_steps(const void *left, const void *right, void *context)
{
	const struct grouping *grouping = context;
	const struct step *a = grouping_step(grouping, *(const uint32_t *)left);
	const struct step *b = grouping_step(grouping, *(const uint32_t *)right);

	return keys_compare(&grouping->code_keys, a->key, b->key) ?: COMPARE(a->is_inlined, b->is_inlined) ?: COMPARE(a->kind, b->kind);
}

static struct page_function function_of(const struct admitted *admitted, const struct step *step)
{
	const struct cell *identity = admitted_cell(admitted, step, &page_function_column);

	return (struct page_function){ admitted_cell(admitted, step, SYMBOL_COLUMN)->text,
				       admitted_cell(admitted, step, DSO_COLUMN)->text, step->kind,
				       step->is_inlined, identity ? identity->number : 0 };
}

static void find_frames(struct page_functions *functions, const struct admitted *admitted)
{
	for (uint32_t id = 0; id < admitted->has_frame.count; id++) {
		if (!admitted->has_frame.items[id])
			continue;

		const struct frame *frame = profile_frame(admitted->grouping.profile, id);
		uint32_t step = *grouping_calls(&admitted->grouping, id).first;
		const struct frame **first = &functions->all.items[functions->numbers.items[step]].frame;

		if (!*first || frame->key.offset < (*first)->key.offset)
			*first = frame;
	}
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
		if (id == used.items || compare_steps(id - 1, id, (void *)grouping))
			TRY_ALLOC(vector_push(&functions->all,
					      function_of(admitted, grouping_step(grouping, *id))));
		functions->numbers.items[*id] = functions->all.count - 1;
	}
	find_frames(functions, admitted);
	return NULL;
}
