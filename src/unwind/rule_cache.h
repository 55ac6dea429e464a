/* Compiled rules by exact place. A zeroed cache is empty and ready. One thread at a time. */
#pragma once

#include "base/id_table.h"
#include "base/vector.h"
#include "unwind/rule.h"

struct cached_rule {
	uint64_t offset;
	uint32_t code;
	uint8_t arch;
	bool is_return;
	uint8_t question;
	const struct frame_rule *rule;
};

struct rule_cache {
	struct id_table index;
	VECTOR(struct cached_rule) entries;
	struct arena rules;
};

MUST_USE struct error *rule_cache_add_(struct rule_cache *cache, const struct rule_request *request,
				       uint64_t hash, const struct frame_rule **rule);

/* The rule lasts until the cache is trimmed. */
MUST_USE static inline struct error *
rule_cache_get(struct rule_cache *cache, const struct rule_request *request, const struct frame_rule **rule)
{
	uint64_t hash = hash_pair(request->place.offset, request->place.code);

	id_table_for_each_match(probe, &cache->index, hash) {
		const struct cached_rule *entry = &cache->entries.items[probe.id];

		if (entry->offset == request->place.offset && entry->code == request->place.code &&
		    entry->is_return == request->is_return && entry->arch == request->arch &&
		    entry->question == request->question) {
			*rule = entry->rule;
			return NULL;
		}
	}
	return rule_cache_add_(cache, request, hash, rule);
}

/* Forgets all rules if there are very many. */
void rule_cache_trim(struct rule_cache *cache);

/* Leaves the cache empty and ready. */
void rule_cache_free(struct rule_cache *cache);
