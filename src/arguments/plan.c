#include "arguments/plan.h"

#include "arch/frame_convention.h"
#include "arguments/conventions.h"
#include "arguments/describe.h"
#include "arguments/members.h"
#include "arguments/prologue.h"
#include "arguments/prototypes.h"
#include "arguments/scalars.h"
#include "image/code.h"

enum {
	MAX_EXPANDED = 16 /* parameters whose members are implied */
};

struct planner {
	struct call_plan *plan;
	struct arena *arena;
	const struct passing *passings, *results;
	const bool *unpassed; /* by parameter */
};

static bool note_vector(void *context, uint32_t number, uint64_t *value)
{
	(void)number;
	*value = 0;
	return *(bool *)context = true;
}

static bool is_in_vector(const struct planner *planner, const struct passing *passing)
{
	bool is_used = false;
	struct location_frame frame = { &(struct frame_state){ 0 },
					frame_convention(image_arch(planner->plan->image))->program_counter,
					.vector = note_vector, .vectors = &is_used };

	location_read(&passing->location, &frame, DATUM_SIZE, &(struct datum){ 0 });
	return is_used;
}

/* A pointer and a length say something by themselves, unlike the insides of a std::string. */
static bool is_flat(const struct data_type *type)
{
	for (uint64_t i = 0; type->members && i < type->count; i++)
		if (type->members[i].type->kind >= DATA_STRUCT)
			return false;
	return type->members;
}

static struct error *find_contents(struct image *image, struct call_value *value)
{
	const struct data_type *target = NULL;

	TRY(container_of_type(image, value->type, &value->container));
	if (!value->container.kind && value->type->kind == DATA_POINTER)
		TRY(image_type_target(image, value->type, &target));
	/* A `char **` is mostly a place for a result. */
	if (target && target->kind != DATA_POINTER)
		TRY(container_of_type(image, target, &value->container));
	value->container_type = target;
	value->has_contents = value->container.kind;
	return NULL;
}

/* A parameter that is a small struct shows its own bytes, which need no stop. */
static struct error *add_value(struct planner *planner, struct call_values *values, struct call_value value,
			       bool is_parameter)
{
	struct type_contents inside = { 0 };
	bool follows = false;

	value.type = value.path.type ?: value.root_type;
	value.wanted = value_shown_bytes(value.type);
	TRY(find_contents(planner->plan->image, &value));
	TRY(describe_type(planner->plan->image, value.type, &inside));
	if (value.type->kind >= DATA_STRUCT || (!value.type->kind && value.has_contents))
		value.is_described = !value.wanted || inside.has_variants || !is_parameter ||
				     (value.has_contents && !is_flat(value.type));
	for (uint32_t i = 0; i < value.path.count; i++)
		follows |= value.path.accesses[i].kind == OPERATION_FOLLOW ||
			   value.path.accesses[i].container.kind;
	value.needs_stop =
		value.passing->location.kind && (value.wanted || value.is_described) &&
		(follows || value.has_contents || (value.is_described && inside.has_container) ||
		 value.root_type->size > DATUM_SIZE || (value.passing->is_indirect && !is_parameter) ||
		 is_in_vector(planner, value.passing));
	values->needs_stop |= value.needs_stop;
	values->items[values->count++] = value;
	return NULL;
}

static struct call_value parameter_root(const struct planner *planner, uint32_t index)
{
	static const struct passing nowhere;
	const struct parameter *parameter = &planner->plan->routine->parameters[index];

	return (struct call_value){ parameter->name ?: arena_printf(planner->arena, "#%u", index + 1),
				    .passing =
					    planner->unpassed[index] ? &nowhere : &planner->passings[index],
				    .root_type = parameter->type,
				    .is_dropped = !parameter->is_kept || planner->unpassed[index] };
}

/* Go's further results are `result2` and so on. */
static struct call_value result_root(const struct planner *planner, uint32_t index)
{
	return (struct call_value){ index ? arena_printf(planner->arena, "result%u", index + 1) : "result",
				    .passing = &planner->results[index],
				    .root_type = results_type(planner->plan->routine, index) };
}

static struct error *add_expression(struct planner *planner, const char *text, bool *is_used)
{
	struct call_plan *plan = planner->plan;
	uint32_t parameters = plan->routine->parameter_count;
	struct expression expression;

	TRY(expression_parse(text, &expression));
	for (uint32_t i = 0; i < parameters + results_count(plan->routine); i++) {
		struct call_value value =
			i < parameters ? parameter_root(planner, i) : result_root(planner, i - parameters);

		TRY_ALLOC(value.name);
		if (!expression_starts_from(&expression, value.name))
			continue;
		*is_used = true;
		/* The parameters and the first result are there already. */
		if (i <= parameters && !strcmp(value.name, text))
			return NULL;
		value.name = text;
		TRY(expression_resolve(&expression, plan->image, value.root_type, planner->arena,
				       &value.path));
		return add_value(planner, i < parameters ? &plan->at_entry : &plan->at_exit, value, false);
	}
	return NULL;
}

