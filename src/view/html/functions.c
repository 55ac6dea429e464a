#include "base/search.h"
#include "base/text.h"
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

int page_functions_compare(const void *left, const void *right)
{
	const struct page_function *a = left, *b = right;
	int order = text_compare(a->symbol, b->symbol) ?: text_compare(a->object, b->object);

	order = order ?: COMPARE(a->is_inlined, b->is_inlined);
	return order ?: COMPARE(a->start, b->start) ?: COMPARE(a->kind, b->kind);
}

/* Its number is the step's, for the time being. */
static struct page_function function_of(const struct admitted *admitted, uint32_t id)
{
	const struct step *step = grouping_step(&admitted->grouping, id);
	const struct cell *identity = admitted_cell(admitted, step, &page_function_column);

	return (struct page_function){ admitted_cell(admitted, step, SYMBOL_COLUMN)->text,
				       admitted_cell(admitted, step, DSO_COLUMN)->text,
				       step->kind,
				       step->is_inlined,
				       identity ? identity->number : 0,
				       .number = id };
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
	uint32_t count = 0;

	TRY_ALLOC(vector_resize(&functions->numbers, grouping->steps.values.count));
	for (uint32_t frame = 0; frame < admitted->has_frame.count; frame++) {
		struct step_range range = grouping_calls(grouping, frame);

		for (const uint32_t *step = range.first; admitted->has_frame.items[frame] && step < range.end;
		     step++)
			TRY_ALLOC(functions->numbers.items[*step]++ ||
				  vector_push(&functions->all, function_of(admitted, *step)));
	}
	vector_sort(&functions->all, page_functions_compare);
	vector_for_each(function, &functions->all) {
		uint32_t step = function->number;

		if (!count || page_functions_compare(&functions->all.items[count - 1], function)) {
			function->number = count;
			functions->all.items[count++] = *function;
		}
		functions->numbers.items[step] = count - 1;
	}
	functions->all.count = count;
	find_frames(functions, admitted);
	return NULL;
}

static int fitness(const struct page_function *function, const struct page_function *wanted, const char *file)
{
	if (!wanted->is_inlined)
		return function->is_inlined ? 0
		       : !function->start   ? 1
					    : 2 * (function->start == wanted->start);
	return function->is_inlined ? 3 : 1 + !text_compare(function->frame->location.file, file);
}

int page_functions_find(const struct page_functions *functions, const struct page_function *wanted,
			const char *file)
{
	const struct page_function *all = functions->all.items, first = { wanted->symbol, wanted->object };
	int best = 0, number = -1;

	for (size_t i = search_boundary(at, 0, functions->all.count,
					page_functions_compare(&all[at], &first) < 0);
	     i < functions->all.count && !text_compare(all[i].symbol, first.symbol) &&
	     !text_compare(all[i].object, first.object);
	     i++)
		if (fitness(&all[i], wanted, file) > best) {
			best = fitness(&all[i], wanted, file);
			number = (int)all[i].number;
		}
	return number;
}

void page_functions_free(struct page_functions *functions)
{
	vector_free(&functions->all);
	vector_free(&functions->numbers);
}
