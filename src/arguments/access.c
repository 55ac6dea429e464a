/* Turns an expression into accesses by the types that it meets, and does those at a hit. */
#include <inttypes.h>
#include <stdio.h>

#include "arguments/expression.h"

enum {
	/* An operation may first go through a reference, and take the pointer out of a smart one. */
	MAX_ACCESSES_EACH = 8,
	MAX_LISTED = 64
};

struct resolver {
	const struct expression *expression;
	const struct operation *operation;
	struct image *image;
	struct access_path *path;
};

static void add(struct access_path *path, struct value_access access)
{
	path->accesses[path->count++] = access;
	path->type = access.member.type;
}

static bool is_pointer(const struct data_type *type)
{
	return type->kind == DATA_POINTER || container_smart_pointer(type, &(struct data_member){ 0 });
}

static bool is_reference(const struct data_type *type)
{
	return type->kind == DATA_POINTER && type->name[0] && type->name[strlen(type->name) - 1] == '&';
}

static struct error *follow(struct resolver *resolver)
{
	struct access_path *path = resolver->path;
	const struct data_type *target = NULL;
	struct data_member inner;
	struct container container = { 0 };

	if (container_smart_pointer(path->type, &inner))
		add(path, (struct value_access){ OPERATION_MEMBER, inner });
	if (path->type->kind != DATA_POINTER)
		return error_with_cure(expression_error(resolver->expression, resolver->operation->position,
							"'%s' is neither a pointer nor an array",
							path->type->name),
				       "leave that step out");
	TRY(image_type_target(resolver->image, path->type, &target));
	TRY(target ? container_of_type(resolver->image, target, &container) : NULL);
	if (!target || (target->kind == DATA_UNKNOWN && !container.kind))
		return error_with_cure(
			expression_error(resolver->expression, resolver->operation->position,
					 "the debug information does not say what '%s' points to",
					 path->type->name),
			"watch a function in the file that defines that type; with clang, -fstandalone-debug "
			"helps");
	add(path, (struct value_access){ OPERATION_FOLLOW, { .type = target } });
	return NULL;
}

static void list_name(struct buffer *list, const char *name, unsigned *count)
{
	if (++*count <= MAX_LISTED + 1)
		buffer_printf(list, "%s%s", list->size ? ", " : "",
			      *count <= MAX_LISTED ? name : "and others");
}

static void list_members(const struct data_type *type, struct buffer *list, unsigned *count, unsigned *bases)
{
	for (uint32_t i = 0; type->variants && i < type->variants->count; i++)
		list_name(list, type->variants->items[i].fields.name, count);
	for (uint64_t i = 0; type->members && i < type->count; i++)
		if (type->members[i].name)
			list_name(list, type->members[i].name, count);
		else if (++*bases <= MAX_LISTED)
			list_members(type->members[i].type, list, count, bases);
}

static ERROR_RESULT struct error *explain_member(const struct resolver *resolver, const char *name)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	const struct data_type *type = resolver->path->type;

	list_members(type, &list, &(unsigned){ 0 }, &(unsigned){ 0 });
	return error_with_cure(expression_error(resolver->expression, resolver->operation->position,
						"'%s' has no member '%s'", type->name, name),
			       "%s%s", list.size ? "its members are " : "it has none, so leave that step out",
			       buffer_text(&list));
}

static struct error *select_member(struct resolver *resolver)
{
	struct access_path *path = resolver->path;
	struct data_member member;
	char numbered[EXPRESSION_MAX_NAME + 2];
	const char *name = numbered + 2;

	/* Rust's DWARF calls the first member of a tuple __0. */
	snprintf(numbered, sizeof(numbered), "__%.*s", (int)resolver->operation->length,
		 resolver->expression->text + resolver->operation->position);
	for (int i = 0; i < 3 && is_pointer(path->type); i++)
		TRY(follow(resolver));
	for (uint32_t i = 0; path->type->variants && i < path->type->variants->count; i++)
		if (!strcmp(path->type->variants->items[i].fields.name, name)) {
			add(path, (struct value_access){ OPERATION_VARIANT,
							 path->type->variants->items[i].fields, .index = i });
			return NULL;
		}
	if (!type_find_member(path->type, *name >= '0' && *name <= '9' ? numbered : name, &member))
		return explain_member(resolver, name);
	add(path, (struct value_access){ OPERATION_MEMBER, member });
	return NULL;
}

