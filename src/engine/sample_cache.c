#include "engine/sample_cache.h"

enum {
	MAX_WORDS = (4 << 20) / sizeof(uint64_t)
};

struct cached_sample {
	struct sample_answer answer;
	struct sample_key key;
	uint64_t chain[];
};

static inline size_t size_for(const struct sample_query *query)
{
	return sizeof(struct cached_sample) + query->key.chain_length * sizeof(uint64_t);
}

static inline bool matches(const struct cached_sample *cached, const struct sample_query *query)
{
	return !memcmp(&cached->key, &query->key, sizeof(query->key)) &&
	       (!query->key.chain_length ||
		!memcmp(cached->chain, query->chain, query->key.chain_length * sizeof(uint64_t)));
}

/* The first with the query's hash. Another sample with the same hash takes the long way. */
static inline struct cached_sample *candidate(const struct sample_cache *cache,
					      const struct sample_query *query)
{
	struct id_probe probe = id_probe_start(query->hash);

	return id_table_next(&cache->index, &probe) ? (struct cached_sample *)&cache->words.items[probe.id]
						    : NULL;
}

static void forget(struct sample_cache *cache)
{
	id_table_free(&cache->index);
	cache->words.count = 0;
}

void sample_cache_find(struct sample_cache *cache, uint32_t generation, const struct sample_query *queries,
		       size_t count, const struct sample_answer **answers)
{
	if (cache->generation != generation)
		forget(cache);
	cache->generation = generation;
	for (size_t i = 0; i < count; i++) {
		const struct cached_sample *cached = candidate(cache, &queries[i]);

		answers[i] = (const struct sample_answer *)cached;
		if (cached) {
			prefetch(cached);
			prefetch((const char *)cached + size_for(&queries[i]) / 2);
			prefetch((const char *)cached + size_for(&queries[i]) - 1);
		}
	}
	for (size_t i = 0; i < count; i++)
		if (answers[i] && !(matches((const struct cached_sample *)answers[i], &queries[i]) &&
				    lifetime_holds(answers[i]->valid, queries[i].moment)))
			answers[i] = NULL;
}

struct error *sample_cache_put(struct sample_cache *cache, const struct sample_query *query,
			       const struct sample_answer *answer)
{
	struct cached_sample *cached = candidate(cache, query);
	size_t words = size_for(query) / sizeof(uint64_t);

	if (cached) {
		if (matches(cached, query))
			cached->answer = *answer;
		return NULL;
	}
	if (cache->words.count + words > MAX_WORDS)
		forget(cache);
	/* Pages that are never touched cost nothing, where growing would copy. */
	TRY_ALLOC(vector_reserve(&cache->words, MAX_WORDS) &&
		  id_table_insert(&cache->index, query->hash, cache->words.count));
	cached = (struct cached_sample *)&cache->words.items[cache->words.count];
	cache->words.count += words;
	cached->answer = *answer;
	cached->key = query->key;
	if (query->key.chain_length)
		memcpy(cached->chain, query->chain, query->key.chain_length * sizeof(uint64_t));
	return NULL;
}

void sample_cache_free(struct sample_cache *cache)
{
	id_table_free(&cache->index);
	vector_free(&cache->words);
}
