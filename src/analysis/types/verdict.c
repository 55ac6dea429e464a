#include "analysis/types/verdict.h"

#include "base/text.h"
#include "image/got.h"
#include "image/variables.h"

enum {
	MAX_CANDIDATES = MAX_VIEWS + 2,
	VECTOR_SIZE = 16,
	MAX_JOINED_BYTES = 4 /* a wider access to a buffer is rather to something that was put in it */
};

struct candidate {
	struct view view;
	struct type_path path;
	uint32_t own; /* the link of its outermost struct, or NO_ID */
	bool is_beyond; /* the access is not in the object, but in a neighbour */
};

struct candidates {
	struct candidate items[MAX_CANDIDATES];
	unsigned count;
	enum type_doubt doubt; /* about those that were ruled out */
};

static bool is_byte(const struct data_type *type)
{
	return type->size == 1 && (type->kind == DATA_CHAR || type->kind == DATA_INTEGER);
}

static uint64_t folded_offset(const struct type_path *path, unsigned from)
{
	return type_path_end(path)->start + type_path_end(path)->offset - path->links[from].start;
}

static bool ends_in_bits(const struct type_path *path)
{
	return path->doubt == TYPE_BIT_FIELDS ||
	       (type_path_end(path)->member && type_path_end(path)->member->bit_size);
}

/* Compilers narrow accesses to integers, and join those to neighbours. */
static enum type_doubt judge_width(struct type_reader *reader, const struct candidate *candidate,
				   unsigned size)
{
	const struct path_link *root = candidate->path.links, *end = type_path_end(&candidate->path);
	struct type_path last;

	if (root->offset + size > root->type->size && !data_type_is_open(root->type) &&
	    (is_byte(root->type) ? size > MAX_JOINED_BYTES : candidate->view.extent != EXTENT_ELEMENT))
		return TYPE_CAST;
	if (candidate->path.doubt || size >= VECTOR_SIZE || end->type->declaration_unit)
		return candidate->path.doubt;
	if (!ends_in_bits(&candidate->path) && end->offset + size <= end->type->size)
		return size < end->type->size &&
				       (end->type->kind == DATA_POINTER || end->type->kind == DATA_FLOAT)
			       ? TYPE_CAST
			       : TYPE_CERTAIN;
	if (root->offset + size > root->type->size)
		return end->offset ? TYPE_CAST : TYPE_CERTAIN;
	type_path_find(reader, root->type, root->offset + size - 1, 0, &last);
	if (type_path_end(&last)->member == end->member && end->member && !last.doubt)
		return TYPE_CERTAIN;
	if (ends_in_bits(&last) || (ends_in_bits(&candidate->path) && !last.doubt))
		return TYPE_BIT_FIELDS;
	return ends_in_bits(&candidate->path) ||
			       (!end->offset && (last.doubt || type_path_end(&last)->offset + 1 ==
								       type_path_end(&last)->type->size))
		       ? TYPE_CERTAIN
		       : TYPE_CAST;
}

static bool stands(enum type_doubt doubt)
{
	return !doubt || doubt == TYPE_UNION || doubt == TYPE_BIT_FIELDS;
}

static bool is_in_array(const struct type_path *path)
{
	for (unsigned i = 0; i < path->count; i++)
		if (path->links[i].type->kind == DATA_ARRAY)
			return true;
	return false;
}

static bool is_first_element(const struct type_path *path, uint64_t size)
{
	for (const struct path_link *link = path->links; link < type_path_end(path); link++)
		if (link->is_indexed && link[1].type->size == size && link->offset < size)
			return true;
	return false;
}

/* In `a[i - 1]` the constant points just ahead of the array. */
static void find_path(struct type_reader *reader, const struct view *view, uint64_t offset,
		      struct type_path *path)
{
	uint64_t stride = view->at.stride, next = offset + stride;
	bool is_open = data_type_is_open(view->type);
	struct type_path other;

	type_path_find(reader, view->type, offset, stride, path);
	if (offset >= view->type->size && (!is_open || (int64_t)offset < 0))
		path->doubt = stride ? TYPE_INDEX : TYPE_CAST;
	if (stride <= 1 || (next >= view->type->size && (!is_open || (int64_t)next < 0)))
		return;
	type_path_find(reader, view->type, next, stride, &other);
	if (other.doubt)
		return;
	if (path->doubt == TYPE_INDEX && !is_in_array(path) && is_first_element(&other, stride))
		*path = other;
	else if (folded_offset(path, 0) != folded_offset(&other, 0))
		path->doubt = TYPE_INDEX;
}

