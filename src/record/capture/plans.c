#include "record/capture/plans.h"

struct function_key {
	const struct image *image;
	uint64_t entry;
};

static struct error *make_body(struct capture_plans *plans, struct image *image,
			       const struct routine *routine, struct value_body **body)
{
	struct binary **binary = map_put(&plans->binaries, &image);

	TRY_ALLOC(binary);
	*binary = *binary ?: arena_copy(&plans->arena, &(struct binary){ .image = image }, sizeof(**binary));
	*body = arena_zero(&plans->arena, 1, sizeof(**body));
	TRY_ALLOC(*binary && *body);
	return value_body_init(*body, *binary, routine, &plans->arena);
}

struct error *capture_plans_find(struct capture_plans *plans, struct image *image, struct elf_address entry,
				 const char *name, const struct call_plan **plan)
{
	struct function_key key = { image, entry.value };
	struct planned_function *function = map_put(&plans->functions, &key);
	const struct routine *routine;

	TRY_ALLOC(function);
	if (!function->name) {
		function->name = name;
		TRY(image_routine_at(image, entry, &routine));
		routine = routine_outermost(routine);
		if (routine && routine->entry.value == entry.value)
			TRY(make_body(plans, image, routine, &function->body));
		TRY(call_plan_make(image, function->body, name, plans->request, &plans->arena,
				   &function->plan));
	}
	*plan = function->plan;
	return NULL;
}

struct error *capture_plans_check(const struct capture_plans *plans, bool has_returns)
{
	const struct planned_function *best = plans->functions.values.items;
	uint64_t used = 0;

	vector_for_each(function, &plans->functions.values) {
		if (!function->plan)
			continue;
		best = best->plan ? best : function;
		used |= function->plan->used_expressions;
		if (!has_returns && function->plan->at_exit.count > 1)
			return error_with_cure(error_new(ERROR_USAGE, "--show '%s' is read as %s returns",
							 function->plan->at_exit.items[1].name,
							 function->name),
					       "add --returns");
	}
	for (size_t i = 0; best && i < plans->request->expression_count; i++)
		if (!(used >> i & 1))
			return call_plan_explain_unused(best->plan, best->name,
							plans->request->expressions[i]);
	return NULL;
}

void capture_plans_free(struct capture_plans *plans)
{
	vector_for_each(function, &plans->functions.values)
		if (function->body)
			code_map_free(&function->body->code);
	vector_for_each(binary, &plans->binaries.values)
		for (size_t i = 0; *binary && i < ARRAY_SIZE((*binary)->cfi); i++)
			cfi_table_destroy((*binary)->cfi[i]);
	map_free(&plans->functions);
	map_free(&plans->binaries);
	arena_free(&plans->arena);
}
