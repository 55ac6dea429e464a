#include "analysis/memory/access_places.h"

#include <sys/mman.h>

enum {
	RECENT_ANSWERS = 1 << 10,
	NEIGHBOURHOOD_BITS = 16,
	BATCH = 64
};

/* All that most accesses need of their site. */
struct site_place {
	struct area_answer answer; /* the last one */
	uint32_t asker; /* equal for sites that get the same answers */
	bool is_admitted;
};

/* A heap that grew in steps has many answers, and one instruction goes from one to the next. */
struct recent_answer {
	struct area_answer answer;
	uint32_t asker;
};

struct placer {
	struct accesses *accesses;
	struct site_place *sites;
	struct recent_answer recent[RECENT_ANSWERS];
};

/* A fault may have been refused, and without -d a change of protection goes unreported. */
static uint32_t needs_of(const struct accesses *accesses, const struct access_site_key *key)
{
	if (accesses->source != SOURCE_DECODED || !accesses->has_data_mappings)
		return 0;
	return key->flags & ACCESS_WRITE ? PROT_WRITE : PROT_READ;
}

static struct error *ask(struct accesses *accesses, const struct access *access, struct area_answer *answer)
{
	const struct access_site_key *key = &access_site(accesses, access)->key;

	return data_areas_find(&accesses->areas,
			       &(struct area_question){ key->space, key->pid, key->tid, access->address,
							access->time, key->flags & ACCESS_THREAD_LOCAL,
							needs_of(accesses, key) },
			       answer);
}

static struct error *renew(struct placer *placer, const struct access *access, struct site_place *site)
{
	struct recent_answer *recent =
		&placer->recent[hash_pair(access->address >> NEIGHBOURHOOD_BITS, site->asker) %
				RECENT_ANSWERS];

	if (recent->asker != site->asker ||
	    !area_answer_holds(&recent->answer, access->address, access->time)) {
		TRY(ask(placer->accesses, access, &recent->answer));
		recent->asker = site->asker;
	}
	site->answer = recent->answer;
	return NULL;
}

static void find_physical(const struct accesses *accesses, struct access *access)
{
	const struct access_site_key *key = &access_site(accesses, access)->key;

	if (key->space && !(key->flags & ACCESS_THREAD_LOCAL))
		access->physical_page =
			physical_pages_find(&engine_metadata(accesses->engine)->physical_pages, key->pid,
					    access->address, key->space->born, access->time) >>
			PHYSICAL_PAGE_BITS;
}

/* Its loads do not wait for each other, so their cache misses overlap. */
static void renumber(const struct placer *placer, struct access *items, size_t count,
		     const uint32_t *site_numbers)
{
	for (size_t i = 0; i < count; i++) {
		items[i].site = site_numbers[items[i].site];
		__builtin_prefetch(&placer->sites[items[i].site]);
	}
}

static struct error *place_run(struct placer *placer, struct access_run *run, const uint32_t *site_numbers)
{
	struct accesses *accesses = placer->accesses;
	bool looks_up = accesses->source == SOURCE_DECODED &&
			engine_metadata(accesses->engine)->physical_pages.page_bits;
	uint64_t physical = 0, latency = 0, unplaced = 0;
	size_t kept = 0;

	for (size_t i = 0; i < run->count; i++) {
		struct access *access = &run->items[i];

		if (i % BATCH == 0)
			renumber(placer, access, min_u64(run->count - i, BATCH), site_numbers);

		struct site_place *site = &placer->sites[access->site];

		if (!site->is_admitted)
			continue;
		if (!area_answer_holds(&site->answer, access->address, access->time))
			TRY(renew(placer, access, site));
		access->area = site->answer.area;
		if (looks_up)
			find_physical(accesses, access);
		unplaced += site->answer.is_unknown;
		physical |= access->physical_page;
		latency |= access->latency;
		if (kept++ == i)
			continue;
		run->items[kept - 1] = *access;
		if (run->periods)
			run->periods[kept - 1] = run->periods[i];
	}
	run->count = kept;
	accesses->count += kept;
	accesses->unplaced += unplaced;
	accesses->has_physical |= physical != 0;
	accesses->has_latency |= latency != 0;
	return NULL;
}

struct error *accesses_place(struct accesses *accesses, const u32_vector *site_numbers)
{
	size_t count = accesses->sites.values.count;
	CLEANUP(free_pointer) struct site_place *sites = calloc(count + 1, sizeof(*sites));
	CLEANUP(free_pointer) struct placer *placer = calloc(1, sizeof(*placer));

	TRY_ALLOC(sites && placer);
	placer->accesses = accesses;
	placer->sites = sites;
	for (size_t i = 0; i < count; i++) {
		const struct access_site *site = &accesses->sites.values.items[i];

		sites[i].asker = site->task << 2 | (site->key.flags & ACCESS_THREAD_LOCAL ? 2 : 0) |
				 (site->key.flags & ACCESS_WRITE ? 1 : 0);
		sites[i].is_admitted = site->is_admitted;
	}
	vector_for_each(run, &accesses->runs)
		TRY(place_run(placer, run, site_numbers[run->worker].items));
	return NULL;
}