/* `p[1].x` looks like a member of a struct that starts with `*p`. So there must be no such struct. */
static bool may_be_neighbour(const struct access_site *site, const struct candidate *candidate, unsigned size)
{
	const struct path_link *end = type_path_end(&candidate->path);
	const struct view *view = &candidate->view;
	bool is_extended = false;

	if (view->extent != EXTENT_UNKNOWN || (int64_t)view->at.offset < 0 || view->at.stride ||
	    end->offset || (end->type->size != size && !is_byte(view->type)))
		return false;
	if (candidate->own != NO_ID)
		type_reader_note(site->reader, image_type_is_extended(site->reader->image, site->function,
								      view->type, &is_extended));
	return !is_extended;
}

static void consider(const struct access_site *site, struct candidates *candidates, struct view view,
		     unsigned size)
{
	struct candidate *candidate = &candidates->items[candidates->count];
	uint64_t stride = view.at.stride;

	if (view.type->declaration_unit) {
		type_reader_note(site->reader, image_type_definition(site->reader->image, &view.type));
		view.at.stride = 0;
		view_add_stride(&view, stride);
		candidates->doubt =
			max_u64(candidates->doubt, view.type->size ? TYPE_CERTAIN : TYPE_UNTYPED_POINTER);
	}

	int64_t whole = (int64_t)view.type->size, offset = (int64_t)view.at.offset;

	if (candidates->count == MAX_CANDIDATES || whole < 0 || view.type->kind == DATA_UNKNOWN ||
	    (!whole && !data_type_is_open(view.type)))
		return;
	candidate->view = view;
	candidate->is_beyond = view.at.offset >= view.type->size && !data_type_is_open(view.type) &&
			       view.origin_kind < ORIGIN_VARIABLE &&
			       (!view.at.stride || view.extent == EXTENT_ELEMENT);
	if (candidate->is_beyond)
		offset = offset % whole < 0 ? offset % whole + whole : offset % whole;
	find_path(site->reader, &view, offset, &candidate->path);
	candidate->own = type_path_own_struct(&candidate->path);
	if (stands(candidate->path.doubt))
		candidate->path.doubt = judge_width(site->reader, candidate, size);
	if (stands(candidate->path.doubt) && candidate->is_beyond && view.extent != EXTENT_ELEMENT &&
	    !may_be_neighbour(site, candidate, size))
		candidate->path.doubt = TYPE_CAST;
	if (stands(candidate->path.doubt))
		candidates->count++;
	else
		candidates->doubt = max_u64(candidates->doubt, is_byte(view.type) ? TYPE_UNTYPED_POINTER
										  : candidate->path.doubt);
}

static void consider_frame(const struct access_site *site, struct candidates *candidates,
			   struct progression at, unsigned size)
{
	candidates->doubt = max_u64(candidates->doubt, TYPE_TEMPORARY);
	vector_for_each(variable, &site->claims->variables)
		if (frame_variable_holds(variable, (int64_t)at.offset, site->address))
			consider(site, candidates,
				 (struct view){ variable->type,
						variable->name,
						{ at.offset - variable->start + variable->piece, at.stride },
						.origin_kind = ORIGIN_VARIABLE },
				 size);
}

static void consider_global(const struct access_site *site, struct candidates *candidates,
			    const struct view *view, unsigned size)
{
	struct progression at = view->at;
	struct variable variable;

	type_reader_note(site->reader,
			 view->base == VIEW_THREAD
				 ? image_thread_variable_at(site->reader->image, at.offset, &variable)
				 : image_variable_at(site->reader->image, ELF_ADDRESS(at.offset), &variable));
	if (variable.type)
		consider(site, candidates,
			 (struct view){ variable.type,
					variable.source_name,
					{ at.offset - variable.start, at.stride },
					.origin_kind = ORIGIN_GLOBAL },
			 size);
}