static struct error *select_element(struct resolver *resolver)
{
	struct access_path *path = resolver->path;
	struct value_access access = { OPERATION_INDEX, .index = resolver->operation->index };
	/* A reference, or a pointer in Rust or Go, leads to one value, which the index is into. */
	bool leads_to_one =
		path->type->kind == DATA_POINTER && path->type->name[0] && strchr("&*", path->type->name[0]);

	if (is_reference(path->type) || leads_to_one)
		TRY(follow(resolver));
	TRY(container_of_type(resolver->image, path->type, &access.container));
	if (access.container.kind <= CONTAINER_CHAR_ARRAY)
		access.container.kind = CONTAINER_NONE;
	if (access.container.kind) {
		access.member.type = access.container.element;
	} else if (path->type->kind == DATA_ARRAY) {
		if (path->type->count > 1 && access.index >= path->type->count)
			return error_with_cure(
				expression_error(resolver->expression, resolver->operation->position,
						 "the index is beyond the end of '%s'", path->type->name),
				"the last is %" PRIu64, path->type->count - 1);
		access.member.type = path->type->element;
	} else {
		if (!leads_to_one || is_pointer(path->type) || !path->count)
			TRY(follow(resolver));
		access.member.type = path->type;
	}
	add(path, access);
	return NULL;
}

struct error *expression_resolve(const struct expression *expression, struct image *image,
				 const struct data_type *root, struct arena *arena, struct access_path *path)
{
	struct resolver resolver = { expression, expression->operations, image, path };

	*path = (struct access_path){ root, 0,
				      arena_zero(arena, MAX_ACCESSES_EACH * expression->count + 1,
						 sizeof(struct value_access)) };
	TRY_ALLOC(path->accesses);
	for (; resolver.operation < expression->operations + expression->count; resolver.operation++) {
		if (resolver.operation->kind == OPERATION_MEMBER) {
			TRY(select_member(&resolver));
		} else if (resolver.operation->kind == OPERATION_INDEX) {
			TRY(select_element(&resolver));
		} else {
			bool was_reference = is_reference(path->type);

			TRY(follow(&resolver));
			TRY(was_reference && is_pointer(path->type) ? follow(&resolver) : NULL);
		}
	}
	return NULL;
}

static struct value_place take_element(const struct value_access *access, const struct hit_state *state,
				       struct value_place place)
{
	struct elements elements = { place, UINT64_MAX };

	elements.first.type = access->member.type;
	if (access->container.kind)
		elements = place_elements(state, &place, &access->container);
	if (access->index >= elements.count && !elements.first.gap)
		return (struct value_place){ access->member.type, GAP_INDEX };
	return place_element(&elements.first, access->index);
}

static struct value_place take_variant(const struct value_access *access, const struct hit_state *state,
				       struct value_place place)
{
	const struct data_variant *variant;
	enum value_gap gap = place_variant(state, &place, &variant);

	if (gap || variant != &place.type->variants->items[access->index])
		return (struct value_place){ access->member.type, gap ?: GAP_VARIANT };
	return place_member(state, &place, &access->member);
}

struct value_place access_path_walk(const struct access_path *path, const struct hit_state *state,
				    struct value_place root)
{
	struct value_place place = root;

	for (const struct value_access *access = path->accesses;
	     access && access < path->accesses + path->count; access++)
		place = access->kind == OPERATION_MEMBER   ? place_member(state, &place, &access->member)
			: access->kind == OPERATION_FOLLOW ? place_follow(state, &place, access->member.type)
			: access->kind == OPERATION_INDEX  ? take_element(access, state, place)
							   : take_variant(access, state, place);
	return place;
}
