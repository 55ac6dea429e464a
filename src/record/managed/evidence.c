#include "record/managed/evidence.h"

#include "base/search.h"
#include "base/sort.h"

struct error *evidence_add_switch(struct evidence *evidence, int32_t tid, uint64_t time)
{
	TRY_ALLOC(vector_push(&evidence->switches, (struct switch_in){ time, tid }));
	return NULL;
}

static int compare_readings(const void *left, const void *right)
{
	const struct managed_reading *a = *(struct managed_reading *const *)left;
	const struct managed_reading *b = *(struct managed_reading *const *)right;

	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->id, b->id);
}

struct error *evidence_gather(struct evidence *evidence, struct readers *readers, uint64_t pass_started,
			      uint64_t gap_end)
{
	evidence->known_until = pass_started;
	evidence->gap_end = max_u64(evidence->gap_end, gap_end);
	TRY(readers_take_readings(readers, &evidence->readings));
	vector_sort(&evidence->readings, compare_readings);
	TRY_ALLOC(vector_sort_by_key(&evidence->switches));
	return NULL;
}

/* Returns the index of the first switch at that time or later. */
static size_t first_switch_from(const struct evidence *evidence, uint64_t time)
{
	return search_boundary(i, 0, evidence->switches.count, evidence->switches.items[i].time < time);
}

struct managed_reading *evidence_vouch(const struct evidence *evidence, const struct sample *sample)
{
	const struct managed_reading wanted = { sample->time, sample->id, sample->tid }, *key = &wanted;
	struct managed_reading **found =
		evidence->readings.count ? bsearch(&key, evidence->readings.items, evidence->readings.count,
						   sizeof(struct managed_reading *), compare_readings)
					 : NULL;

	if (!found || (*found)->released > evidence->known_until || sample->time <= evidence->gap_end)
		return NULL;
	for (size_t i = first_switch_from(evidence, sample->time);
	     i < evidence->switches.count && evidence->switches.items[i].time <= (*found)->released; i++)
		if (evidence->switches.items[i].tid == sample->tid)
			return NULL;
	return *found;
}

void evidence_forget(struct evidence *evidence, uint64_t time)
{
	size_t kept = 0, old = first_switch_from(evidence, time);

	vector_for_each(reading, &evidence->readings) {
		if ((*reading)->time < time)
			reading_destroy(*reading);
		else
			evidence->readings.items[kept++] = *reading;
	}
	evidence->readings.count = kept;
	vector_drop_first(&evidence->switches, old);
}

void evidence_free(struct evidence *evidence)
{
	vector_for_each(reading, &evidence->readings)
		reading_destroy(*reading);
	vector_free(&evidence->readings);
	vector_free(&evidence->switches);
}
