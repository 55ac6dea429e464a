#include "engine/sample_cache.h"

enum {
	MAX_WORDS = (6 << 20) / sizeof(uint64_t)
};

struct cached_sample {
	struct sample_answer answer;
	uint64_t ip, rest;
	uint64_t chain[];
};

static inline size_t chain_size(uint64_t rest)
{
	return (uint16_t)rest * sizeof(uint64_t);
}

static inline size_t words_for(uint64_t rest)
{
	return (sizeof(struct cached_sample) + chain_size(rest)) / sizeof(uint64_t);
}

static inline bool matches(const struct cached_sample *cached, const struct sample_query *query)
{
	return cached->ip == query->ip && cached->rest == query->rest &&
	       (!chain_size(query->rest) || !memcmp(cached->chain, query->chain, chain_size(query->rest)));
}

/* The first with the query's hash. Another sample with the same hash takes the long way. */
static inline struct cached_sample *candidate(const struct sample_cache *cache,
					      const struct sample_query *query)
{
	struct id_probe probe = id_probe_start(query->hash);

	return id_table_next(&cache->index, &probe) ? (struct cached_sample *)&cache->words.items[probe.id]
						    : NULL;
}

void sample_cache_find(struct sample_cache *cache, const struct sample_query *queries, size_t count,
		       struct sample_answer **answers)
{
	for (size_t i = 0; i < count; i++) {
		struct cached_sample *cached = candidate(cache, &queries[i]);
		size_t words = words_for(queries[i].rest);

		answers[i] = (struct sample_answer *)cached;
		if (cached) {
			prefetch(cached);
			prefetch((const uint64_t *)cached + words / 2);
			prefetch((const uint64_t *)cached + words - 1);
		}
	}
	for (size_t i = 0; i < count; i++)
		if (answers[i] && !(matches((const struct cached_sample *)answers[i], &queries[i]) &&
				    lifetime_holds(answers[i]->valid, queries[i].moment)))
			answers[i] = NULL;
}

bool sample_cache_has_room(const struct sample_cache *cache, const struct sample_query *query)
{
	return cache->words.count + words_for(query->rest) <= MAX_WORDS;
}

struct error *sample_cache_put(struct sample_cache *cache, const struct sample_query *query,
			       struct sample_answer **answer)
{
	struct cached_sample *cached = candidate(cache, query);

	if (cached) {
		*answer = matches(cached, query) ? &cached->answer : NULL;
		return NULL;
	}
	/* Pages that are never touched cost nothing, where growing would copy. */
	TRY_ALLOC(vector_reserve(&cache->words, MAX_WORDS) &&
		  id_table_insert(&cache->index, query->hash, cache->words.count));
	cached = (struct cached_sample *)&cache->words.items[cache->words.count];
	cache->words.count += words_for(query->rest);
	*cached = (struct cached_sample){ .ip = query->ip, .rest = query->rest };
	if (chain_size(query->rest))
		memcpy(cached->chain, query->chain, chain_size(query->rest));
	*answer = &cached->answer;
	return NULL;
}

struct sample_answer *sample_cache_next(struct sample_cache *cache, struct sample_answer *answer)
{
	size_t at = answer ? (uint64_t *)answer - cache->words.items +
				     words_for(((struct cached_sample *)answer)->rest)
			   : 0;

	return at < cache->words.count ? (struct sample_answer *)&cache->words.items[at] : NULL;
}

void sample_cache_free(struct sample_cache *cache)
{
	id_table_free(&cache->index);
	vector_free(&cache->words);
}