/* A union, or bytes that serve as storage, says nothing against a view of what is in it. */
static bool is_vague(const struct candidate *candidate)
{
	const struct path_link *end = type_path_end(&candidate->path);

	return candidate->path.doubt == TYPE_UNION ||
	       (candidate->path.count > 1 && !end->member && is_byte(end->type));
}

static bool contains(const struct candidate *outer, const struct candidate *inner)
{
	for (unsigned i = 0; i < outer->path.count; i++)
		if (data_types_equal(outer->path.links[i].type, inner->path.links[inner->own].type) &&
		    folded_offset(&outer->path, i) == folded_offset(&inner->path, inner->own))
			return true;
	return false;
}

static int rank_of(const struct candidate *candidate)
{
	const struct view *view = &candidate->view;
	bool is_sure = !candidate->is_beyond || view->extent == EXTENT_ELEMENT;

	if (candidate->own != NO_ID)
		return 16 + is_sure;
	return (view->origin ? 4 * view->origin_kind + 1 : 0) + 2 * (candidate->path.count > 1);
}

static bool prevails(const struct candidate *one, const struct candidate *other)
{
	if (rank_of(one) != rank_of(other) || one->own == NO_ID)
		return rank_of(one) >= rank_of(other);
	return contains(one, other) || (is_vague(other) && !is_vague(one) && !contains(other, one));
}

/* Returns the one that prevails over all the others, or NULL. */
static const struct candidate *choose(const struct access_site *site, const struct meaning *address,
				      unsigned size, struct candidates *candidates)
{
	candidates->count = 0;
	candidates->doubt = address->doubt ?: TYPE_NO_VARIABLE;
	for (const struct view *view = address->views; view < address->views + address->count; view++) {
		if (view->base == VIEW_FRAME)
			consider_frame(site, candidates, view->at, size);
		else if (view->base != VIEW_OBJECT)
			consider_global(site, candidates, view, size);
		else
			consider(site, candidates, *view, size);
	}
	for (const struct candidate *one = candidates->items, *end = one + candidates->count; one < end;
	     one++) {
		const struct candidate *other = candidates->items;

		while (other < end && prevails(one, other))
			other++;
		if (other == end)
			return one;
		candidates->doubt = TYPE_CONFLICT;
	}
	return NULL;
}

/* Memory that is in no struct goes by the variable or the member that leads to it. */
static const char *name_by_origin(struct type_reader *reader, const struct view *view)
{
	if (!view->origin || view->origin_kind >= ORIGIN_VARIABLE)
		return view->origin;
	if (view->origin_kind == ORIGIN_POINTER && (view->extent != EXTENT_ELEMENT || is_byte(view->type) ||
						    (int64_t)(view->at.offset + view->type->size) < 0))
		return NULL;
	return is_byte(view->type) && (int64_t)view->at.offset < 0
		       ? NULL
		       : type_reader_keep(reader, view->origin, "[]");
}

/* What is left is a library's struct on its own, such as the links of a tree's node. */
static void name_in_library(struct type_reader *reader, const struct type_path *path,
			    struct access_type *result, const struct path_link **named)
{
	const struct path_link *end = type_path_end(path);

	if (!end->member || !end->member->name || end->type->size == path->links[0].type->size || path->doubt)
		return;
	result->field = type_reader_keep(reader, type_reader_keep(reader, result->outer_name, "."),
					 end->member->name);
	*named = end;
}

static struct access_type describe(struct type_reader *reader, const struct candidate *candidate)
{
	const struct type_path *path = &candidate->path;
	unsigned from = candidate->own == NO_ID ? 0 : candidate->own;
	const struct path_link *named = &path->links[from];
	struct access_type result = { .outer_name = data_type_short_name(reader, named->type) };
	const char *prefix =
		candidate->own == NO_ID ? name_by_origin(reader, &candidate->view) : result.outer_name;

	if (prefix)
		result.field = type_path_name(reader, path, from, prefix, &named);
	else
		name_in_library(reader, path, &result, &named);
	if (candidate->own != NO_ID) {
		for (unsigned i = from; i < path->count; i++)
			result.is_indexed |= path->links[i].is_indexed;
		result.outer = path->links[from].type;
		result.offset = folded_offset(path, from);
		result.exact_offset = result.is_indexed ? result.offset : path->links[from].offset;
	}

