#include "analysis/types/type_path.h"

#include "base/text.h"

enum {
	MAX_VISITS =
		1024 /* in one search. The types of a damaged file can share their members without end. */
};

static const struct data_type *target_of(struct type_reader *reader, const struct data_type *type)
{
	const struct data_type *target = NULL;

	type_reader_note(reader, image_type_target(reader->image, type, &target));
	return target;
}

/* The members of a struct or union, and then a Rust enum's variants. NULL past the last. */
static const struct data_member *member_number(const struct data_type *type, uint64_t number)
{
	if (number < type->count)
		return &type->members[number];
	number -= type->count;
	return type->variants && number < type->variants->count ? &type->variants->items[number].fields
								: NULL;
}

bool data_type_is_open(const struct data_type *type)
{
	for (unsigned depth = 0; depth < MAX_PATH_LINKS && type->kind == DATA_STRUCT && type->count;
	     depth++) {
		type = type->members[type->count - 1].type;
		if (type->kind == DATA_ARRAY)
			return type->count <= 1;
	}
	return false;
}

static bool covers(const struct data_member *member, uint64_t offset)
{
	return offset - member->bit_offset / 8 <
	       (member->bit_size ? (member->bit_offset % 8 + member->bit_size + 7) / 8 : member->type->size);
}

/* An empty class has a byte, and a base class has padding, that other members may lie in. */
static bool has_data_at(const struct data_member *member, uint64_t offset, unsigned *visits)
{
	const struct data_member *inner;

	if (!covers(member, offset) || ++*visits > MAX_VISITS)
		return false;
	if (!type_is_record(member->type))
		return true;
	for (uint64_t i = 0; (inner = member_number(member->type, i)); i++)
		if (has_data_at(inner, offset - member->bit_offset / 8, visits))
			return true;
	return member->type->variants && member->type->variants->tag.type &&
	       covers(&member->type->variants->tag, offset - member->bit_offset / 8);
}

/* A class that is only declared has no size, and reaches up to the next member. It may be inside another. */
static const struct data_member *member_before(const struct data_type *type, uint64_t offset)
{
	const struct data_member *found = NULL;

	for (size_t i = 0; i < type->count; i++) {
		const struct data_member *member = &type->members[i];

		if (member->bit_offset / 8 > offset || (found && member->bit_offset < found->bit_offset))
			continue;
		if (member->type->count || member->type->kind != DATA_STRUCT)
			found = member;
	}
	return found && offset < type->size &&
			       (found->type->declaration_unit ||
				(type_is_record(found->type) && covers(found, offset)))
		       ? found
		       : NULL;
}

/* Returns NULL, and sets the path's doubt, unless exactly one member has the byte. */
static const struct data_member *member_holding(const struct data_type *type, uint64_t offset,
						struct type_path *path)
{
	const struct data_member *found = NULL, *member;
	unsigned visits = 0;

	if (type->variants && type->variants->tag.type && covers(&type->variants->tag, offset)) {
		path->doubt = TYPE_UNION;
		return NULL;
	}
	for (uint64_t i = 0; (member = member_number(type, i)); i++) {
		if (!has_data_at(member, offset, &visits))
			continue;
		if (found) {
			path->doubt =
				type->kind == DATA_UNION || !member->bit_size ? TYPE_UNION : TYPE_BIT_FIELDS;
			return NULL;
		}
		found = member;
	}
	if (!found && data_type_is_open(type) && offset >= type->members[type->count - 1].bit_offset / 8)
		return &type->members[type->count - 1];
	found = found ?: member_before(type, offset);
	path->doubt = found ? TYPE_CERTAIN : TYPE_CAST;
	return found;
}

/* libstdc++ keeps the value of a node or of a shared pointer in such bytes. */
static bool is_storage(const struct data_type *type)
{
	return type->own_name &&
	       text_starts_with_any(type->own_name, "__aligned_membuf<", "__aligned_buffer<");
}

