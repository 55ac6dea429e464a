#include "arguments/members.h"

#include "base/text.h"

enum {
	MAX_POINTERS = 2, /* on the way to a member */
	MAX_ACCESSES = 12,
	MAX_VISITS = 1024 /* of members, since damaged types can share their parts */
};

struct holder {
	struct named_path at;
	const char *joint; /* between its name and a member's */
	unsigned pointers;
	const struct data_type *first_target;
};

struct member_walk {
	struct image *image;
	struct arena *arena;
	struct member_list *list;
	struct holder holders[MAX_IMPLIED_MEMBERS + 1]; /* each is behind the root or a listed pointer */
	unsigned holder_count, visits;
};

static struct error *extend(struct arena *arena, struct access_path *path, struct value_access access)
{
	struct value_access *accesses = arena_zero(arena, path->count + 1, sizeof(*accesses));

	TRY_ALLOC(accesses);
	for (uint32_t i = 0; i < path->count; i++)
		accesses[i] = path->accesses[i];
	accesses[path->count] = access;
	*path = (struct access_path){ access.member.type, path->count + 1, accesses };
	return NULL;
}

/* Leaves a struct that the pointer leads to for later, unless it is the next of a list. */
static struct error *queue_target(struct member_walk *walk, struct holder holder, bool is_smart)
{
	const struct data_type *pointer = holder.at.path.type, *target = NULL;
	struct container container = { 0 };

	TRY(image_type_target(walk->image, pointer, &target));
	TRY(target ? container_of_type(walk->image, target, &container) : NULL);
	if (!target || target->kind != DATA_STRUCT || container.kind || target == holder.first_target ||
	    holder.pointers++ == MAX_POINTERS || walk->holder_count == ARRAY_SIZE(walk->holders))
		return NULL;

	bool takes_dot = strchr(pointer->name, '&') || pointer->name[0] == '*' ||
			 text_starts_with(pointer->name, "alloc::");

	holder.joint = takes_dot && !is_smart ? "." : "->";
	holder.first_target = holder.first_target ?: target;
	TRY(extend(walk->arena, &holder.at.path,
		   (struct value_access){ OPERATION_FOLLOW, { .type = target } }));
	walk->holders[walk->holder_count++] = holder;
	return NULL;
}

/* The insides of a library's locks and containers, and padding. */
static bool is_internal(const char *name)
{
	return text_starts_with(name, "__") || text_starts_with(name, "_M_") ||
	       text_starts_with(name, "_vptr") || !strcmp(name, "_");
}

static struct error *visit(struct member_walk *walk, struct holder holder);

static struct error *visit_members(struct member_walk *walk, const struct holder *holder)
{
	const struct data_type *type = holder->at.path.type;

	for (uint64_t i = 0; type->members && i < type->count && walk->visits++ < MAX_VISITS; i++) {
		const char *name = type->members[i].name;
		struct holder inner = *holder;

		/* Rust's DWARF calls the first member of a tuple __0. */
		if (name && text_starts_with(name, "__") && name[2] >= '0' && name[2] <= '9')
			name += 2;
		if (name && is_internal(name))
			continue;
		if (name) {
			inner.at.name =
				arena_printf(walk->arena, "%s%s%s", holder->at.name, holder->joint, name);
			inner.joint = ".";
		}
		TRY_ALLOC(inner.at.name);
		TRY(extend(walk->arena, &inner.at.path,
			   (struct value_access){ OPERATION_MEMBER, type->members[i] }));
		TRY(visit(walk, inner));
	}
	return NULL;
}

static struct error *visit(struct member_walk *walk, struct holder holder)
{
	const struct data_type *type = holder.at.path.type;
	bool is_root = !holder.at.path.count;
	struct data_member inner;
	struct container container;

	if (walk->list->count == MAX_IMPLIED_MEMBERS || holder.at.path.count > MAX_ACCESSES)
		return NULL;

	bool is_smart = container_smart_pointer(type, &inner);

	if (is_smart) {
		TRY(extend(walk->arena, &holder.at.path, (struct value_access){ OPERATION_MEMBER, inner }));
		type = inner.type;
	}
	TRY(container_of_type(walk->image, type, &container));
	if (!container.kind && type->kind == DATA_STRUCT && !type->variants)
		return visit_members(walk, &holder);
	if (!is_root && (container.kind || type->variants || (type->kind && type->kind <= DATA_FLOAT)))
		walk->list->items[walk->list->count++] = holder.at;
	return type->kind == DATA_POINTER ? queue_target(walk, holder, is_smart) : NULL;
}

struct error *members_list(struct image *image, const char *name, const struct data_type *type,
			   struct arena *arena, struct member_list *list)
{
	struct member_walk walk = { image, arena, list };

	list->count = 0;
	TRY(visit(&walk, (struct holder){ { name, { type } }, "." }));
	for (unsigned i = 0; i < walk.holder_count; i++)
		TRY(visit(&walk, walk.holders[i]));
	return NULL;
}