	/* A union is a field where it has a name. */
	bool is_unclear = path->doubt == TYPE_BIT_FIELDS || path->doubt == TYPE_CAST ||
			  (result.outer && named == &path->links[from]) ||
			  (path->doubt && named != type_path_end(path) && !data_type_is_library(named->type));

	if (is_unclear || !result.field) {
		result.doubt = path->doubt ?: is_byte(named->type) ? TYPE_UNTYPED_POINTER : TYPE_BARE_POINTER;
		result.field = NULL;
		result.outer_name = result.doubt == TYPE_UNTYPED_POINTER ? NULL : result.outer_name;
		result.type = result.doubt == TYPE_BARE_POINTER ? result.outer_name : NULL;
		return result;
	}
	result.type = type_reader_keep(reader, named->type->name, "");
	result.offset_in_field = named->offset;
	result.field_size = named->member && named->member->bit_size
				    ? (named->member->bit_offset % 8 + named->member->bit_size + 7) / 8
				    : named->type->size;
	return result;
}

struct access_type verdict_on_access(const struct access_site *site, const struct meaning *address,
				     unsigned size)
{
	struct candidates candidates;
	const struct candidate *chosen = choose(site, address, size, &candidates);

	return chosen ? describe(site->reader, chosen) : (struct access_type){ candidates.doubt };
}

struct access_type verdict_on_member(struct type_reader *reader, const struct data_type *outer,
				     uint64_t offset)
{
	struct candidate candidate = { { outer } };

	type_path_find(reader, outer, offset, 0, &candidate.path);
	return describe(reader, &candidate);
}

/* A container that nothing names goes by the pointer to it, or else by its kind. */
static const char *name_of_holder(struct type_reader *reader, const struct candidate *holder)
{
	const struct data_type *type = holder->view.type;

	if (holder->own != NO_ID || !data_type_is_library(type) || name_by_origin(reader, &holder->view))
		return describe(reader, holder).field;
	if (holder->view.origin && !text_is_any(holder->view.origin, "this", "self"))
		return holder->view.origin;

	const char *name = data_type_short_name(reader, type);
	const char *kind = interner_text(reader->names, name, strcspn(name, "<"));

	reader->failed |= !kind;
	return kind;
}

static uint64_t got_target(const struct access_site *site, const struct meaning *address)
{
	const struct view *view = address->views;
	uint64_t target = 0;

	if (address->count == 1 && view->base == VIEW_IMAGE && !view->at.stride)
		type_reader_note(site->reader, image_got_target(site->reader->image,
								ELF_ADDRESS(view->at.offset), &target));
	return target;
}

struct meaning verdict_on_load(const struct access_site *site, const struct meaning *address)
{
	uint64_t global = got_target(site, address);

	if (global)
		return (struct meaning){
			{ 0, 1 }, .views = { { .at = { global }, .base = VIEW_IMAGE } }, 1, TYPE_NO_VARIABLE
		};

	struct candidates candidates;
	const struct candidate *chosen = choose(site, address, sizeof(uint64_t), &candidates);
	struct meaning loaded = { { 0, 1 },
				  .doubt = candidates.doubt == TYPE_CONFLICT && !chosen ? TYPE_CONFLICT
											: TYPE_NO_VARIABLE };

	for (const struct candidate *one = candidates.items;
	     chosen && one < candidates.items + candidates.count; one++) {
		struct pointee pointee = type_path_pointee(site->reader, &one->path);
		const struct view *holder = &chosen->view;

		if (one != chosen && (one->own != NO_ID && rank_of(one) < rank_of(chosen)))
			continue;
		loaded.doubt = max_u64(loaded.doubt, pointee.doubt);
		if (!pointee.type)
			continue;

		bool is_plain = (pointee.type->kind != DATA_STRUCT && pointee.type->kind != DATA_UNKNOWN) ||
				data_type_is_library(pointee.type);
		bool is_local = chosen->own == NO_ID && (holder->origin_kind == ORIGIN_POINTER ||
							 holder->origin_kind == ORIGIN_VARIABLE);

		meaning_add(&loaded,
			    view_of_pointee(pointee, is_plain ? name_of_holder(site->reader, chosen) : NULL,
					    is_local ? ORIGIN_POINTER : ORIGIN_OWNER));
	}
	return loaded;
}
