#include "analysis/types/candidates.h"

#include "image/variables.h"

enum {
	VECTOR_SIZE = 16,
	MAX_JOINED_BYTES = 4 /* a wider access to a buffer is rather to something that was put in it */
};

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

/* `p[1].x` looks like a later member of a struct that has `*p` in it. So there must be no such struct. */
static bool may_be_neighbour(const struct access_site *site, const struct candidate *candidate, unsigned size)
{
	const struct path_link *end = type_path_end(&candidate->path);
	const struct view *view = &candidate->view;
	bool is_embedded = false;

	if (view->extent != EXTENT_UNKNOWN || (int64_t)view->at.offset < 0 || view->at.stride ||
	    end->offset || (end->type->size != size && !is_byte(view->type)))
		return false;
	if (candidate->own != NO_ID)
		type_reader_note(site->reader, image_type_is_embedded(site->reader->image, site->function,
								      view->type, &is_embedded));
	return !is_embedded;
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

int candidate_rank(const struct candidate *candidate)
{
	const struct view *view = &candidate->view;
	bool is_sure = !candidate->is_beyond || view->extent == EXTENT_ELEMENT;

	if (candidate->own != NO_ID)
		return 16 + is_sure;
	return (view->origin ? 4 * view->origin_kind + 1 : 0) + 2 * (candidate->path.count > 1);
}

static bool prevails(const struct candidate *one, const struct candidate *other)
{
	if (candidate_rank(one) != candidate_rank(other) || one->own == NO_ID)
		return candidate_rank(one) >= candidate_rank(other);
	return contains(one, other) || (is_vague(other) && !is_vague(one) && !contains(other, one));
}

const struct candidate *candidates_choose(const struct access_site *site, const struct meaning *address,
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