static bool is_planned(const struct call_values *values, const struct call_value *value)
{
	for (const struct call_value *known = values->items; known < values->items + values->count; known++) {
		bool is_same = known->passing == value->passing && known->path.count == value->path.count;

		for (uint32_t i = 0; is_same && i < value->path.count; i++) {
			const struct value_access *a = &known->path.accesses[i],
						  *b = &value->path.accesses[i];

			is_same = a->kind == b->kind && a->member.bit_offset == b->member.bit_offset;
		}
		if (is_same)
			return true;
	}
	return false;
}

static struct error *add_members(struct planner *planner, uint32_t index)
{
	struct call_values *values = &planner->plan->at_entry;
	struct call_value value = parameter_root(planner, index);
	struct member_list list;

	TRY_ALLOC(value.name);
	TRY(members_list(planner->plan->image, value.name, value.root_type, planner->arena, &list));
	value.is_implied = true;
	for (uint32_t i = 0; i < list.count; i++) {
		value.name = list.items[i].name;
		value.path = list.items[i].path;
		TRY(is_planned(values, &value) ? NULL : add_value(planner, values, value, false));
	}
	return NULL;
}

static struct error *add_values(struct planner *planner, const struct capture_request *request)
{
	struct call_plan *plan = planner->plan;
	size_t extra = min_u64(request->expression_count, MAX_EXPRESSIONS);
	size_t expanded = request->with_members ? min_u64(plan->routine->parameter_count, MAX_EXPANDED) : 0;

	plan->at_entry.items = arena_zero(
		planner->arena, plan->routine->parameter_count + extra + expanded * MAX_IMPLIED_MEMBERS + 1,
		sizeof(struct call_value));
	plan->at_exit.items = arena_zero(planner->arena, extra + 1, sizeof(struct call_value));
	TRY_ALLOC(plan->at_entry.items && plan->at_exit.items);
	for (uint32_t i = 0; i < plan->routine->parameter_count; i++) {
		struct call_value value = parameter_root(planner, i);

		TRY_ALLOC(value.name);
		TRY(add_value(planner, &plan->at_entry, value, true));
	}
	if (results_count(plan->routine))
		TRY(add_value(planner, &plan->at_exit, result_root(planner, 0), false));
	for (size_t i = 0; i < extra; i++) {
		bool is_used = false;

		TRY(add_expression(planner, request->expressions[i], &is_used));
		plan->used_expressions |= (uint64_t)is_used << i;
	}
	for (uint32_t i = 0; i < expanded; i++)
		TRY(add_members(planner, i));
	return NULL;
}

struct error *call_plan_make(struct image *image, struct value_body *body, const char *name,
			     const struct capture_request *request, struct arena *arena,
			     struct call_plan **plan)
{
	const struct routine *routine = body && body->routine->is_described ? body->routine : NULL;
	bool has_dwarf = routine;
	enum arch arch = image_arch(image);

	*plan = NULL;
	TRY(has_dwarf ? NULL : prototype_find(image, name, arena, &routine));
	if (!routine || !frame_convention(arch))
		return NULL;

	struct passing *passings =
		arena_zero(arena, routine->parameter_count + results_count(routine) + 1, sizeof(*passings));
	struct call_plan *made =
		arena_copy(arena, &(struct call_plan){ image, routine, .max_string = request->max_string },
			   sizeof(*made));

	bool *unpassed = arena_zero(arena, routine->parameter_count + 1, sizeof(*unpassed));

	TRY_ALLOC(passings && made && unpassed);

	struct passing *results = passings + routine->parameter_count;

	if (has_dwarf) {
		made->frame_base = image_frame_base_at(image, routine, routine->entry);
		TRY(prologue_find_passings(body));
		rust_find_float_passings(body);
		TRY(go_find_stack_passings(body));
		for (uint32_t i = 0; i < routine->parameter_count; i++)
			TRY(value_body_never_reads(
				body,
				image_parameter_at(image, &routine->parameters[i], routine->entry, false),
				&made->frame_base, routine->parameters[i].type, &unpassed[i]));
		TRY(results_find_passings(body, results));
	} else {
		passing_by_convention(arch, routine, passings);
		if (routine->result)
			passing_of_c_result(arch, routine->result, results);
	}
	TRY(add_values(
		&(struct planner){ made, arena, has_dwarf ? body->passings : passings, results, unpassed },
		request));
	*plan = made;
	return NULL;
}

struct error *call_plan_explain_unused(const struct call_plan *plan, const char *function, const char *text)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	struct expression expression;
	struct error *error = expression_parse(text, &expression);

	if (error)
		return error;
	if (!plan)
		return error_with_cure(expression_error(&expression, expression.root.position,
							"the parameters of %s are not known", function),
				       "build it with debug information, or install its debug package");
	for (uint32_t i = 0; i < plan->routine->parameter_count; i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", plan->at_entry.items[i].name);
	return error_with_cure(
		expression_error(&expression, expression.root.position, "%s has no parameter '%.*s'",
				 function, (int)expression.root.length, text + expression.root.position),
		"%s%s", names.size ? "its parameters are " : "it has none", buffer_text(&names));
}
