#include "analysis/values/callers.h"

#include "base/sort.h"
#include "engine/unwinding.h"
#include "image/names.h"

enum {
	MAX_TAIL_CALLEES = 64
};

struct symbol_addresses {
	MAP(u64_vector) by_name;
};

struct tail_search {
	struct value_callers *callers;
	const struct value_body *start;
	const struct value_body *seen[MAX_TAIL_CALLEES];
	size_t count;
	bool may_loop;
};

static enum frame_fault entry_value(void *context, struct entry_query query, uint64_t *value);

static bool succeeded(struct value_callers *callers, struct error *error)
{
	if (callers->error)
		error_destroy(error);
	else
		callers->error = error;
	return !callers->error;
}

static void add_frame(struct value_callers *callers, struct value_point *point,
		      const struct frame_state *state, uint64_t address)
{
	struct value_frame *frame = &callers->frames[callers->count++];
	const struct frame_convention *convention =
		frame_convention(engine_metadata(callers->points->engine)->arch);
	uint64_t base = 0;

	*frame = (struct value_frame){ callers,
				       point,
				       { state, convention ? convention->program_counter : 0,
					 address - point->address.value, 0, point->frame_base, entry_value,
					 frame } };
	if (point->shape.is_known && !frame_state_register(state, point->shape.base, &base))
		frame->location.cfa = base + point->shape.offset;
}

void value_callers_start(struct value_callers *callers, const struct sample *sample, struct viewpoint from,
			 struct value_point *point, uint64_t address)
{
	callers->sample = sample;
	callers->from = from;
	callers->count = callers->depth = 0;
	add_frame(callers, point, &callers->leaf, address);
}

static struct error *unwind_callers(struct value_callers *callers)
{
	struct engine *engine = callers->points->engine;
	struct unwind_stack stack;

	callers->depth = 1;
	if (callers->sample->mode != PERF_RECORD_MISC_USER || !unwinding_applies(callers->sample->event))
		return NULL;
	TRY(unwinding_states(engine_worker(engine, 0), &callers->from, callers->sample, callers->states,
			     VALUE_FRAMES, &stack));
	for (size_t i = 1; i < stack.count && stack.frames[i].is_return; i++)
		callers->returns[callers->depth++] = stack.frames[i].address;
	return NULL;
}

static struct error *add_caller(struct value_callers *callers)
{
	struct value_point *point;

	if (!callers->depth)
		TRY(unwind_callers(callers));
	if (callers->count >= callers->depth)
		return NULL;
	TRY(value_point_at(callers->points, &callers->from, callers->returns[callers->count], true, &point));
	add_frame(callers, point, &callers->states[callers->count], callers->returns[callers->count].value);
	return NULL;
}

const struct value_frame *value_caller_of(const struct value_frame *frame)
{
	struct value_callers *callers = frame->owner;

	if (frame + 1 == callers->frames + callers->count && !succeeded(callers, add_caller(callers)))
		callers->depth = callers->count;
	return frame + 1 < callers->frames + callers->count ? frame + 1 : NULL;
}

static struct error *add_symbol(void *context, const char *name, struct elf_address start)
{
	struct symbol_addresses *symbols = context;
	u64_vector *addresses = map_put_bytes(&symbols->by_name, name, strcspn(name, "@"));

	TRY_ALLOC(addresses && vector_push(addresses, start.value));
	return NULL;
}

/* Of the functions with that name. Sets `*addresses` to NULL if there is none. */
static struct error *find_addresses(struct value_callers *callers, struct image *image, const char *name,
				    const u64_vector **addresses)
{
	struct symbol_addresses **symbols = map_put(&callers->symbols, &image);

	*addresses = NULL;
	TRY_ALLOC(symbols);
	if (!*symbols) {
		*symbols = calloc(1, sizeof(**symbols));
		TRY_ALLOC(*symbols);
		TRY(image_visit_symbols(image, add_symbol, *symbols));
	}

	uint32_t id = interner_find(&(*symbols)->by_name.keys, name, strlen(name));

	*addresses = id == NO_ID ? NULL : &(*symbols)->by_name.values.items[id];
	return NULL;
}

static struct error *add_tail_callee(struct tail_search *search, struct elf_address entry)
{
	struct value_body *body;

	TRY(value_body_at(search->callers->points, search->start->binary, entry, &body));
	search->may_loop |= !body || body == search->start || search->count == MAX_TAIL_CALLEES;
	for (size_t i = 0; i < search->count; i++)
		if (search->seen[i] == body)
			return NULL;
	if (!search->may_loop)
		search->seen[search->count++] = body;
	return NULL;
}

