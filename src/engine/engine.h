/*
 * The way from a recording's bytes to named frames, for every command and for libsonde:
 *
 *	reader - scanner -+- tasks, mappings, JIT - timeline (frozen for the batch)
 *	                  +- blocks - workers: decode, place, unwind, intern - merge - symbolize
 *
 * An engine makes one pass over one recording. Either engine/visit.h drives it, which hands samples to
 * visitors in any order, or engine/sequence.h, which hands out records in order of time.
 */
#pragma once

#include "base/parallel.h"
#include "base/progress.h"
#include "engine/elapsed.h"
#include "engine/symbolize.h"
#include "engine/worker.h"
#include "format/reader.h"
#include "image/shared.h"
#include "profile/dictionary.h"
#include "profile/filter.h"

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
	bool keeps_states; /* see timeline_keep_states(); a filter with times implies it, as does `elapsed` */
	bool keeps_calls; /* see timeline_keep_calls(); a recording that has some is then read as one batch */
	bool keeps_heap; /* see timeline_keep_heap(); the blocks are indexed once the engine is open */
	bool may_weigh_calls; /* see engine/call_weights.h */
	struct elapsed_options elapsed;
	bool keep_mangled;
	bool live; /* do not wait for the first sample; see engine/live_profile.h */
};

static inline unsigned engine_options_jobs(const struct engine_options *options)
{
	return options->jobs ? min_u64(options->jobs, PARALLEL_MAX_JOBS) : parallel_default_jobs();
}

struct engine;

/*
 * Opens a recording and reads its first batch, so that its events are known: all of a plain file, and the
 * start of a pipe. What `options` points to must outlive the engine.
 */
MUST_USE struct error *engine_open(const struct engine_options *options, struct engine **engine);

/* Accepts NULL. */
void engine_close(struct engine *engine);

/* What these return lasts as long as the engine. */
const struct metadata *engine_metadata(const struct engine *engine);
struct reader *engine_reader(const struct engine *engine);
struct timeline *engine_timeline(const struct engine *engine);
const struct binaries *engine_binaries(const struct engine *engine);
const struct filter *engine_filter(const struct engine *engine);
const struct symbolize_options *engine_naming(const struct engine *engine);
struct notes *engine_notes(struct engine *engine);

/*
 * The frames that have been named so far. After engine/collector.h has made a profile, it has the rest too.
 */
const struct dictionary *engine_dictionary(const struct engine *engine);

const struct frame *engine_frame(const struct engine *engine, uint32_t id);

unsigned engine_jobs(const struct engine *engine);
struct worker *engine_worker(const struct engine *engine, unsigned number);

/* Whether an analysis command has just made the recording. */
bool engine_records_itself(const struct engine *engine);

/* How many records of a PERF_RECORD_ type have been read. */
uint64_t engine_record_count(const struct engine *engine, uint32_t type);

/* False only if the recording is known to have a single thread. */
bool engine_may_have_threads(const struct engine *engine);

/* False only if the recording is known to have no interpreted function. */
bool engine_may_have_managed_frames(const struct engine *engine);

/* From the first sample, or the start of its wait, to the last; before any filter. */
struct span engine_sampled_span(const struct engine *engine);

/* Of all events. */
uint64_t engine_lost_samples(const struct engine *engine);

/* Sets how far frames are named, before the first sample. The default is DETAIL_SYMBOLS, without inlines. */
void engine_set_detail(struct engine *engine, enum frame_detail detail, bool inlines);

/* Gives all frames their source lines, unless they have them. */
MUST_USE struct error *engine_add_lines(struct engine *engine);

/* Reads to the end for the timeline and the metadata alone. */
MUST_USE struct error *engine_skip_samples(struct engine *engine);
