#include "unwind/rule_cache.h"

enum {
	/* Only a JIT that keeps compiling gets here, and most of its old code is dead by then. */
	MAX_RULES = 1 << 17
};

struct error *rule_cache_fetch_(struct rule_cache *cache, const struct rule_request *request,
				struct cached_rule *recent)
{
	uint64_t hash = hash_pair(request->place.offset, request->place.code);
	struct cached_rule entry = { request->place.offset, request->place.code, request->arch,
				     request->is_return, request->question };

	id_table_for_each_match(probe, &cache->index, hash)
		if (cached_rule_answers_(&cache->entries.items[probe.id], request)) {
			*recent = cache->entries.items[probe.id];
			return NULL;
		}
	TRY(rule_compile(request, &cache->rules, &entry.rule));
	TRY_ALLOC(vector_push(&cache->entries, entry));
	TRY_ALLOC(id_table_insert(&cache->index, hash, (uint32_t)cache->entries.count - 1));
	*recent = entry;
	return NULL;
}

void rule_cache_trim(struct rule_cache *cache)
{
	if (cache->entries.count < MAX_RULES)
		return;
	rule_cache_free(cache);
	memset(cache->recent, 0, sizeof(cache->recent));
}

void rule_cache_free(struct rule_cache *cache)
{
	id_table_free(&cache->index);
	vector_free(&cache->entries);
	interner_free(&cache->rules);
}
