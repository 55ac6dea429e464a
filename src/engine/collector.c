#include "engine/collector.h"

#include "engine/frame_views.h"
#include "engine/internal.h"
#include "engine/kernel_names.h"
#include "engine/label_reader.h"
#include "engine/managed_frames.h"
#include "engine/short_stacks.h"
#include "engine/stack.h"
#include "profile/slices.h"

/* Bits of a context's `stack_end` until check_part(), which mends each distinct stack once. */
enum {
	STACK_UNCHECKED = 0x80,
	STACK_OF_MAIN_THREAD = 0x40
};

enum {
	MIN_SAMPLES_TO_SLICE = 1 << 17,
	MIN_ENTRIES_FOR_A_THREAD = 1 << 12,
	FETCH_AHEAD = 8
};

/* Samples that wait to be looked up together. */
struct pending {
	size_t count;
	struct interned keys[INTERNER_BATCH];
	struct profile_sample samples[INTERNER_BATCH];
	struct buffer bytes; /* of the keys */
};

/* The last entry whose stack was just one frame. */
struct shortcut {
	struct profile_context context;
	uint32_t entry_plus_one;
};

/* What one worker has added up. Its frame numbers are the worker's own until the end. */
struct profile_part {
	MAP(struct weight) weights;
	profile_samples samples; /* their entries count from the part's first */
	size_t sliced_samples; /* how many were left when they were last merged */
	bool lists_samples, has_unchecked;
	VECTOR(struct shortcut) shortcuts; /* by frame */
	struct pending pending;
	uint64_t time; /* of the sample at hand, as is the next */
	uint32_t number;
	struct {
		struct profile_context context;
		uint32_t frames[1 + STACK_MAX_DEPTH];
	} key;
	uint64_t addresses[STACK_MAX_DEPTH];
	struct label_reader labels;
	wall_pieces pieces;
	const struct wall_piece *piece; /* among them, while its labels are read */
};

struct collector {
	struct engine *engine;
	struct collect_options options;
	bool lists_samples;
	enum wait_cut cuts_waits;
	uint32_t kept_depth; /* after the frame filter, which needs whole stacks; or 0 */
	VECTOR(struct profile_part *) parts; /* by worker */
	struct label_tracepoints tracepoints;
};

static inline struct error *count_sample(struct profile_part *part, uint32_t entry, uint64_t time,
					 uint64_t period, uint32_t number)
{
	weight_add(&part->weights.values.items[entry], (struct weight){ 1, period });
	if (!part->lists_samples)
		return NULL;
	TRY_ALLOC(vector_reserve(&part->samples, part->samples.count + 1));
	part->samples.items[part->samples.count++] =
		(struct profile_sample){ time, period, entry, .number = number };
	return NULL;
}

static struct error *add_shortcut(struct profile_part *part, const char *key, uint32_t entry)
{
	struct shortcut shortcut = { .entry_plus_one = entry + 1 };
	uint32_t frame;

	memcpy(&shortcut.context, key, sizeof(shortcut.context));
	memcpy(&frame, key + sizeof(shortcut.context), sizeof(frame));
	TRY_ALLOC(frame != NO_ID &&
		  (frame < part->shortcuts.count || vector_resize(&part->shortcuts, frame + 1)));
	part->shortcuts.items[frame] = shortcut;
	return NULL;
}

static struct error *add_pending(struct profile_part *part)
{
	struct pending *pending = &part->pending;
	const char *bytes = pending->bytes.bytes;
	size_t count = pending->count;
	uint32_t ids[INTERNER_BATCH];

	if (!count)
		return NULL;
	pending->count = pending->bytes.size = 0;
	TRY_ALLOC(!pending->bytes.failed);
	for (size_t i = 0; i < count; bytes += pending->keys[i++].size)
		pending->keys[i].bytes = bytes;
	TRY_ALLOC(interner_add_batch(&part->weights.keys, pending->keys, count, ids,
				     part->weights.values.items, sizeof(struct weight)) &&
		  vector_resize(&part->weights.values, interner_count(&part->weights.keys)));
	for (size_t i = 0; i < count; i++) {
		const struct profile_sample *sample = &pending->samples[i];

		TRY(count_sample(part, ids[i], sample->time, sample->period, sample->number));
		if (pending->keys[i].size == sizeof(struct profile_context) + sizeof(uint32_t))
			TRY(add_shortcut(part, pending->keys[i].bytes, ids[i]));
	}
	return NULL;
}

