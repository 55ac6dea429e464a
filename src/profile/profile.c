#include "profile/profile.h"

enum {
	MIN_LEADING_GROWTH = 1 << 20,
	LEADING_GROWTH_DIVISOR =
		8 /* of the heap's peak, which has all that a runtime maps and never touches */
};

static uint32_t sampled_event_named(const struct profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->totals.count; i++)
		if (profile->totals.items[i].samples &&
		    (!name || !strcmp(profile_event(profile, i)->name, name)))
			return i;
	return NO_ID;
}

bool profile_growth_leads(const struct profile *profile)
{
	uint32_t growth = sampled_event_named(profile, RESIDENT_GROWTH_EVENT);
	uint32_t peak = sampled_event_named(profile, HEAP_PEAK_EVENT);

	return growth != NO_ID &&
	       (peak == NO_ID || profile->totals.items[growth].period >=
					 max_u64(profile->totals.items[peak].period / LEADING_GROWTH_DIVISOR,
						 MIN_LEADING_GROWTH));
}

uint32_t profile_first_event(const struct profile *profile)
{
	uint32_t first = sampled_event_named(profile, NULL);

	if (first == NO_ID)
		return 0;
	return event_is_heap(profile_event(profile, first)) && profile_growth_leads(profile)
		       ? sampled_event_named(profile, RESIDENT_GROWTH_EVENT)
		       : first;
}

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
