#include "analysis/diff/nameless.h"

/* The objects of one name that have nameless functions. */
struct same_name {
	const struct object *first;
	unsigned sides;
	bool differ;
};

/* One build-id can be that of several builds. */
static bool has_same_code(const struct image_identity *a, const struct image_identity *b)
{
	const uint32_t *one = a->fingerprint.parts, *other = b->fingerprint.parts;

	if (!fingerprint_is_known(&a->fingerprint) || !fingerprint_is_known(&b->fingerprint))
		return !a->names_hash || !b->names_hash || a->names_hash == b->names_hash;
	return one[FINGERPRINT_LAYOUT] == other[FINGERPRINT_LAYOUT] &&
	       one[FINGERPRINT_CODE] == other[FINGERPRINT_CODE];
}

static bool is_same_build(const struct object *a, const struct object *b)
{
	return a == b ||
	       (a->identity.build_id.size && build_id_equal(&a->identity.build_id, &b->identity.build_id) &&
		has_same_code(&a->identity, &b->identity));
}

typedef MAP(struct same_name) objects_by_name;

static struct same_name *objects_like(objects_by_name *all, const struct object *object)
{
	return map_put_bytes(all, object->name, strlen(object->name));
}

struct error *nameless_merge_unmatched(const struct profile *profile, const uint8_t *sides)
{
	CLEANUP(map_cleanup) objects_by_name all = { 0 };

	vector_for_each(frame, &profile->dictionary->frames) {
		if (!frame_is_nameless(*frame))
			continue;

		const struct object *object = (*frame)->key.object;
		struct same_name *objects = objects_like(&all, object);

		TRY_ALLOC(objects);
		objects->first = objects->first ? objects->first : object;
		objects->differ |= !is_same_build(objects->first, object);
		objects->sides |= sides[(*frame)->id];
	}
	vector_for_each(frame, &profile->dictionary->frames) {
		if (!frame_is_nameless(*frame))
			continue;

		const struct same_name *objects = objects_like(&all, (*frame)->key.object);

		TRY_ALLOC(objects);
		if (objects->differ || objects->sides != BOTH_SIDES)
			(*frame)->function = NULL;
	}
	return NULL;
}
