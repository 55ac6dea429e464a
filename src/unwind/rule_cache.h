/*
 * Compiled rules by exact place. A zeroed cache is empty and ready. One thread at a time.
 *
 * A walk waits for each rule before it can find the next place, so its speed is that of the memory that it
 * touches. Most places share a few hundred rules, which are kept once. And the last place that was asked
 * about in each code is one load away, in a table that is compact where codes are numbered densely.
 */
#pragma once

#include "base/interner.h"
#include "unwind/rule.h"

enum {
	RECENT_RULES = 1 << 13
};

struct cached_rule {
	uint64_t offset;
	uint32_t code;
	uint8_t arch;
	bool is_return;
	uint8_t question;
	const struct frame_rule *rule; /* NULL in a free slot */
};

struct rule_cache {
	struct id_table index;
	VECTOR(struct cached_rule) entries;
	struct interner rules;
	struct cached_rule recent[RECENT_RULES]; /* by code */
};

static inline bool cached_rule_answers_(const struct cached_rule *entry, const struct rule_request *request)
{
	return entry->offset == request->place.offset && entry->code == request->place.code &&
	       entry->is_return == request->is_return && entry->arch == request->arch &&
	       entry->question == request->question && entry->rule;
}

MUST_USE struct error *rule_cache_fetch_(struct rule_cache *cache, const struct rule_request *request,
					 struct cached_rule *recent);

/* The rule lasts until the cache is trimmed. */
MUST_USE static inline struct error *
rule_cache_get(struct rule_cache *cache, const struct rule_request *request, const struct frame_rule **rule)
{
	struct cached_rule *recent = &cache->recent[request->place.code % RECENT_RULES];

	if (UNLIKELY(!cached_rule_answers_(recent, request)))
		TRY(rule_cache_fetch_(cache, request, recent));
	*rule = recent->rule;
	return NULL;
}

/* Forgets all rules if there are very many. */
void rule_cache_trim(struct rule_cache *cache);

void rule_cache_free(struct rule_cache *cache);
