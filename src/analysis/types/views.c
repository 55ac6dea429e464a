#include "analysis/types/views.h"

enum {
	NULL_PAGE = 4096 /* a constant below this is a null pointer, or one of Rust's dangling ones */
};

struct view view_of_pointee(struct pointee pointee, const char *origin, enum view_origin kind)
{
	return (struct view){ pointee.type, origin,
			      .extent = pointee.is_array       ? EXTENT_ELEMENT
					: pointee.is_reference ? EXTENT_SINGLE
							       : EXTENT_UNKNOWN,
			      .origin_kind = pointee.is_array ? ORIGIN_OWNER : kind };
}

static bool is_whole_objects(const struct view *view, uint64_t distance)
{
	return view->type && view->type->size && view->origin_kind < ORIGIN_VARIABLE &&
	       distance % view->type->size == 0 && !data_type_is_open(view->type);
}

void view_add_stride(struct view *view, uint64_t stride)
{
	if (stride && is_whole_objects(view, stride))
		view->extent = EXTENT_ELEMENT;
	else
		view->at.stride = common_divisor(view->at.stride, stride);
}

static bool is_same_object(const struct view *one, const struct view *other)
{
	return one->base == other->base &&
	       (one->base != VIEW_OBJECT || data_types_equal(one->type, other->type));
}

static bool are_in_one_array(const struct view *one, const struct view *other)
{
	return (one->extent == EXTENT_ELEMENT || other->extent == EXTENT_ELEMENT) &&
	       is_whole_objects(one, magnitude(one->at.offset - other->at.offset)) &&
	       is_whole_objects(other, 0);
}

void meaning_add(struct meaning *meaning, struct view view)
{
	struct view *smallest = meaning->views;

	for (struct view *known = meaning->views; known < meaning->views + meaning->count; known++) {
		if (known->type && (!smallest->type || known->type->size < smallest->type->size))
			smallest = known;
		if (!is_same_object(known, &view) ||
		    (known->at.offset != view.at.offset && !are_in_one_array(known, &view)))
			continue;
		if (view.extent == EXTENT_ELEMENT && known->extent != EXTENT_ELEMENT)
			known->at.offset = view.at.offset;
		/*
		 * The stride is how far the address may be from the object that is known, so the least holds.
		 */
		if (!view.at.stride)
			known->at.stride = 0;
		known->extent = max_u64(known->extent, view.extent);
		if (view.origin && (!known->origin || view.origin_kind > known->origin_kind)) {
			known->origin = view.origin;
			known->origin_kind = view.origin_kind;
			known->at.offset = view.at.offset;
		}
		return;
	}
	if (meaning->count < MAX_VIEWS)
		meaning->views[meaning->count++] = view;
	else if (smallest->type && view.type && view.type->size > smallest->type->size)
		*smallest = view;
}

/* A choice between two members is no index, so only a loop makes a stride of two offsets. */
static bool meet_views(struct view *view, const struct view *other, bool is_later)
{
	uint64_t distance = magnitude(view->at.offset - other->at.offset);
	uint64_t stride = common_divisor(view->at.stride, other->at.stride);

	if (!is_same_object(view, other) ||
	    (distance && !is_later && !is_whole_objects(view, distance) && (!stride || distance % stride)))
		return false;
	view->at.stride = stride;
	if (view->extent != EXTENT_ELEMENT)
		view->extent = other->extent == EXTENT_ELEMENT ? EXTENT_ELEMENT
							       : min_u64(view->extent, other->extent);
	if (view->origin != other->origin || view->origin_kind != other->origin_kind) {
		view->origin = NULL;
		view->origin_kind = ORIGIN_POINTER;
	}
	view_add_stride(view, distance);
	return true;
}

static bool is_null(const struct meaning *meaning)
{
	return !meaning->count && !meaning->number.stride && meaning->number.offset < NULL_PAGE;
}

/* Of several views of that type, the same object is the one that is nearest to `offset`. */
static const struct view *counterpart(const struct view *view, uint64_t offset, const struct meaning *meaning)
{
	const struct view *found = NULL;

	for (const struct view *other = meaning->views; other < meaning->views + meaning->count; other++)
		if (is_same_object(view, other) &&
		    (!found || magnitude(other->at.offset - offset) < magnitude(found->at.offset - offset)))
			found = other;
	return found;
}

void meaning_meet(struct meaning *meaning, const struct meaning *other, bool is_later)
{
	struct progression number = { meaning->number.offset,
				      common_divisor(
					      common_divisor(meaning->number.stride, other->number.stride),
					      magnitude(meaning->number.offset - other->number.offset)) };

	if (is_null(meaning)) {
		*meaning = *other;
	} else if (!is_null(other)) {
		uint64_t moved = other->number.offset - meaning->number.offset;
		unsigned kept = 0;

		meaning->doubt = meaning->count && other->count ? TYPE_NO_VARIABLE
								: max_u64(meaning->doubt, other->doubt);
		for (unsigned i = 0; i < meaning->count; i++) {
			const struct view *twin =
				counterpart(&meaning->views[i], meaning->views[i].at.offset + moved, other);

			if (twin && meet_views(&meaning->views[i], twin, is_later))
				meaning->views[kept++] = meaning->views[i];
		}
		meaning->count = kept;
	}
	meaning->number = number;
}

bool meanings_equal(const struct meaning *one, const struct meaning *other)
{
	if (one->count != other->count || one->number.offset != other->number.offset ||
	    one->number.stride != other->number.stride)
		return false;
	for (const struct view *a = one->views, *b = other->views; a < one->views + one->count; a++, b++)
		if (a->type != b->type || a->origin != b->origin || a->at.offset != b->at.offset ||
		    a->at.stride != b->at.stride || a->base != b->base || a->extent != b->extent ||
		    a->origin_kind != b->origin_kind)
			return false;
	return true;
}
