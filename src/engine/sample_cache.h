/*
 * Most samples repeat an earlier one in all but their time and period. This cache leads from such a sample's
 * bytes straight to its entry in a profile, where otherwise each frame is placed and the stack interned.
 * An answer carries the span of time for which its frames hold. A full cache starts afresh.
 */
#pragma once

#include "base/id_table.h"
#include "base/prefetch.h"
#include "profile/profile.h"
#include "timeline/timeline.h"

/* All that decides a sample's entry, but for the callchain and the time. Has no padding. */
struct sample_key {
	uint64_t ip;
	uint32_t event, labels, comm; /* these and the next two as in a profile_context */
	int32_t pid, tid;
	uint32_t space_plus_one;
	uint32_t chain_length;
	uint8_t mode, has_exact_ip, is_main_thread, stack_end;
};

struct sample_query {
	struct sample_key key;
	const uint8_t *chain;
	const struct space *space; /* or NULL */
	uint64_t moment, hash;
};

struct sample_answer {
	struct lifetime valid;
	uint32_t entry;
	uint32_t frameless_plus_one; /* see struct stack */
};

/* Zeroed, it is empty and ready. */
struct sample_cache {
	struct id_table index; /* its ids are places in `words` */
	u64_vector words; /* for each sample its answer, its key and its callchain */
	uint32_t generation;
};

/* Addresses differ in their low bits, and only the high half of the result is good. It takes half as long as
 * hash_pair(). */
static inline uint64_t sample_hash_step_(uint64_t hash, uint64_t first, uint64_t second)
{
	return ((hash << 32 | hash >> 32) + (first ^ second * 0xc2b2ae3d27d4eb4f)) * 0x9e3779b97f4a7c15;
}

/* The callchain counts only `with_chain`, and must then last as long as the query. */
__attribute__((always_inline)) static inline void
sample_query_make(struct sample_query *query, const struct sample_cache *cache,
		  const struct profile_context *context, const struct sample *sample,
		  const struct space *space, bool with_chain, uint64_t moment)
{
	struct words chain = { sample->callchain.bytes, with_chain ? sample->callchain.count : 0 };
	uint32_t space_plus_one = space ? space->id + 1 : 0;
	uint64_t hash = sample_hash_step_(((uint64_t)space_plus_one << 32) + context->comm, sample->ip,
					  ((uint64_t)context->labels << 32) +
						  ((uint64_t)context->event << 22) + (uint32_t)context->tid);

	/* The first word is taken whether or not it is left over, since a CPU cannot foresee that. */
	for (size_t end = chain.count; end >= 2; end -= 2)
		hash = sample_hash_step_(hash, words_get(chain, end - 1), words_get(chain, end - 2));
	hash = sample_hash_step_(hash, chain.count ? words_get(chain, 0) : 0, 0) >> 32;
	id_table_prefetch(&cache->index, hash);
	*query = (struct sample_query){ { sample->ip, context->event, context->labels, context->comm,
					  context->pid, context->tid, space_plus_one, chain.count,
					  sample->mode, sample->has_exact_ip, sample->pid == sample->tid,
					  min_u64(sample->stack_end, UINT8_MAX) },
					chain.bytes,
					space,
					moment,
					hash };
}

/*
 * Sets each answer, or to NULL for a miss. They last until the next sample_cache_put(). With another
 * `generation` than the last, all is forgotten.
 */
void sample_cache_find(struct sample_cache *cache, uint32_t generation, const struct sample_query *queries,
		       size_t count, const struct sample_answer **answers);

MUST_USE struct error *sample_cache_put(struct sample_cache *cache, const struct sample_query *query,
					const struct sample_answer *answer);

/* Leaves it empty and ready. */
void sample_cache_free(struct sample_cache *cache);
