#include "analysis/values/points.h"

#include "analysis/values/doubts.h"
#include "analysis/values/pieces.h"
#include "analysis/values/text.h"
#include "arguments/describe.h"
#include "arguments/prologue.h"
#include "engine/function_bounds.h"
#include "image/code.h"
#include "image/names.h"

enum {
	RBX = 3,
	X19 = 19
};

struct point_key {
	const struct object *object;
	const struct jit_function *jit;
	uint64_t offset, is_return;
};

const char *value_shown_name(struct value_points *points, struct image *image, const char *raw)
{
	if (!raw || engine_naming(points->engine)->keep_mangled)
		return raw ? raw : UNKNOWN_NAME;

	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char **known = map_put(&points->names, &raw);

	if (known && !*known)
		*known = image_demangle(image, raw, &name) ? arena_string(&points->arena, buffer_text(&name))
							   : raw;
	return known && !name.failed ? *known : NULL;
}

struct error *value_binary_of(struct value_points *points, const struct object *object,
			      struct binary **binary)
{
	CLEANUP(binary_release) struct binary *held = NULL;

	*binary = NULL;
	if (!object || object->kind != OBJECT_BINARY)
		return NULL;
	TRY(binaries_acquire(engine_binaries(points->engine), object, &held));
	*binary = image_problem(held->image) ? NULL : held;
	return NULL;
}

static struct error *body_of(struct value_points *points, struct binary *binary,
			     const struct routine *function, struct value_body **body)
{
	struct value_body **known = map_put(&points->bodies, &function);

	TRY_ALLOC(known);
	*body = *known;
	if (*body)
		return NULL;
	*body = *known = arena_zero(&points->arena, 1, sizeof(**body));
	TRY_ALLOC(*body);
	return value_body_init(*body, binary, function, &points->arena);
}

struct error *value_body_at(struct value_points *points, struct binary *binary, struct elf_address entry,
			    struct value_body **body)
{
	const struct routine *routine;

	*body = NULL;
	TRY(image_routine_at(binary->image, entry, &routine));
	routine = routine_outermost(routine);
	return routine && routine->entry.value == entry.value ? body_of(points, binary, routine, body) : NULL;
}

/* The names of Go's functions have their package, unlike those of the C that it is linked with. */
static enum language language_of(struct image *image, const struct image_symbol *symbol)
{
	enum language language = symbol ? language_of_symbol(symbol->name) : LANG_UNKNOWN;

	if (language)
		return language;
	language = image_language(image);
	return language == LANG_GO && symbol && !strchr(symbol->name, '.') ? LANG_UNKNOWN : language;
}

static struct error *describe(struct value_points *points, struct value_point *point)
{
	struct image *image = point->binary->image;
	struct elf_address at = ELF_ADDRESS(point->address.value - point->is_return);
	const struct image_symbol *symbol;

	TRY(function_at(point->binary, point->object, at, &symbol));
	TRY(image_routine_at(image, at, &point->routine));

	const struct routine *function = routine_outermost(point->routine);

	if (symbol && symbol->nameless && function && function->name)
		symbol = NULL;
	point->function_start = symbol && symbol->nameless ? symbol->start : 0;
	point->symbol = value_shown_name(points, image,
					 symbol	    ? symbol->name
					 : function ? function->name
						    : NULL);
	TRY_ALLOC(point->symbol);
	point->is_named = symbol || (function && function->name);
	point->language = language_of(image, symbol);
	point->is_entry = function ? function->entry.value == at.value : symbol && symbol->start == at.value;
	if (!function)
		return NULL;
	point->frame_base = image_frame_base_at(image, function, at);
	TRY(frame_shape_at(point->binary, at, &point->shape));
	return body_of(points, point->binary, function, &point->body);
}

struct error *value_point_at(struct value_points *points, const struct viewpoint *from,
			     struct runtime_address at, bool is_return, struct value_point **point)
{
	struct placement place =
		space_place(from->space, RUNTIME_ADDRESS(at.value - is_return), from->moment);
	struct point_key key = { place.jit	 ? place.jit->object
				 : place.mapping ? place.mapping->object
						 : NULL,
				 place.jit, 0, is_return };

	if (key.object)
		key.offset = place.jit ? at.value : mapping_offset(place.mapping, at);

	struct value_point **known = map_put(&points->points, &key);

	TRY_ALLOC(known);
	*point = *known;
	if (*point)
		return NULL;
	*point = *known = arena_zero(&points->arena, 1, sizeof(**point));
	TRY_ALLOC(*point);
	**point = (struct value_point){ key.object, .address = { at.value }, .is_return = is_return,
					.symbol = UNKNOWN_NAME };
	if (place.jit) {
		(*point)->symbol = place.jit->name;
		(*point)->is_named = true;
		(*point)->is_entry = place.jit->range.start == at.value;
		return NULL;
	}
	TRY(value_binary_of(points, key.object, &(*point)->binary));
	if ((*point)->binary &&
	    image_address_of((*point)->binary->image, FILE_OFFSET(key.offset), &(*point)->address))
		return describe(points, *point);
	(*point)->binary = NULL;
	return NULL;
}