static inline struct error *add(struct profile_part *part, uint32_t depth, uint64_t period)
{
	struct pending *pending = &part->pending;
	size_t size = sizeof(part->key.context) + depth * sizeof(uint32_t);

	if (depth == 1 && part->key.frames[0] < part->shortcuts.count) {
		const struct shortcut *shortcut = &part->shortcuts.items[part->key.frames[0]];

		if (shortcut->entry_plus_one &&
		    !memcmp(&shortcut->context, &part->key.context, sizeof(shortcut->context)))
			return count_sample(part, shortcut->entry_plus_one - 1, part->time, period,
					    part->number);
	}
	buffer_append(&pending->bytes, &part->key, size);
	pending->keys[pending->count].size = size;
	pending->samples[pending->count++] =
		(struct profile_sample){ part->time, period, .number = part->number };
	return pending->count == INTERNER_BATCH ? add_pending(part) : NULL;
}

static struct error *read_labels(const struct collector *collector, struct profile_part *part,
				 const struct sample *sample, const struct sample_branch *branch,
				 uint64_t moment)
{
	const struct collect_options *options = &collector->options;
	struct kernel_view view = { collector->engine, moment };
	struct kernel_namer namer = kernel_namer_of(&view);
	struct label_input input = { collector->engine->metadata,
				     sample,
				     branch,
				     options->recording,
				     options->time_quantum,
				     collector->tracepoints.all,
				     &namer,
				     options->raw_trace,
				     .engine = collector->engine,
				     .timeline = collector->engine->timeline,
				     .moment = moment,
				     .piece = part->piece };

	part->key.context.labels = label_reader_read(&part->labels, &options->labels, input);
	TRY_ALLOC(part->key.context.labels != NO_ID);
	return NULL;
}

static struct error *add_wait_by_quantum(const struct collector *collector, struct profile_part *part,
					 struct sample piece, uint64_t moment, uint32_t depth)
{
	uint64_t quantum = collector->options.time_quantum, end = piece.time;

	TRY(wait_check_quantum(piece.period, quantum));
	for (piece.time = sample_start(piece.event, end, piece.period); piece.time < end;
	     piece.time += piece.period) {
		piece.period = min_u64(quantum - piece.time % quantum, end - piece.time);
		part->time = piece.time + piece.period;
		TRY(read_labels(collector, part, &piece, NULL, moment));
		TRY(add(part, depth, piece.period));
	}
	return NULL;
}

/* It starts from the whole sample again, since --time may have cut it. */
static struct error *add_wall_pieces(const struct collector *collector, struct profile_part *part,
				     const struct block_walk *walk, uint64_t moment, uint32_t depth)
{
	struct wall_cuts cuts = engine_wall_cuts(collector->engine);
	struct sample sample;

	cuts.quantum = collector->options.time_quantum;
	cuts.waits = collector->cuts_waits;
	if (!sample_decode(&walk->record, walk->event, &sample))
		return NULL;
	TRY(wall_cut(&sample, &cuts, &part->pieces));
	vector_for_each(piece, &part->pieces) {
		part->piece = piece;
		part->time = piece->end;
		sample.time = piece->start;
		sample.period = piece->period;
		TRY(read_labels(collector, part, &sample, NULL, moment));
		TRY(add(part, depth, piece->period));
	}
	part->piece = NULL;
	return NULL;
}

static struct error *add_branches(const struct collector *collector, struct profile_part *part,
				  struct worker *worker, const struct sample *sample,
				  const struct task_state *task, uint64_t moment)
{
	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);

		/* Slots that the hardware did not fill. */
		if (!branch.from && !branch.to)
			continue;
		part->key.frames[0] =
			worker_place_in_any_mode(worker, task, moment, RUNTIME_ADDRESS(branch.from));
		part->key.frames[1] =
			worker_place_in_any_mode(worker, task, moment, RUNTIME_ADDRESS(branch.to));
		if (collector->options.labels.count)
			TRY(read_labels(collector, part, sample, &branch, moment));
		TRY(add(part, 2, 1));
	}
	return NULL;
}

