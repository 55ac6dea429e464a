#include "profile/latency.h"

static uint64_t divisor_of(const struct profile *profile, const struct profile_entry *entry, uint32_t label)
{
	return max_u64(profile_labels(profile, entry->context)[label].number, 1);
}

/*
 * How many entries a key has depends on the workers' timing. So they pass their remainders on, and each key
 * is rounded once.
 */
static struct error *divide_entries(struct profile *profile, uint32_t label, struct interner *keys)
{
	CLEANUP(vector_cleanup) u64_vector remainders = { 0 };
	CLEANUP(buffer_free) struct buffer key = { 0 };

	TRY_ALLOC(vector_resize(&remainders, profile->entries.count));
	vector_for_each(entry, &profile->entries) {
		uint64_t divisor = divisor_of(profile, entry, label), plain = entry->weight.period;

		TRY_ALLOC(vector_push(&profile->plain_periods, plain));
		if (divisor == 1)
			continue;
		key.size = 0;
		buffer_append(&key, entry->context, sizeof(*entry->context));
		buffer_append(&key, entry->frames, entry->depth * sizeof(*entry->frames));

		uint32_t id = key.failed ? NO_ID : interner_add(keys, key.bytes, key.size);

		TRY_ALLOC(id != NO_ID);
		remainders.items[id] += plain % divisor;
		entry->weight.period = plain / divisor + remainders.items[id] / divisor;
		remainders.items[id] %= divisor;
		profile->totals.items[entry->context->event].period -= plain - entry->weight.period;
	}
	return NULL;
}

struct error *profile_weigh_by_latency(struct profile *profile, const struct label *parallelism)
{
	CLEANUP(interner_free) struct interner keys = { 0 };
	uint32_t label = label_list_find(&profile->labels, parallelism);

	vector_for_each(sample, &profile->samples)
		sample->period /= divisor_of(profile, &profile->entries.items[sample->entry], label);
	return divide_entries(profile, label, &keys);
}
