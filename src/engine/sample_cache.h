/*
 * Most samples repeat an earlier one in all but their time and period. This cache leads from such a sample's
 * bytes straight to its entry in a profile, where otherwise each frame is placed and the stack interned.
 * An answer carries the span of time for which its frames hold, and adds up the samples that it has served.
 */
#pragma once

#include "base/id_table.h"
#include "base/prefetch.h"
#include "profile/profile.h"
#include "timeline/range_history.h"

/* All that decides a sample's entry, and its time. */
struct sample_query {
	uint64_t ip;
	uint64_t rest; /* the context, the length of the callchain, and the sample's flags */
	const uint8_t *chain;
	uint64_t moment, hash;
};

struct sample_answer {
	struct lifetime valid;
	uint32_t entry;
	uint32_t frameless_plus_one; /* see struct stack */
	struct weight served; /* not yet in the entry's weight */
};

/* Zeroed, it is empty and ready. */
struct sample_cache {
	struct id_table index; /* its ids are places in `words` */
	u64_vector words; /* for each sample its answer, its key and its callchain */
};

/* Addresses differ in their low bits, and only the high half of the result is good. */
static inline uint64_t sample_hash_step_(uint64_t hash, uint64_t first, uint64_t second)
{
	return ((hash << 32 | hash >> 32) + (first ^ second * 0xc2b2ae3d27d4eb4f)) * 0x9e3779b97f4a7c15;
}

/*
 * `context` is the caller's number for the event, the task and the labels. The callchain counts only
 * `with_chain`, and must then last as long as the query.
 */
__attribute__((always_inline)) static inline struct sample_query
sample_query_of(const struct sample_cache *cache, uint32_t context, const struct sample *sample,
		bool with_chain, uint64_t moment)
{
	struct words chain = { sample->callchain.bytes, with_chain ? sample->callchain.count : 0 };
	uint64_t rest = (uint64_t)context << 32 | min_u64(sample->stack_end, UINT8_MAX) << 24 |
			sample->has_exact_ip << 23 | sample->mode << 16 | chain.count;
	uint64_t hash = sample_hash_step_(0, sample->ip, rest);

	/* The first word is taken whether or not it is left over, since a CPU cannot foresee that. */
	for (size_t end = chain.count; end >= 2; end -= 2)
		hash = sample_hash_step_(hash, words_get(chain, end - 1), words_get(chain, end - 2));
	hash = sample_hash_step_(hash, chain.count ? words_get(chain, 0) : 0, 0) >> 32;
	id_table_prefetch(&cache->index, hash);
	return (struct sample_query){ sample->ip, rest, chain.bytes, moment, hash };
}

static inline uint32_t sample_query_context(const struct sample_query *query)
{
	return query->rest >> 32;
}

/* Sets each answer, or to NULL for a miss. They last until the cache is freed. */
void sample_cache_find(struct sample_cache *cache, const struct sample_query *queries, size_t count,
		       struct sample_answer **answers);

bool sample_cache_has_room(const struct sample_cache *cache, const struct sample_query *query);

/*
 * Sets `*answer` to the query's, which starts zeroed, or to NULL if another sample has its hash. There must
 * be room.
 */
MUST_USE struct error *sample_cache_put(struct sample_cache *cache, const struct sample_query *query,
					struct sample_answer **answer);

/* Steps through the answers, from NULL to NULL. */
struct sample_answer *sample_cache_next(struct sample_cache *cache, struct sample_answer *answer);

/* Leaves it empty and ready. */
void sample_cache_free(struct sample_cache *cache);