/* Fills the key's frames, and sets `*depth` to their number. */
static inline struct error *place_frames(const struct collect_options *options, struct profile_part *part,
					 struct worker *worker, const struct sample *sample,
					 const struct task_state *task, uint64_t moment, uint32_t *depth)
{
	struct stack stack = { part->addresses, part->key.frames, .may_stay_unchecked = !options->max_depth };

	if (options->stacks)
		TRY(stack_build(worker, sample, task, moment, &stack));
	else if (UNLIKELY(managed_flags(sample) & MANAGED_UNVERIFIED))
		stack.end = UNWIND_MANAGED_UNVERIFIED;
	part->key.context.stack_end = stack.end;
	if (stack.is_unchecked)
		part->key.context.stack_end |=
			STACK_UNCHECKED | (sample->pid == sample->tid) * STACK_OF_MAIN_THREAD;
	part->has_unchecked |= stack.is_unchecked;
	/* A stack starts at the sampled address, unless that mode was left out of it or it is not mended. */
	if (!stack.depth ||
	    (stack.addresses[0] != sample->ip && event_samples(sample->event, PERF_SAMPLE_IP))) {
		struct viewpoint from = worker_viewpoint(worker, task, sample->mode, moment);

		memmove(stack.frames + 1, stack.frames, stack.depth++ * sizeof(*stack.frames));
		stack.frames[0] = worker_place_sampled(worker, &from, sample);
	}
	*depth = options->max_depth ? min_u64(stack.depth, options->max_depth) : stack.depth;
	return NULL;
}

static struct error *add_sample(void *context, unsigned number, const struct block_walk *walk,
				const struct sample *sample)
{
	const struct collector *collector = context;
	const struct collect_options *options = &collector->options;
	struct profile_part *part = collector->parts.items[number];
	struct worker *worker = collector->engine->workers.items[number];
	uint64_t moment = block_walk_moment(walk, worker->metadata);
	const struct task_state *task = worker_task(worker, sample->pid, sample->tid, moment);
	const struct counter_step *step;
	uint32_t depth;

	stack_prefetch(worker, task->space, walk->event, walk->bytes + walk->next, walk->end - walk->next);
	part->lists_samples = collector->lists_samples;
	part->time = sample->time;
	part->number = options->slices ? 0 : walk->sample_number;
	part->key.context = (struct profile_context){
		.event = sample->event->index,
		.comm = task->comm_id,
		.pid = options->threads ? sample->pid : -1,
		.tid = options->threads || !task->comm ? sample->tid : -1,
	};
	if (options->branches)
		return add_branches(collector, part, worker, sample, task, moment);
	TRY(place_frames(options, part, worker, sample, task, moment, &depth));
	if (UNLIKELY(options->labels.count)) {
		if ((options->time_quantum || collector->cuts_waits) && event_is_wall(sample->event))
			return add_wall_pieces(collector, part, walk, moment, depth);
		if (options->time_quantum &&
		    sample_start(sample->event, sample->time, sample->period) < sample->time)
			return add_wait_by_quantum(collector, part, *sample, moment, depth);
		TRY(read_labels(collector, part, sample, NULL, moment));
	}
	if (LIKELY(!event_samples_counters(sample->event)))
		return add(part, depth, sample->period);
	for (size_t count = block_steps(walk->block, block_walk_offset(walk), &step); count;
	     count--, step++) {
		part->key.context.event = step->event;
		TRY(add(part, depth, step->step));
	}
	return NULL;
}

static struct error *begin_batch(void *context)
{
	struct collector *collector = context;

	return label_tracepoints_update(&collector->tracepoints, &collector->options.labels,
					collector->engine, !collector->options.recording);
}

/* Once true, this stays so. */
static bool wants_slicing(const struct collector *collector)
{
	return collector->options.slices &&
	       engine_record_count(collector->engine, PERF_RECORD_SAMPLE) > MAX_UNSLICED_SAMPLES;
}

static struct error *end_block(void *context, unsigned number)
{
	const struct collector *collector = context;
	struct profile_part *part = collector->parts.items[number];
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };

	TRY(add_pending(part));
	if (part->samples.count < 2 * part->sliced_samples + MIN_SAMPLES_TO_SLICE ||
	    !wants_slicing(collector))
		return NULL;
	vector_for_each(key, &part->weights.keys.entries)
		TRY_ALLOC(vector_push(&tids, ((const struct profile_context *)key->bytes)->tid));
	TRY(samples_slice(&part->samples, 0, tids.items));
	part->sliced_samples = part->samples.count;
	return NULL;
}

static struct error *check_entry(struct profile_part *part, struct worker *worker, uint32_t entry)
{
	struct interned *key = &part->weights.keys.entries.items[entry];
	struct profile_context *context = (struct profile_context *)key->bytes;
	uint8_t end = context->stack_end;

	if (!(end & STACK_UNCHECKED))
		return NULL;

	uint32_t depth = (key->size - sizeof(*context)) / sizeof(uint32_t);

	context->stack_end &= ~(STACK_UNCHECKED | STACK_OF_MAIN_THREAD);
	if (frame_pointers_are_sound(worker, (const uint32_t *)(context + 1), depth))
		return NULL;

	struct stack stack = { part->addresses, part->key.frames, depth, context->stack_end };
	struct chain_origin origin = { worker->metadata->events.items[context->event],
				       end & STACK_OF_MAIN_THREAD,
				       part->weights.values.items[entry].samples };

