#include "analysis/diff/nameless.h"

#include "query/columns/task.h"

enum {
	BOTH_SIDES = 3
};

/* The objects of one name that have nameless functions. */
struct namesakes {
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

typedef MAP(struct namesakes) namesakes_by_name;

static void namesakes_free(namesakes_by_name *all)
{
	map_free(all);
}

static struct namesakes *namesakes_of(namesakes_by_name *all, const struct object *object)
{
	return map_put_bytes(all, object->name, strlen(object->name));
}

struct error *nameless_merge_unmatched(const struct profile *profile, uint32_t runs_before)
{
	CLEANUP(namesakes_free) namesakes_by_name all = { 0 };
	CLEANUP(vector_cleanup) VECTOR(uint8_t) sides = { 0 }; /* by frame, a bit for each */

	TRY_ALLOC(vector_resize(&sides, profile_frame_count(profile)));
	vector_for_each(entry, &profile->entries)
		for (uint32_t level = 0; level < entry->depth; level++)
			sides.items[entry->frames[level]] |=
				1 << (entry_recording(profile, entry) >= runs_before);
	vector_for_each(frame, &profile->dictionary->frames) {
		if (!frame_is_nameless(*frame))
			continue;

		const struct object *object = (*frame)->key.object;
		struct namesakes *namesakes = namesakes_of(&all, object);

		TRY_ALLOC(namesakes);
		namesakes->first = namesakes->first ? namesakes->first : object;
		namesakes->differ |= !is_same_build(namesakes->first, object);
		namesakes->sides |= sides.items[(*frame)->id];
	}
	vector_for_each(frame, &profile->dictionary->frames) {
		if (!frame_is_nameless(*frame))
			continue;

		const struct namesakes *namesakes = namesakes_of(&all, (*frame)->key.object);

		TRY_ALLOC(namesakes);
		if (namesakes->differ || namesakes->sides != BOTH_SIDES)
			(*frame)->function = NULL;
	}
	return NULL;
}
