/* The engine's state, and the steps of its drivers. Only engine/ includes this. */
#pragma once

#include "engine/call_weights.h"
#include "engine/frame_filter.h"
#include "engine/scanner.h"
#include "engine/visit.h"
#include "engine/wall_pieces.h"

struct engine {
	const struct metadata *metadata;
	struct timeline *timeline;
	struct scanner scanner;
	struct binaries binaries;
	struct filter *filter;
	unsigned jobs;
	bool records_itself;
	struct notes notes;
	struct symbolize_options symbolize;

	VECTOR(struct worker *) workers;
	struct dictionary dictionary;
	struct id_table frame_index; /* the dictionary's frames by their keys */
	MAP(uint64_t) short_stack_places; /* see engine/short_stacks.h */
	struct frame_filter frame_filter;
	struct elapsed elapsed;
	call_weights call_weights;
	bool weighs_calls; /* by those */
	bool clips; /* its samples go through elapsed_admits() */
	uint32_t seen_objects; /* for `symbolize.mapped_runtimes` */
	uint32_t visited_samples;
	bool will_merge_hybrid; /* once the events have their names */
	struct filter no_filter;
	struct arena arena;
};

/* Brings all of the dictionary but its frames up to what has been read. */
MUST_USE struct error *engine_update_dictionary(struct engine *engine);

/* Reads one more batch, unless the scanner has ended. */
MUST_USE struct error *engine_next_batch(struct engine *engine);

/* Reads nothing, and takes it that no record older than those read will come. */
MUST_USE struct error *engine_settle(struct engine *engine);

/* Takes in the frames that the workers have met since the last call, and names them. */
MUST_USE struct error *engine_merge_frames(struct engine *engine);

/* Its two steps. The second names the frames from `first` on, and may run while workers place addresses. */
MUST_USE struct error *engine_merge_unnamed(struct engine *engine);
MUST_USE struct error *engine_name_frames(const struct engine *engine, uint32_t first, unsigned jobs);

/* Like engine_visit_batch(), but the visited blocks go to `visited`, which is empty, also after an error. */
MUST_USE struct error *engine_visit_blocks(struct engine *engine, const struct visitor *visitors,
					   size_t count, block_list *visited);

/* Announces the visit of the whole recording. */
void engine_announce_visit(struct engine *engine);

/* Whether the event's samples are stretches of time, and are cut down. */
static inline bool engine_clips(const struct engine *engine, const struct event *event)
{
	return UNLIKELY(engine->clips) && (event_is_off_cpu(event) || event_is_wall(event));
}

static inline struct wall_cuts engine_wall_cuts(const struct engine *engine)
{
	return (struct wall_cuts){ timeline_states(engine->timeline), &engine->filter->times,
				   engine_critical_path(engine), engine_wakers(engine),
				   .within =
					   engine->elapsed.options.within ? &engine->elapsed.within : NULL };
}

/* Decodes the sample that a walk stands at; false if it is damaged or not admitted. */
static inline bool engine_take_sample(const struct engine *engine, struct damage *damage,
				      const struct record *record, const struct event *event,
				      const struct block *block, uint32_t offset, struct sample *sample)
{
	if (LIKELY(sample_decode(record, event, sample)))
		return (LIKELY(!engine->clips) || elapsed_admits(engine, sample)) &&
		       filter_admits_sample(engine->filter, sample);
	if (!damage->count++ || block->position + offset < damage->first_position)
		*damage = (struct damage){ damage->count, block->position + offset,
					   block_origin(block, offset), block->file };
	return false;
}
