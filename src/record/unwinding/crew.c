#include "record/unwinding/crew.h"

#include "base/parallel.h"
#include "engine/live.h"
#include "image/cache_place.h"

enum {
	/* Less work than this is done sooner than another thread would have warmed its caches. */
	PARCELS_FOR_A_THREAD = 64
};

struct hand {
	struct worker *worker;
	uint64_t addresses[STACK_MAX_DEPTH];
	uint32_t frames[STACK_MAX_DEPTH];
};

struct unwind_crew {
	struct metadata *metadata;
	const unwind_plans *plans;
	struct notes notes; /* dropped, since whoever reads the recording is told the same */
	struct timeline *timeline;
	char *cache; /* or NULL; it has the binaries that are gone */
	struct binaries binaries;
	struct deferred deferred; /* stays empty: the recorder never lets the kernel defer */
	struct live live;
	uint64_t latest_time;
	unsigned most_hands;
	VECTOR(struct hand *) hands;
	VECTOR(struct parcel *) parcels; /* being unwound */
};

struct error *unwind_crew_create(struct metadata *metadata, const unwind_plans *plans,
				 struct unwind_crew **crew)
{
	struct unwind_crew *made = calloc(1, sizeof(*made));

	*crew = made;
	TRY_ALLOC(made);
	made->metadata = metadata;
	made->plans = plans;
	made->most_hands = parallel_default_jobs();
	TRY(cache_place(getenv, false, &made->cache));
	made->binaries.search.cache = made->cache;
	TRY(timeline_create(metadata, NULL, &made->notes, &made->timeline));
	timeline_read_dumps_ahead(made->timeline);
	return NULL;
}

void unwind_crew_destroy(struct unwind_crew *crew)
{
	if (!crew)
		return;
	vector_for_each(hand, &crew->hands) {
		worker_destroy((*hand)->worker);
		free(*hand);
	}
	vector_free(&crew->hands);
	vector_free(&crew->parcels);
	live_free(&crew->live);
	binaries_free(&crew->binaries);
	free(crew->cache);
	timeline_destroy(crew->timeline);
	notes_free(&crew->notes);
	free(crew);
}

static struct error *survey_record(struct unwind_crew *crew, const struct record *record)
{
	uint64_t time = crew->latest_time;
	struct mmap_record mmap;

	record_time(record, metadata_event_of(crew->metadata, record), &time);
	crew->latest_time = max_u64(crew->latest_time, time);
	if (record->type == PERF_RECORD_SAMPLE)
		return NULL;
	if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap))
		TRY(live_note_mapping(&crew->live, &mmap, time));
	TRY(metadata_add_record(crew->metadata, record, &crew->notes));
	return timeline_queue(crew->timeline, record, time);
}

struct error *unwind_crew_survey(struct unwind_crew *crew, const struct parcel *first)
{
	for (const struct parcel *parcel = first; parcel; parcel = parcel->next)
		for (struct record record = { 0 }; records_next(parcel->words, parcel->size, &record);)
			TRY(survey_record(crew, &record));
	return NULL;
}

uint64_t unwind_crew_latest_time(const struct unwind_crew *crew)
{
	return crew->latest_time;
}

static struct error *add_hand(struct unwind_crew *crew)
{
	TRY_ALLOC(vector_reserve(&crew->hands, crew->hands.count + 1));

	struct hand *hand = malloc(sizeof(*hand));

	TRY_ALLOC(hand);
	crew->hands.items[crew->hands.count++] = hand;
	hand->worker = worker_create();
	TRY_ALLOC(hand->worker);
	hand->worker->metadata = crew->metadata;
	hand->worker->timeline = crew->timeline;
	hand->worker->deferred = &crew->deferred;
	hand->worker->binaries = &crew->binaries;
	hand->worker->live = &crew->live;
	return NULL;
}

static struct error *unwind_parcel(void *context, unsigned number, size_t index)
{
	const struct unwind_crew *crew = context;
	struct hand *hand = crew->hands.items[number];
	struct parcel *parcel = crew->parcels.items[index];
	struct stack stack = { hand->addresses, hand->frames };
	struct sample sample;

	parcel->unwound.size = 0;
	for (struct record record = { 0 }; records_next(parcel->words, parcel->size, &record);) {
		const struct event *event =
			record.type == PERF_RECORD_SAMPLE ? metadata_event_of(crew->metadata, &record) : NULL;
		const struct unwind_plan *plan = event ? &crew->plans->items[event->index] : NULL;

		if (!plan || !plan->is_unwound)
			buffer_append(&parcel->unwound, record.bytes, record.size);
		else if (sample_decode(&record, event, &sample))
			TRY(unwind_sample_store(&parcel->unwound, &record, &sample, plan->stored_registers,
						hand->worker, &stack));
	}
	TRY_ALLOC(!parcel->unwound.failed);
	return NULL;
}

struct error *unwind_crew_run(struct unwind_crew *crew, struct parcel *first, uint64_t horizon)
{
	bool changed;

	TRY(timeline_advance(crew->timeline, horizon, true, &changed));
	if (changed)
		vector_for_each(hand, &crew->hands)
			worker_forget_places((*hand)->worker);
	TRY(binaries_reserve(&crew->binaries, timeline_object_count(crew->timeline)));
	crew->parcels.count = 0;
	for (struct parcel *parcel = first; parcel; parcel = parcel->next)
		TRY_ALLOC(vector_push(&crew->parcels, parcel));

	unsigned jobs = min_u64(crew->most_hands, 1 + crew->parcels.count / PARCELS_FOR_A_THREAD);

	while (crew->hands.count < jobs)
		TRY(add_hand(crew));
	return parallel_for(jobs, crew->parcels.count, unwind_parcel, crew);
}
