/*
 * A view is one opinion on what an address points into. An address can have several: a struct and its first
 * member, a class and its base, or the two sides of a cast. They are weighed only at an access, whose width
 * and final offset rule most of them out.
 */
#pragma once

#include "analysis/types/claims.h"

enum {
	MAX_VIEWS = 6
};

/* offset + k * stride, for some k. */
struct progression {
	uint64_t offset, stride;
};

enum view_base {
	VIEW_OBJECT, /* of `type` */
	VIEW_FRAME, /* which variable lies there is looked up at the access */
	VIEW_IMAGE,
	VIEW_THREAD /* from the thread pointer */
};

/* What is known of the object's neighbours. */
enum view_extent {
	EXTENT_SINGLE,
	EXTENT_UNKNOWN, /* it may be the first of an array */
	EXTENT_ELEMENT
};

/* What `origin` is the name of. */
enum view_origin {
	ORIGIN_POINTER, /* a local pointer to it, which says little */
	ORIGIN_OWNER, /* a member, a global or a vector that points to it */
	ORIGIN_VARIABLE, /* the object itself, from here on */
	ORIGIN_GLOBAL
};

struct view {
	const struct data_type *type;
	const char *origin; /* or NULL */
	struct progression at;
	uint8_t base, extent, origin_kind;
};

/* All that is known of one value. */
struct meaning {
	struct progression number;
	uint64_t step; /* of a phi: what each turn of its loop adds is a multiple of this */
	uint64_t bias; /* and the constant in its first value */
	struct view views[MAX_VIEWS];
	uint8_t count;
	uint8_t doubt; /* why it has no view */
};

#define MEANING_UNKNOWN ((struct meaning){ { 0, 1 }, .doubt = TYPE_NO_VARIABLE })

static inline uint64_t common_divisor(uint64_t one, uint64_t other)
{
	while (other) {
		uint64_t rest = one % other;

		one = other;
		other = rest;
	}
	return one;
}

static inline uint64_t magnitude(uint64_t number)
{
	return (int64_t)number < 0 ? -number : number;
}

/* The view of a pointer that the variable or member `origin` holds. */
struct view view_of_pointee(struct pointee pointee, const char *origin, enum view_origin kind);

/* Adds to the stride. Whole objects make it an element of an array. */
void view_add_stride(struct view *view, uint64_t stride);

void meaning_add(struct meaning *meaning, struct view view);

/* Keeps what holds for both. `other` comes around a loop if `is_later`, and may then have moved on. */
void meaning_meet(struct meaning *meaning, const struct meaning *other, bool is_later);

bool meanings_equal(const struct meaning *one, const struct meaning *other);
