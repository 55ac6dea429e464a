#include "analysis/memory/access_places.h"

#include <sys/mman.h>

enum {
	RECENT_ANSWERS = 1 << 10,
	NEIGHBOURHOOD_BITS = 16,
	BATCH = 64
};

/* All that most accesses need of their accessor. */
struct accessor_place {
	struct area_answer answer; /* the last one */
	uint64_t outside_globals;
	uint32_t asker; /* equal for accessors that get the same answers */
	bool is_outside_globals; /* the last answer */
	bool is_admitted;
};

/* A heap that grew in steps has many answers, and one instruction goes from one to the next. */
struct recent_answer {
	struct area_answer answer;
	uint32_t asker;
};

struct placer {
	struct accesses *accesses;
	struct accessor_place *accessors;
	struct recent_answer recent[RECENT_ANSWERS];
};

/* A fault may have been refused, and without -d a change of protection goes unreported. */
static uint32_t needs_of(const struct accesses *accesses, const struct accessor_key *key)
{
	if (accesses->summary.source != SOURCE_DECODED || !accesses->summary.has_data_mappings)
		return 0;
	return key->flags & ACCESS_WRITE ? PROT_WRITE : PROT_READ;
}

static struct error *ask(struct accesses *accesses, const struct access *access, struct area_answer *answer)
{
	const struct accessor_key *key = &accessor_of(accesses, access)->key;

	return data_areas_find(&accesses->areas,
			       &(struct area_question){ key->space, key->pid, key->tid, access->address,
							access->time, key->flags & ACCESS_THREAD_LOCAL,
							needs_of(accesses, key) },
			       answer);
}

static struct error *renew(struct placer *placer, const struct access *access,
			   struct accessor_place *accessor)
{
	struct recent_answer *recent =
		&placer->recent[hash_pair(access->address >> NEIGHBOURHOOD_BITS, accessor->asker) %
				RECENT_ANSWERS];

	if (recent->asker != accessor->asker ||
	    !area_answer_holds(&recent->answer, access->address, access->time)) {
		TRY(ask(placer->accesses, access, &recent->answer));
		recent->asker = accessor->asker;
	}
	accessor->answer = recent->answer;
	accessor->is_outside_globals =
		area_is_typed_by_code(placer->accesses->areas.all.values.items[recent->answer.area]);
	return NULL;
}

static void find_physical(const struct accesses *accesses, struct access *access)
{
	const struct accessor_key *key = &accessor_of(accesses, access)->key;

	if (key->space && !(key->flags & ACCESS_THREAD_LOCAL))
		access->physical_page =
			physical_pages_find(&engine_metadata(accesses->engine)->physical_pages, key->pid,
					    access->address, key->space->born, access->time) >>
			PHYSICAL_PAGE_BITS;
}

/* Its loads do not wait for each other, so their cache misses overlap. */
static void renumber(const struct placer *placer, struct access *items, size_t count,
		     const uint32_t *accessor_numbers)
{
	for (size_t i = 0; i < count; i++) {
		items[i].accessor = accessor_numbers[items[i].accessor];
		__builtin_prefetch(&placer->accessors[items[i].accessor]);
	}
}

static struct error *place_run(struct placer *placer, struct access_run *run,
			       const uint32_t *accessor_numbers)
{
	struct accesses *accesses = placer->accesses;
	bool looks_up = accesses->summary.source == SOURCE_DECODED &&
			engine_metadata(accesses->engine)->physical_pages.page_bits;
	uint64_t physical = 0, latency = 0, unplaced = 0;
	size_t kept = 0;

	for (size_t i = 0; i < run->count; i++) {
		struct access *access = &run->items[i];

		if (i % BATCH == 0)
			renumber(placer, access, min_u64(run->count - i, BATCH), accessor_numbers);

		struct accessor_place *accessor = &placer->accessors[access->accessor];

		if (!accessor->is_admitted)
			continue;
		if (!area_answer_holds(&accessor->answer, access->address, access->time))
			TRY(renew(placer, access, accessor));
		access->area = accessor->answer.area;
		if (looks_up)
			find_physical(accesses, access);
		accessor->outside_globals += accessor->is_outside_globals;
		unplaced += accessor->answer.is_unknown;
		physical |= access->physical_page;
		latency |= access->latency;
		if (kept++ == i)
			continue;
		run->items[kept - 1] = *access;
		if (run->extras)
			run->extras[kept - 1] = run->extras[i];
	}
	run->count = kept;
	accesses->summary.count += kept;
	accesses->summary.unplaced += unplaced;
	accesses->summary.has_physical |= physical != 0;
	accesses->summary.has_latency |= latency != 0;
	return NULL;
}

struct error *accesses_place(struct accesses *accesses, const u32_vector *accessor_numbers)
{
	size_t count = accesses->accessors.values.count;
	CLEANUP(free_pointer) struct accessor_place *accessors = calloc(count + 1, sizeof(*accessors));
	CLEANUP(free_pointer) struct placer *placer = calloc(1, sizeof(*placer));

	TRY_ALLOC(accessors && placer);
	placer->accesses = accesses;
	placer->accessors = accessors;
	for (size_t i = 0; i < count; i++) {
		const struct accessor *accessor = &accesses->accessors.values.items[i];

		accessors[i].asker = accessor->task << 2 |
				     (accessor->key.flags & ACCESS_THREAD_LOCAL ? 2 : 0) |
				     (accessor->key.flags & ACCESS_WRITE ? 1 : 0);
		accessors[i].is_admitted = accessor->is_admitted;
	}
	vector_for_each(run, &accesses->runs)
		TRY(place_run(placer, run, accessor_numbers[run->worker].items));
	for (size_t i = 0; i < count; i++)
		accesses->accessors.values.items[i].outside_globals = accessors[i].outside_globals;
	return NULL;
}
