#include "unwind/rule_cache.h"

enum {
	/*
	 * About 12 MB. Only a JIT that keeps compiling gets here, and most of its old code is dead by then.
	 */
	MAX_RULES = 1 << 16
};

struct error *rule_cache_add_(struct rule_cache *cache, const struct rule_request *request, uint64_t hash,
			      const struct frame_rule **rule)
{
	TRY(rule_compile(request, &cache->rules, rule));

	struct cached_rule entry = { request->place.offset, request->place.code, request->arch,
				     request->is_return,    request->question,	 *rule };

	TRY_ALLOC(vector_push(&cache->entries, entry));
	TRY_ALLOC(id_table_insert(&cache->index, hash, (uint32_t)cache->entries.count - 1));
	return NULL;
}

void rule_cache_trim(struct rule_cache *cache)
{
	if (cache->entries.count >= MAX_RULES)
		rule_cache_free(cache);
}

void rule_cache_free(struct rule_cache *cache)
{
	id_table_free(&cache->index);
	vector_free(&cache->entries);
	arena_free(&cache->rules);
}