static struct error *follow_tail_calls(struct tail_search *search, const struct value_body *body)
{
	struct image *image = body->binary->image;
	struct call_sites calls;

	TRY(image_call_sites(image, body->routine, &calls));
	search->may_loop |= !body->routine->lists_tail_calls;
	for (size_t i = 0; i < calls.count && !search->may_loop; i++) {
		const struct call_site *call = &calls.items[i];
		const u64_vector *addresses = NULL;

		if (call->is_tail && call->callee.value)
			TRY(add_tail_callee(search, call->callee));
		if (!call->is_tail || call->callee.value)
			continue;
		if (call->callee_name)
			TRY(find_addresses(search->callers, image, call->callee_name, &addresses));
		search->may_loop |= !addresses;
		for (size_t j = 0; addresses && j < addresses->count; j++)
			TRY(add_tail_callee(search, ELF_ADDRESS(addresses->items[j])));
	}
	return NULL;
}

static struct error *look_for_tail_loop(struct value_callers *callers, struct value_body *body)
{
	struct tail_search search = { callers, body, { body }, 1 };

	for (size_t i = 0; i < search.count && !search.may_loop; i++)
		TRY(follow_tail_calls(&search, search.seen[i]));
	body->tail_loop = search.may_loop ? LOOP_POSSIBLE : LOOP_NONE;
	return NULL;
}

static bool enters(const struct call_site *call, const struct value_frame *caller,
		   const struct value_frame *frame)
{
	const struct value_body *body = frame->point->body;
	uint64_t entry = body->routine->entry.value, target;
	const u64_vector *addresses;

	if (call->callee.value)
		return call->callee.value + caller->location.bias == entry + frame->location.bias;
	if (!call->callee_name)
		return !location_compute(&call->target, &caller->location, &target) &&
		       target == entry + frame->location.bias;
	if (!succeeded(frame->owner,
		       find_addresses(frame->owner, body->binary->image, call->callee_name, &addresses)))
		return false;
	for (size_t i = 0; addresses && i < addresses->count; i++)
		if (addresses->items[i] == entry)
			return true;
	return false;
}

static const struct call_site *find_call(const struct value_frame *frame, const struct value_frame *caller)
{
	struct value_body *body = frame->point->body;
	const struct value_point *point = caller->point;
	struct call_sites calls;

	if (!point->body ||
	    !succeeded(frame->owner, image_call_sites(point->binary->image, point->body->routine, &calls)))
		return NULL;

	size_t count = count_up_to(calls.items, calls.count, sizeof(*calls.items), point->address.value);
	const struct call_site *call = count ? &calls.items[count - 1] : NULL;

	if (!call || call->return_address.value != point->address.value || call->is_tail ||
	    !enters(call, caller, frame))
		return NULL;
	if (!body->tail_loop && !succeeded(frame->owner, look_for_tail_loop(frame->owner, body)))
		return NULL;
	return body->tail_loop == LOOP_NONE ? call : NULL;
}

static bool answers(const struct call_argument *argument, struct entry_query query)
{
	if (query.register_number != NO_ID)
		return argument->register_number == query.register_number;
	return argument->parameter.unit == query.parameter.unit &&
	       argument->parameter.offset == query.parameter.offset;
}

static enum frame_fault entry_value(void *context, struct entry_query query, uint64_t *value)
{
	const struct value_frame *frame = context;
	struct value_callers *callers = frame->owner;

	if (frame == callers->frames && callers->is_at_entry &&
	    !frame_state_register(frame->location.state, query.register_number, value))
		return FAULT_NONE;

	const struct value_frame *caller = frame->point->body ? value_caller_of(frame) : NULL;
	const struct call_site *call = caller ? find_call(frame, caller) : NULL;

	for (uint32_t i = 0; call && i < call->argument_count; i++)
		if (answers(&call->arguments[i], query)) {
			if (location_compute(&call->arguments[i].value, &caller->location, value))
				break;
			callers->used_call_site = true;
			return FAULT_NONE;
		}
	return FAULT_ENTRY_VALUE;
}

void value_callers_free(struct value_callers *callers)
{
	vector_for_each(symbols, &callers->symbols.values) {
		if (!*symbols)
			continue;
		vector_for_each(addresses, &(*symbols)->by_name.values)
			vector_free(addresses);
		map_free(&(*symbols)->by_name);
		free(*symbols);
	}
	map_free(&callers->symbols);
	error_destroy(callers->error);
}