	memcpy(&part->key, context, key->size);
	TRY(frame_pointers_mend(worker, &origin, &stack));
	part->key.context.stack_end = stack.end;
	key->size = sizeof(*context) + stack.depth * sizeof(uint32_t);
	if (stack.depth > depth)
		TRY_ALLOC(key->bytes = arena_copy(&part->weights.keys.arena, &part->key, key->size));
	else
		memcpy(context, &part->key, key->size);
	return NULL;
}

/* Rewrites the keys, so nothing can be looked up in the part after it. */
static struct error *check_part(void *context, unsigned thread, size_t index)
{
	const struct collector *collector = context;
	struct profile_part *part = collector->parts.items[index];
	struct worker *worker = collector->engine->workers.items[index];

	(void)thread;
	id_table_free(&part->weights.keys.index);
	if (!part->has_unchecked)
		return NULL;
	TRY(frame_pointers_prepare(worker));
	for (uint32_t i = 0; i < part->weights.values.count; i++)
		TRY(check_entry(part, worker, i));
	return NULL;
}

static struct error *check_parts(void *context)
{
	const struct collector *collector = context;
	unsigned unchecked = 0;

	vector_for_each(part, &collector->parts)
		unchecked += (*part)->has_unchecked;
	/* Naming loads the binaries' symbols side by side, where mending would make all threads wait for
	 * each. */
	TRY(unchecked ? engine_merge_frames(collector->engine) : NULL);
	return parallel_for(max_u64(unchecked, 1), collector->parts.count, check_part, context);
}

static struct error *publish_samples(struct profile_part *part, struct profile *profile)
{
	if (!profile->entries.count) {
		vector_free(&profile->samples);
		profile->samples = part->samples;
		part->samples = (profile_samples){ 0 };
		return NULL;
	}
	TRY_ALLOC(vector_reserve(&profile->samples, profile->samples.count + part->samples.count));
	vector_for_each(sample, &part->samples) {
		sample->entry += profile->entries.count;
		profile->samples.items[profile->samples.count++] = *sample;
	}
	vector_free(&part->samples);
	return NULL;
}

/* Rewrites the frames in the part's keys with the dictionary's numbers. */
static struct error *renumber_frames(void *context, unsigned thread, size_t index)
{
	const struct collector *collector = context;
	const uint32_t *ids = collector->engine->workers.items[index]->frame_ids.items;

	(void)thread;
	vector_for_each(key, &collector->parts.items[index]->weights.keys.entries) {
		uint32_t *end = (uint32_t *)((char *)key->bytes + key->size);

		for (uint32_t *frame = (uint32_t *)((struct profile_context *)key->bytes + 1); frame < end;
		     frame++)
			*frame = ids[*frame];
	}
	return NULL;
}

static inline void fetch_entries(const struct engine *engine, const struct interned *keys)
{
	const uint32_t *near =
		(const uint32_t *)((const struct profile_context *)keys[FETCH_AHEAD].bytes + 1);

	prefetch(keys[2L * FETCH_AHEAD].bytes);
	prefetch(&engine->dictionary.frames.items[*near]->samples);
}

/* Rewrites the contexts in the part's keys with the dictionary's numbers and the merged events. */
static struct error *publish(const struct collector *collector, unsigned number, struct profile *profile)
{
	struct engine *engine = collector->engine;
	struct profile_part *part = collector->parts.items[number];
	CLEANUP(vector_cleanup) u32_vector label_sets = { 0 };

	vector_free(&part->shortcuts);
	TRY(publish_samples(part, profile));
	TRY(label_reader_publish(&part->labels, profile->labels.count, profile->dictionary, &label_sets));
	TRY_ALLOC(vector_reserve(&profile->entries, profile->entries.count + part->weights.values.count) &&
		  vector_push(&profile->arenas, part->weights.keys.arena));
	part->weights.keys.arena = (struct arena){ 0 };
	for (uint32_t i = 0; i < part->weights.values.count; i++) {
		struct interned key = interner_get(&part->weights.keys, i);
		struct profile_context *context = (struct profile_context *)key.bytes;
		uint32_t *frames = (uint32_t *)(context + 1);
		struct profile_entry entry = { context, frames,
					       (key.size - sizeof(*context)) / sizeof(*frames),
					       part->weights.values.items[i] };

		context->event = event_merged(engine->metadata->events.items[context->event])->index;
		context->stack_end = short_stacks_reason(engine->metadata->events.items[context->event],
							 context->stack_end);
		context->labels = label_sets.count ? label_sets.items[context->labels] : 0;
		if (i + 2 * FETCH_AHEAD < part->weights.values.count)
			fetch_entries(engine, &part->weights.keys.entries.items[i]);
		/* These are many and weigh little, and the warnings go by samples. */
		if (context->stack_end != UNWIND_NOT_SAMPLED)
			engine->dictionary.frames.items[frames[0]]->samples += entry.weight.samples;
		weight_add(&profile->totals.items[context->event], entry.weight);
		engine->dictionary.stack_ends[context->stack_end] += entry.weight.samples;
		if (context->stack_end && entry.depth != collector->options.max_depth)
			TRY(short_stacks_count(
				engine, context->stack_end, engine_frame(engine, frames[entry.depth - 1]),
				entry.depth > 1 ? engine_frame(engine, frames[entry.depth - 2]) : NULL,
				entry.weight.samples));
		profile->entries.items[profile->entries.count++] = entry;
	}
	map_free(&part->weights);
	return NULL;
}

