#include "profile/slices.h"

struct sampled_life {
	struct span time;
	bool is_known;
	unsigned shift; /* from a time to its slice */
};

struct slicer {
	MAP(struct sampled_life) lives;
	struct sampled_life *last; /* or NULL */
	uint32_t last_tid;
	struct id_table index; /* of the samples that are kept */
};

static void slicer_free(struct slicer *slicer)
{
	map_free(&slicer->lives);
	id_table_free(&slicer->index);
}

/* NULL without memory. */
static inline struct sampled_life *life_of(struct slicer *slicer, uint32_t tid)
{
	if (!slicer->last || slicer->last_tid != tid)
		slicer->last = map_put(&slicer->lives, &tid);
	slicer->last_tid = tid;
	return slicer->last;
}

static uint64_t slice_time(const struct sampled_life *life, uint64_t time)
{
	return time == life->time.first || time == life->time.last
		       ? time
		       : max_u64(time >> life->shift << life->shift, life->time.first + 1);
}

/*
 * Periods that agree in their two highest bits are alike. Their mean then stands well for their squares too.
 */
static uint64_t period_class(const struct profile_sample *sample)
{
	uint64_t mean = sample->merged > 1 ? sample->period / sample->merged : sample->period;
	unsigned shift = 62 - __builtin_clzll(mean | 2);

	return mean >> shift << shift;
}

/* Adds the sample to one of the `*count` that are kept, or keeps it too. Returns false without memory. */
static inline bool keep(struct slicer *slicer, struct profile_sample *kept, uint32_t *count,
			struct profile_sample sample)
{
	uint64_t class = period_class(&sample), hash = hash_pair(sample.time + class, sample.entry);

	id_table_for_each_match(probe, &slicer->index, hash) {
		struct profile_sample *same = &kept[probe.id];

		if (same->entry == sample.entry && same->time == sample.time && period_class(same) == class) {
			same->period += sample.period;
			same->merged += sample.merged;
			return true;
		}
	}
	kept[*count] = sample;
	return id_table_insert(&slicer->index, hash, (*count)++);
}

struct error *samples_slice(profile_samples *samples, size_t first, const uint32_t *tids)
{
	CLEANUP(slicer_free) struct slicer slicer = { 0 };
	uint32_t count = 0;

	for (size_t i = first; i < samples->count; i++) {
		struct sampled_life *life = life_of(&slicer, tids[samples->items[i].entry]);
		uint64_t time = samples->items[i].time;

		TRY_ALLOC(life);
		life->time = (struct span){ life->is_known ? min_u64(life->time.first, time) : time,
					    max_u64(life->time.last, time) };
		life->is_known = true;
	}
	vector_for_each(life, &slicer.lives.values)
		while ((life->time.last >> life->shift) - (life->time.first >> life->shift) >=
		       MAX_THREAD_SLICES)
			life->shift++;
	for (size_t i = first; i < samples->count; i++) {
		struct profile_sample sample = samples->items[i];
		const struct sampled_life *life = life_of(&slicer, tids[sample.entry]);

		TRY_ALLOC(life);
		sample.time = slice_time(life, sample.time);
		sample.merged = max_u64(sample.merged, 1);
		TRY_ALLOC(keep(&slicer, samples->items + first, &count, sample));
	}
	samples->count = first + count;
	return NULL;
}
