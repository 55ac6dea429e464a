#include "code_cache.h"

#include <search.h>

#define IN_USE UINT64_MAX

/* Places never overlap. */
struct place {
	struct occupant code;
	uint64_t free_since;
};

/* A search finds any place that overlaps the key. */
static int compare_places(const void *left, const void *right)
{
	const struct occupant *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct place *find(const struct code_cache *cache, struct occupant code)
{
	struct place **found = tfind(&code, &cache->places, compare_places);

	return found ? *found : NULL;
}

static void add(struct code_cache *cache, struct occupant code, uint64_t free_since)
{
	if (code.start >= code.end)
		return;

	struct place *place = malloc(sizeof(*place));

	if (place)
		*place = (struct place){ code, free_since };
	if (!place || !tsearch(place, &cache->places, compare_places)) {
		cache->lost_track = true;
		free(place);
	}
}

bool code_cache_knows(const struct code_cache *cache, struct occupant code)
{
	const struct place *place = find(cache, code);

	if (!place || place->free_since != IN_USE || place->code.method != code.method)
		return false;
	if (code.method)
		return place->code.start == code.start && place->code.end == code.end;
	return place->code.start >= code.start && place->code.end <= code.end;
}

uint64_t code_cache_load(struct code_cache *cache, struct occupant code)
{
	uint64_t since = cache->watched_since;

	for (struct place *old; (old = find(cache, code)); free(old)) {
		since = max_u64(since, old->free_since);
		tdelete(old, &cache->places, compare_places);
		add(cache, (struct occupant){ old->code.start, code.start, old->code.method },
		    old->free_since);
		add(cache, (struct occupant){ code.end, old->code.end, old->code.method }, old->free_since);
	}
	add(cache, code, IN_USE);
	return since == IN_USE || cache->lost_track ? 0 : since;
}

void code_cache_unload(struct code_cache *cache, uint64_t start, uint64_t now)
{
	struct place *place = find(cache, (struct occupant){ start, start + 1 });

	if (place && place->free_since == IN_USE && place->code.start == start && place->code.method)
		place->free_since = now;
	else if (!place || place->free_since != IN_USE)
		/* Code that was never reported has been unloaded, so its size is unknown. */
		cache->watched_since = now;
}

void code_cache_free(struct code_cache *cache)
{
	tdestroy(cache->places, free);
	*cache = (struct code_cache){ 0 };
}
