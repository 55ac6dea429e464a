#include "engine/collector.h"

#include "engine/collector_part.h"
#include "engine/frame_views.h"
#include "engine/short_stacks.h"
#include "format/tracepoints.h"
#include "profile/slices.h"

enum {
	MIN_SAMPLES_TO_SLICE = 1 << 17,
	MIN_ENTRIES_FOR_A_THREAD = 1 << 12,
	FETCH_AHEAD = 8
};

static struct error *begin_batch(void *context)
{
	struct collector *collector = context;

	for (size_t i = 0; i < collector->parts.count; i++) {
		struct profile_part *part = collector->parts.items[i];
		struct worker *worker = collector->engine->workers.items[i];

		if (part->generation != worker->generation) {
			collector_drain_cache(part, worker);
			memset(part->recent, 0, sizeof(part->recent));
		}
		part->generation = worker->generation;
	}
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

	TRY(collector_settle_part(collector, number));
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

static struct error *check_part(void *context, unsigned thread, size_t index)
{
	const struct collector *collector = context;
	struct profile_part *part = collector->parts.items[index];
	struct worker *worker = collector->engine->workers.items[index];

	(void)thread;
	if (!part->has_unchecked)
		return NULL;
	TRY(frame_pointers_prepare(worker));
	for (uint32_t i = 0; i < part->weights.values.count; i++)
		TRY(check_entry(part, worker, i));
	return NULL;
}

/* Rewrites the keys, so nothing can be looked up in the parts after it. */
static struct error *check_parts(void *context)
{
	const struct collector *collector = context;
	unsigned unchecked = 0;

	for (size_t i = 0; i < collector->parts.count; i++) {
		struct profile_part *part = collector->parts.items[i];

		unchecked += part->has_unchecked;
		id_table_free(&part->weights.keys.index);
		collector_drain_cache(part, collector->engine->workers.items[i]);
	}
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
	*made = (struct collector){ engine, *options };
	for (size_t i = 0; i < options->labels.count; i++)
		made->cuts_waits = max_u64(made->cuts_waits, options->labels.items[i]->cuts_waits);
	if (engine_filters_frames(engine)) {
		made->kept_depth = options->stacks ? options->max_depth : 1;
		made->options.stacks = true;
		made->options.max_depth = 0;
	}
	collector_set_detail(engine, options);
	TRY_ALLOC(vector_resize(&made->parts, engine->jobs));
	vector_for_each(part, &made->parts) {
		TRY_ALLOC(*part = calloc(1, sizeof(**part)));
		(*part)->lists_samples = collector_lists_samples(options, engine->metadata);
	}
	return NULL;
}

/* Unwinding needs the binaries, and so does mending a stack at once. */
static bool only_places(const struct collector *collector)
{
	const struct collect_options *options = &collector->options;
	const struct metadata *metadata = collector->engine->metadata;

	vector_for_each(event, &metadata->events)
		if (options->stacks &&
		    (!stack_is_from_callchain(metadata, *event) || (*event)->has_managed_frames ||
		     (*event)->attr.precise_ip || options->max_depth))
			return false;
	return !options->labels.count;
}

struct visitor collector_visitor(struct collector *collector)
{
	return (struct visitor){ collector,
				 collector_add_sample,
				 end_block,
				 check_parts,
				 begin_batch,
				 .next_samples =
					 collector->options.labels.count ? NULL : collector_add_plain_samples,
				 .only_places = only_places(collector) };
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
		sample_cache_free(&(*part)->cache);
		interner_free(&(*part)->contexts);
		memset((*part)->recent, 0, sizeof((*part)->recent));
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
