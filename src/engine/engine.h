/*
 * The way from a recording's bytes to named frames, for every command and for libsonde:
 *
 *	reader - scanner -+- tasks, mappings, JIT - timeline (frozen for the batch)
 *	                  +- blocks - workers: decode, place, unwind, intern - merge - symbolize
 *
 * An engine makes one pass over one recording. Either engine/profile.h drives it, which adds up samples in
 * any order, or engine/sequence.h, which hands out records in order of time.
 */
#pragma once

#include "engine/filter.h"
#include "engine/scanner.h"
#include "engine/symbolize.h"
#include "engine/worker.h"
#include "image/shared.h"

struct engine_options {
	const char *path; /* "-" is standard input */
	int fd; /* or 0; see struct reader_source */
	unsigned jobs; /* 0 for the default */
	struct image_search search; /* the engine fills in `recording` and `shared` */
	image_progress *progress; /* or NULL */
	struct filter *filter; /* or NULL */
	bool trusts_any_owner; /* see timeline_trust_any_owner() */
	bool merges_hybrid; /* see engine/hybrid.h */
	bool leaves_stacks; /* as they were recorded */
	struct progress *work; /* or NULL */
	bool records_itself; /* an analysis command has just made the recording, so hints name its flags */
	/* do not wait for the first sample; see engine/live_profile.h */
	bool live;
};

/* Outside this layer its members are only read. */
struct engine {
	const struct metadata *metadata;
	struct timeline *timeline;
	struct scanner scanner;
	struct binaries binaries;
	struct filter *filter;
	unsigned jobs;
	bool records_itself;
	struct notes notes;

	/* How far frames are symbolized. Whoever drives the engine may set it before the first sample. */
	struct symbolize_options symbolize;

	VECTOR(struct worker *) workers;
	MAP(struct frame *) frames; /* by struct frame_key; `values` is by id */
	uint64_t stack_ends[UNWIND_END_COUNT]; /* samples by why their stack ends */
	MAP(uint64_t) short_stack_places; /* see engine/short_stacks.h */
	struct combined *combined; /* NULL unless it is the sum of several; see engine/combined.h */
	bool will_merge_hybrid; /* once the events have their names */
	struct filter no_filter;
	struct arena arena;
};

/*
 * Opens a recording and reads its first batch, so that its events are known: all of a plain file, and the
 * start of a pipe. What `options` points to must outlive the engine.
 */
MUST_USE struct error *engine_open(const struct engine_options *options, struct engine **engine);

/* For this layer: an engine with the options' settings, which `start` then brings to life. */
typedef struct error *engine_starter(struct engine *engine, const struct engine_options *options);
MUST_USE struct error *engine_create(const struct engine_options *options, engine_starter *start,
				     struct engine **engine);

/* Accepts NULL. */
void engine_close(struct engine *engine);

static inline const struct frame *engine_frame(const struct engine *engine, uint32_t id)
{
	return engine->frames.values.items[id];
}

static inline uint32_t engine_frame_count(const struct engine *engine)
{
	return engine->frames.values.count;
}

/* Of all events. */
uint64_t engine_lost_samples(const struct engine *engine);

/* The lost samples that are shown under an event: its own, and those of the events merged into it. */
uint64_t engine_event_lost(const struct engine *engine, const struct event *event);

/* Gives all frames their source lines, unless they have them. A combined engine cannot add any. */
MUST_USE struct error *engine_add_lines(struct engine *engine);

/* Reads to the end for the timeline and the metadata alone. */
MUST_USE struct error *engine_skip_samples(struct engine *engine);

/* For the drivers. Reads one more batch, unless the scanner has ended. */
MUST_USE struct error *engine_next_batch(struct engine *engine);

/* For the drivers. Reads nothing, and takes it that no record older than those read will come. */
MUST_USE struct error *engine_settle(struct engine *engine);

/* For the drivers. Takes in the frames that the workers have met since the last call, and names them. */
MUST_USE struct error *engine_merge_frames(struct engine *engine);

/* Whether the event's samples are waits that --time cuts down. */
static inline bool engine_clips(const struct engine *engine, const struct event *event)
{
	return UNLIKELY(engine->filter->times.count) && event_is_off_cpu(event);
}

/* For the drivers. Decodes the sample that a walk stands at; false if it is damaged or not admitted. */
static inline bool engine_take_sample(const struct engine *engine, struct worker *worker,
				      const struct record *record, const struct event *event,
				      const struct block *block, uint32_t offset, struct sample *sample)
{
	struct damage *damage = &worker->damage;

	if (LIKELY(sample_decode(record, event, sample)))
		return (!engine_clips(engine, event) || wait_clip(sample, &engine->filter->times)) &&
		       filter_admits_sample(engine->filter, sample);
	if (!damage->count++ || block->position + offset < damage->first_position)
		*damage = (struct damage){ damage->count, block->position + offset,
					   block_origin(block, offset), block->file };
	return false;
}