void type_path_find(struct type_reader *reader, const struct data_type *type, uint64_t offset,
		    uint64_t stride, struct type_path *path)
{
	struct path_link link = { type, NULL, offset };

	path->doubt = TYPE_CERTAIN;
	for (path->count = 0; path->count < MAX_PATH_LINKS;) {
		const struct data_type *inner;

		type_reader_note(reader, link.type->declaration_unit
						 ? image_type_definition(reader->image, &link.type)
						 : NULL);
		type = link.type;
		link.is_indexed = type->kind == DATA_ARRAY && stride;
		path->links[path->count++] = link;
		if (type->kind == DATA_ARRAY && type->element && type->element->size) {
			stride = stride % type->element->size ? stride : 0;
			link = (struct path_link){ type->element, NULL, link.offset % type->element->size,
						   link.start };
		} else if (is_storage(type) && (inner = target_of(reader, type))) {
			link = (struct path_link){ inner, NULL, link.offset, link.start };
		} else if (type_is_record(type)) {
			const struct data_member *member = member_holding(type, link.offset, path);

			if (!member)
				break;
			link = (struct path_link){ member->type, member, link.offset - member->bit_offset / 8,
						   link.start + member->bit_offset / 8 };
		} else {
			break;
		}
	}
	if (stride && (path->doubt != TYPE_UNION || stride >= type->size))
		path->doubt = TYPE_INDEX;
}

bool data_types_equal(const struct data_type *one, const struct data_type *other)
{
	if (one == other)
		return true;
	if (one->kind != other->kind || one->size != other->size || one->count != other->count)
		return false;
	if (!type_is_record(one) && one->kind != DATA_UNKNOWN)
		return one->kind != DATA_POINTER || text_equal(one->name, other->name) ||
		       (one->target_unit == other->target_unit && one->target_offset == other->target_offset);
	for (uint64_t i = 0; i < one->count; i++)
		if (one->members[i].bit_offset != other->members[i].bit_offset ||
		    text_compare(one->members[i].name, other->members[i].name))
			return false;
	return !text_compare(one->own_name, other->own_name);
}

struct pointer_search {
	struct type_reader *reader;
	struct pointee found;
	const struct data_type *vector; /* the innermost one around the place */
	unsigned visits;
};

static bool is_vector(const struct data_type *type)
{
	return type_is_record(type) && type->own_name &&
	       text_starts_with_any(type->own_name, "_Vector_base<", "vector<", "span<", "Vec<", "VecDeque<",
				    "[]", "&[", "&mut [", "string", "&str") &&
	       data_type_is_library(type);
}

static void take_pointer(struct pointer_search *search, const struct data_type *pointer)
{
	const struct data_type *target = target_of(search->reader, pointer);

	/* Rust's Vec has a pointer to bytes, whatever it holds. */
	if (target && search->vector && text_equal(target->name, "u8") && search->vector->target_unit)
		target = target_of(search->reader, search->vector);
	if (search->found.doubt == TYPE_UNION)
		return;
	if (!target || (!target->declaration_unit &&
			(target->kind == DATA_UNKNOWN || (!target->size && !data_type_is_open(target)))))
		search->found =
			(struct pointee){ .doubt = search->found.type ? TYPE_UNION : TYPE_UNTYPED_POINTER };
	else if (search->found.type ? !data_types_equal(search->found.type, target)
				    : search->found.doubt == TYPE_UNTYPED_POINTER)
		search->found = (struct pointee){ .doubt = TYPE_UNION };
	else
		search->found = (struct pointee){ target, TYPE_CERTAIN, search->vector != NULL,
						  text_starts_with(pointer->name, "&") ||
							  text_ends_with(pointer->name, "&") };
}

/* What is used as an address is the pointer among a union's members. */
static void search_pointers(struct pointer_search *search, const struct data_type *type, uint64_t offset)
{
	const struct data_type *outer_vector = search->vector;
	const struct data_member *member;

	if (++search->visits > MAX_VISITS)
		search->found = (struct pointee){ .doubt = TYPE_UNION };
	else if (type->kind == DATA_POINTER && !offset)
		take_pointer(search, type);
	else if (type->kind == DATA_ARRAY && type->element && type->element->size)
		search_pointers(search, type->element, offset % type->element->size);
	search->vector = is_vector(type) ? type : outer_vector;
	for (uint64_t i = 0;
	     search->visits <= MAX_VISITS && type_is_record(type) && (member = member_number(type, i)); i++)
		if (covers(member, offset))
			search_pointers(search, member->type, offset - member->bit_offset / 8);
	search->vector = outer_vector;
}

struct pointee type_path_pointee(struct type_reader *reader, const struct type_path *path)
{
	struct pointer_search search = { reader, { .doubt = TYPE_NO_VARIABLE } };

	for (unsigned i = 0; i < path->count; i++)
		search.vector = is_vector(path->links[i].type) ? path->links[i].type : search.vector;
	if (!path->doubt || path->doubt == TYPE_UNION)
		search_pointers(&search, type_path_end(path)->type, type_path_end(path)->offset);
	return search.found;
}