bool collector_lists_samples(const struct collect_options *options, const struct metadata *metadata)
{
	bool waits = false, hardware = false;

	vector_for_each(event, &metadata->events) {
		waits |= event_is_off_cpu(*event);
		hardware |= (*event)->attr.type == PERF_TYPE_HARDWARE;
	}
	return options->samples || (options->samples_beside_waits && waits && hardware);
}

struct error *engine_start_profile(struct engine *engine, const struct collect_options *options,
				   struct profile *profile)
{
	TRY(engine_update_dictionary(engine));
	TRY(profile_reset_like(profile,
			       &(struct profile){ &engine->dictionary, options->labels, options->branches }));
	TRY_ALLOC(vector_resize(&profile->totals, profile->dictionary->events.count));
	return NULL;
}

struct error *collector_create(struct engine *engine, const struct collect_options *options,
			       struct collector **collector)
{
	struct collector *made = *collector = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	*made = (struct collector){ engine, *options, collector_lists_samples(options, engine->metadata) };
	for (size_t i = 0; i < options->labels.count; i++)
		made->cuts_waits = max_u64(made->cuts_waits, options->labels.items[i]->cuts_waits);
	if (engine_filters_frames(engine)) {
		made->kept_depth = options->stacks ? options->max_depth : 1;
		made->options.stacks = true;
		made->options.max_depth = 0;
	}
	collector_set_detail(engine, options);
	TRY_ALLOC(vector_resize(&made->parts, engine->jobs));
	vector_for_each(part, &made->parts)
		TRY_ALLOC(*part = calloc(1, sizeof(**part)));
	return NULL;
}

struct visitor collector_visitor(struct collector *collector)
{
	return (struct visitor){ collector, add_sample, end_block, check_parts, begin_batch };
}

struct error *collector_take(struct collector *collector, struct profile *profile)
{
	unsigned large_parts = 0;

	vector_for_each(part, &collector->parts)
		large_parts += (*part)->weights.values.count >= MIN_ENTRIES_FOR_A_THREAD;
	TRY(engine_start_profile(collector->engine, &collector->options, profile));
	TRY(parallel_for(max_u64(large_parts, 1), collector->parts.count, renumber_frames, collector));
	profile->wants_slicing = wants_slicing(collector);
	for (unsigned i = 0; i < collector->parts.count; i++)
		TRY(publish(collector, i, profile));
	collector_discard(collector);
	return engine_filters_frames(collector->engine)
		       ? frame_view_replace(collector->engine, collector->kept_depth, profile)
		       : NULL;
}

void collector_discard(struct collector *collector)
{
	vector_for_each(part, &collector->parts) {
		if (!*part)
			continue;
		map_free(&(*part)->weights);
		vector_free(&(*part)->samples);
		vector_free(&(*part)->shortcuts);
		vector_free(&(*part)->pieces);
		buffer_free(&(*part)->pending.bytes);
		label_reader_free(&(*part)->labels);
		(*part)->has_unchecked = false;
	}
}

void collector_destroy(struct collector **collector)
{
	if (!*collector)
		return;
	collector_discard(*collector);
	vector_for_each(part, &(*collector)->parts)
		free(*part);
	vector_free(&(*collector)->parts);
	tracepoints_destroy((*collector)->tracepoints.all);
	free(*collector);
}

struct error *engine_collect(struct engine *engine, const struct collect_options *options,
			     struct profile *profile)
{
	CLEANUP(collector_destroy) struct collector *collector = NULL;

	TRY(collector_create(engine, options, &collector));

	struct visitor visitor = collector_visitor(collector);

	TRY(engine_visit(engine, &visitor, 1));
	return collector_take(collector, profile);
}