/* Where a frame is both realigned and of varying size, LLVM keeps a third register for it. */
static bool is_frame_register(const struct value_point *point, const struct location *location,
			      uint32_t number)
{
	enum arch arch = image_arch(point->binary->image);
	const struct frame_convention *convention = frame_convention(arch);

	if (location->kind == LOCATION_FIXED && passing_is_llvm(&point->frame_base) &&
	    number == (arch == ARCH_X86_64 ? RBX : X19))
		return convention;
	return convention && (number == convention->stack_pointer || number == convention->frame_pointer);
}

/* gcc describes a place from the CFA, which always holds. LLVM uses a register as it is in the body. */
static struct error *check_base(const struct value_point *point, uint32_t base, struct point_parameter *plan)
{
	struct value_body *body = point->body;
	const struct frame_convention *convention = frame_convention(image_arch(point->binary->image));

	if (!is_frame_register(point, &plan->location, base))
		return NULL;
	TRY(value_body_need_code(body));

	bool has_frame_pointer = body->code.settled.base != convention->stack_pointer;

	if (base == convention->stack_pointer || has_frame_pointer)
		plan->is_unready |= !frame_shape_equal(point->shape, body->code.settled);
	if (has_frame_pointer && base != convention->frame_pointer)
		plan->is_unready |= code_map_base_is_astray(&body->code, point->address, base);
	return NULL;
}

static struct error *check_frame(const struct value_point *point, uint64_t size, struct point_parameter *plan)
{
	enum arch arch = image_arch(point->binary->image);
	struct piece piece;

	if (!frame_convention(arch))
		return NULL;
	for (struct pieces pieces = pieces_of(&plan->location, size, arch, &point->frame_base);
	     pieces_next(&pieces, &piece);) {
		struct stack_slot first;

		if (location_stack_base(&piece.location, &point->frame_base, &first))
			TRY(check_base(point, first.base, plan));
		TRY(check_base(point, piece.frame_register, plan));
	}
	return NULL;
}

static struct error *check_slot(const struct value_point *point, const struct routine *routine,
				struct point_parameter *plan)
{
	struct code_map *code = &point->body->code;
	struct stack_slot place;

	if (plan->location.kind != LOCATION_FIXED ||
	    !location_stack_base(&plan->location, &point->frame_base, &place))
		return NULL;
	TRY(value_body_need_code(point->body));

	bool is_plain = location_is_slot(&plan->location, &point->frame_base, &place);
	bool is_known = frame_shape_slot(code->settled, place, &plan->slot);

	if (is_known ? plan->slot >= 0 : !is_frame_register(point, &plan->location, place.base))
		return NULL;

	/* Any other expression starts with the slot of a pointer. */
	struct slot_use use =
		code_map_slot_use(code, is_known ? plan->slot : INT32_MIN, is_plain ? plan->wanted : 0xff);

	plan->is_unready |= point->address.value >= point->body->routine->entry.value &&
			    point->address.value < min_u64(use.filled, point->body->routine->end.value);
	plan->is_assigned = use.is_assigned && !routine->host;
	return is_plain && is_known && !use.escapes ? code_map_mirrors(code, point->address, &plan->mirrors)
						    : NULL;
}

static struct error *plan_scope(struct value_points *points, const struct value_point *point,
				struct point_scope *scope)
{
	const struct routine *routine = scope->routine;

	scope->parameters =
		arena_zero(&points->arena, routine->parameter_count + 1, sizeof(*scope->parameters));
	TRY_ALLOC(scope->parameters);
	for (uint32_t i = 0; i < routine->parameter_count; i++) {
		struct point_parameter *plan = &scope->parameters[i];
		struct type_contents inside = { 0 };

		plan->location = image_parameter_at(point->binary->image, &routine->parameters[i],
						    point->address, false);
		plan->wanted = value_shown_bytes(routine->parameters[i].type);
		TRY(plan->wanted ? describe_type(point->binary->image, routine->parameters[i].type, &inside)
				 : NULL);
		plan->has_variants = inside.has_variants;
		TRY(check_frame(point, routine->parameters[i].type->size, plan));
		TRY(check_slot(point, routine, plan));
		TRY(value_find_doubts(point, routine->parameters[i].type,
				      routine->host ? NULL : &point->body->passings[i], plan));
		if (!routine->host)
			TRY(value_body_never_reads(point->body, plan->location, &point->frame_base,
						   routine->parameters[i].type, &plan->is_unpassed));
	}
	return NULL;
}

struct error *value_point_plan(struct value_points *points, struct value_point *point)
{
	if (point->scopes)
		return NULL;
	if (point->is_entry && point->body)
		TRY(prologue_find_passings(point->body));
	point->scope_count = 1;
	for (const struct routine *routine = point->routine; routine && routine->host;
	     routine = routine->host)
		point->scope_count++;
	point->scopes = arena_zero(&points->arena, point->scope_count, sizeof(*point->scopes));
	TRY_ALLOC(point->scopes);

	struct point_scope *scope = point->scopes;

	for (const struct routine *routine = point->routine; routine; routine = routine->host, scope++) {
		scope->routine = routine;
		TRY(plan_scope(points, point, scope));
	}
	return NULL;
}

void value_points_free(struct value_points *points)
{
	vector_for_each(body, &points->bodies.values)
		if (*body)
			code_map_free(&(*body)->code);
	map_free(&points->points);
	map_free(&points->bodies);
	map_free(&points->names);
	arena_free(&points->arena);
}
