#include "profile/profile.h"

struct span profile_time_span(const struct profile *profile, const uint32_t *numbers)
{
	struct span span = { UINT64_MAX, 0 };

	vector_for_each(sample, &profile->samples) {
		if (!sample->time || numbers[sample->entry] == NO_ID)
			continue;
		span.last = max_u64(span.last, sample->time);
		if (sample->time - min_u64(sample->period, sample->time) >= span.first)
			continue;

		const struct event *event =
			profile_event(profile, profile->entries.items[sample->entry].context->event);

		span.first = min_u64(span.first, sample_start(event, sample->time, sample->period));
	}
	span.first = min_u64(span.first, span.last);
	return span;
}

struct error *profile_reset_like(struct profile *profile, const struct profile *other)
{
	profile->dictionary = other->dictionary;
	profile->counts_branches = other->counts_branches;
	profile->labels = other->labels;
	profile->entries.count = profile->totals.count = 0;
	TRY_ALLOC(vector_resize(&profile->totals, other->totals.count));
	return NULL;
}

struct error *profile_borrow(struct profile *profile, const struct profile_entry *entry)
{
	TRY_ALLOC(vector_push(&profile->entries, *entry));
	weight_add(&profile->totals.items[entry->context->event], entry->weight);
	return NULL;
}

void profile_free(struct profile *profile)
{
	vector_for_each(arena, &profile->arenas)
		arena_free(arena);
	vector_free(&profile->arenas);
	vector_free(&profile->entries);
	vector_free(&profile->samples);
	vector_free(&profile->figures);
	vector_free(&profile->plain_periods);
	vector_free(&profile->totals);
	*profile = (struct profile){ 0 };
}
