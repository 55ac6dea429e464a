#include "engine/collector_part.h"

#include "engine/kernel_names.h"
#include "engine/managed_frames.h"
#include "format/plain_sample.h"

static inline struct error *list_sample(struct profile_part *part, uint32_t entry,
					const struct profile_sample *sample)
{
	if (!part->lists_samples)
		return NULL;
	TRY_ALLOC(vector_reserve(&part->samples, part->samples.count + 1));
	part->samples.items[part->samples.count++] =
		(struct profile_sample){ sample->time, sample->period, entry, .number = sample->number };
	return NULL;
}

static struct error *add_pending(struct profile_part *part)
{
	struct pending *pending = &part->pending;
	const char *bytes = pending->bytes.bytes;
	size_t count = pending->count;

	if (!count)
		return NULL;
	pending->count = pending->bytes.size = 0;
	TRY_ALLOC(!pending->bytes.failed);
	for (size_t i = 0; i < count; bytes += pending->keys[i++].size)
		pending->keys[i].bytes = bytes;
	TRY_ALLOC(interner_add_batch(&part->weights.keys, pending->keys, count, pending->entries,
				     part->weights.values.items, sizeof(struct weight)) &&
		  vector_resize(&part->weights.values, interner_count(&part->weights.keys)));
	for (size_t i = 0; i < count; i++) {
		weight_add(&part->weights.values.items[pending->entries[i]],
			   (struct weight){ 1, pending->samples[i].period });
		TRY(list_sample(part, pending->entries[i], &pending->samples[i]));
	}
	return NULL;
}

static inline struct error *add(struct profile_part *part, uint32_t depth, uint64_t period)
{
	struct pending *pending = &part->pending;
	size_t size = sizeof(part->key.context) + depth * sizeof(uint32_t);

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

/* Fills the key's frames, and sets the end of its stack. */
static inline struct error *place_frames(const struct collect_options *options, struct profile_part *part,
					 struct worker *worker, const struct sample *sample,
					 const struct task_state *task, uint64_t moment, struct stack *stack)
{
	*stack = (struct stack){ part->addresses, part->key.frames,
				 .may_stay_unchecked = !options->max_depth };
	if (options->stacks)
		TRY(stack_build(worker, sample, task, moment, stack));
	else if (UNLIKELY(managed_flags(sample) & MANAGED_UNVERIFIED))
		stack->end = UNWIND_MANAGED_UNVERIFIED;
	part->key.context.stack_end = stack->end;
	if (stack->is_unchecked)
		part->key.context.stack_end |=
			STACK_UNCHECKED | (sample->pid == sample->tid) * STACK_OF_MAIN_THREAD;
	part->has_unchecked |= stack->is_unchecked;
	/* A stack starts at the sampled address, unless that mode was left out of it or it is not mended. */
	if (!stack->depth ||
	    (stack->addresses[0] != sample->ip && event_samples(sample->event, PERF_SAMPLE_IP))) {
		struct viewpoint from = worker_viewpoint(worker, task, sample->mode, moment);

		memmove(stack->frames + 1, stack->frames, stack->depth++ * sizeof(*stack->frames));
		stack->frames[0] = worker_place_sampled(worker, &from, sample);
	}
	if (options->max_depth)
		stack->depth = min_u64(stack->depth, options->max_depth);
	return NULL;
}

/* Makes the key of a sample that the cache lacks, and fills in `answer` but for its entry. */
static struct error *add_missed(const struct collector *collector, struct profile_part *part,
				struct worker *worker, size_t index, struct sample_answer *answer)
{
	const struct sample_query *query = &part->missed.queries[index];
	const struct queued_sample *queued = &part->missed.samples[index];
	const struct cached_context *cached =
		interner_get(&part->contexts, sample_query_context(query)).bytes;
	struct sample sample;
	struct stack stack;
	struct record record = record_at(queued->record, worker->metadata->swapped);
	bool is_whole =
		sample_decode(&record, worker->metadata->events.items[cached->context.event], &sample);

	(void)is_whole; /* as it was the first time */
	part->time = queued->sample.time;
	part->number = queued->sample.number;
	part->key.context = cached->context;
	worker->placed = FOREVER;
	TRY(place_frames(&collector->options, part, worker, &sample,
			 worker_task(worker, sample.pid, sample.tid, query->moment), query->moment, &stack));
	*answer = (struct sample_answer){ worker->placed, .frameless_plus_one = stack.frameless_plus_one };
	return add(part, stack.depth, queued->sample.period);
}

static void count_served(struct profile_part *part, struct worker *worker, const struct sample_answer *answer)
{
	weight_add(&part->weights.values.items[answer->entry], answer->served);
	if (answer->frameless_plus_one)
		worker->frame_pointers.objects.items[answer->frameless_plus_one - 1].stacks +=
			answer->served.samples;
}

void collector_drain_cache(struct profile_part *part, struct worker *worker)
{
	for (struct sample_answer *answer = NULL; (answer = sample_cache_next(&part->cache, answer));)
		count_served(part, worker, answer);
	sample_cache_free(&part->cache);
}

static struct error *keep_answer(struct profile_part *part, struct worker *worker,
				 const struct sample_query *query, const struct sample_answer *answer)
{
	struct sample_answer *kept;

	if (!sample_cache_has_room(&part->cache, query))
		collector_drain_cache(part, worker);
	TRY(sample_cache_put(&part->cache, query, &kept));
	if (kept) {
		count_served(part, worker, kept);
		*kept = *answer;
	}
	return NULL;
}

static struct error *add_all_missed(const struct collector *collector, struct profile_part *part,
				    struct worker *worker)
{
	struct sample_queue *missed = &part->missed;
	struct sample_answer answers[INTERNER_BATCH];

	TRY(add_pending(part));
	for (size_t i = 0; i < missed->count; i++)
		TRY(add_missed(collector, part, worker, i, &answers[i]));
	TRY(add_pending(part));
	for (size_t i = 0; i < missed->count; i++) {
		answers[i].entry = part->pending.entries[i];
		/* Many stacks come only once, and would crowd out the others. */
		if (part->weights.values.items[answers[i].entry].samples > 1)
			TRY(keep_answer(part, worker, &missed->queries[i], &answers[i]));
	}
	missed->count = 0;
	return NULL;
}

static struct error *ask_cache(const struct collector *collector, struct profile_part *part,
			       struct worker *worker)
{
	struct sample_queue *unasked = &part->unasked, *missed = &part->missed;
	struct sample_answer *answers[INTERNER_BATCH];
	size_t count = unasked->count, miss_count = 0;
	uint8_t misses[INTERNER_BATCH];

	unasked->count = 0;
	sample_cache_find(&part->cache, unasked->queries, count, answers);
	for (size_t i = 0; i < count; i++) {
		if (!answers[i]) {
			misses[miss_count++] = i;
			continue;
		}
		weight_add(&answers[i]->served, (struct weight){ 1, unasked->samples[i].sample.period });
		TRY(list_sample(part, answers[i]->entry, &unasked->samples[i].sample));
	}
	for (size_t i = 0; i < miss_count; i++) {
		const struct sample_query *query = &unasked->queries[misses[i]];
		const struct cached_context *cached =
			interner_get(&part->contexts, sample_query_context(query)).bytes;
		struct viewpoint from = { cached->space, .mode = PERF_RECORD_MISC_USER };

		prefetch(worker_place_slot(worker, place_context(from, false), RUNTIME_ADDRESS(query->ip)));
		missed->queries[missed->count] = *query;
		missed->samples[missed->count++] = unasked->samples[misses[i]];
		if (missed->count == INTERNER_BATCH)
			TRY(add_all_missed(collector, part, worker));
	}
	return NULL;
}

static inline struct profile_context context_of(const struct collect_options *options, uint32_t event,
						int32_t pid, int32_t tid, const struct task_state *task)
{
	return (struct profile_context){
		.event = event,
		.comm = task->comm_id,
		.pid = options->threads ? pid : -1,
		.tid = options->threads || !task->comm ? tid : -1,
	};
}

/* Whether a sample of the event has a single entry, which its struct sample_query decides. */
static bool event_suits_cache(const struct collect_options *options, const struct metadata *metadata,
			      const struct event *event)
{
	return !options->branches && !event_is_wall(event) && !event_samples_counters(event) &&
	       !(options->time_quantum && event_is_off_cpu(event)) &&
	       (!options->stacks || stack_is_from_callchain(metadata, event));
}

static inline bool sample_suits_cache(const struct sample *sample)
{
	uint64_t cookie;

	return !sample->managed.count && !sample_deferred_cookie(sample, &cookie);
}

/* Fills in what follows the labels. */
static struct error *number_context(const struct collect_options *options, struct profile_part *part,
				    struct worker *worker, uint64_t moment, struct recent_context *recent)
{
	const struct task_state *task = worker_task(worker, recent->pid, recent->tid, moment);
	struct cached_context cached = { context_of(options, recent->event, recent->pid, recent->tid, task),
					 recent->pid == recent->tid, task->space };

	cached.context.labels = recent->labels;
	recent->id = interner_add(&part->contexts, &cached, sizeof(cached));
	TRY_ALLOC(recent->id != NO_ID);
	recent->valid = task->valid;
	return NULL;
}

__attribute__((always_inline)) static inline struct error *
add_through_cache(const struct collector *collector, struct profile_part *part, struct worker *worker,
		  const uint8_t *record, uint32_t number, const struct sample *sample, uint64_t moment,
		  uint32_t labels)
{
	struct recent_context *recent = &part->recent[(uint32_t)sample->tid % TASK_CACHE_SIZE];
	struct sample_queue *queue = &part->unasked;

	if (UNLIKELY(recent->tid != sample->tid || recent->pid != sample->pid ||
		     recent->event != sample->event->index || recent->labels != labels ||
		     !lifetime_holds(recent->valid, moment))) {
		*recent = (struct recent_context){ sample->pid, sample->tid, sample->event->index, labels };
		TRY(number_context(&collector->options, part, worker, moment, recent));
	}

	size_t index = queue->count++;

	queue->queries[index] =
		sample_query_of(&part->cache, recent->id, sample, collector->options.stacks, moment);
	queue->samples[index].record = record;
	queue->samples[index].sample.time = sample->time;
	queue->samples[index].sample.period = sample->period;
	queue->samples[index].sample.number = collector->options.slices ? 0 : number;
	return index + 1 == INTERNER_BATCH ? ask_cache(collector, part, worker) : NULL;
}

static struct error *add_directly(const struct collector *collector, struct profile_part *part,
				  struct worker *worker, const struct block_walk *walk,
				  const struct sample *sample)
{
	const struct collect_options *options = &collector->options;
	uint64_t moment = block_walk_moment(walk, worker->metadata);
	const struct task_state *task = worker_task(worker, sample->pid, sample->tid, moment);
	const struct counter_step *step;
	struct stack stack;

	stack_prefetch(worker, task->space, walk->event, walk->bytes + walk->next, walk->end - walk->next);
	part->time = sample->time;
	part->number = options->slices ? 0 : walk->sample_number;
	part->key.context = context_of(options, sample->event->index, sample->pid, sample->tid, task);
	if (options->branches)
		return add_branches(collector, part, worker, sample, task, moment);
	TRY(place_frames(options, part, worker, sample, task, moment, &stack));
	if (options->labels.count) {
		if ((options->time_quantum || collector->cuts_waits) && event_is_wall(sample->event))
			return add_wall_pieces(collector, part, walk, moment, stack.depth);
		if (options->time_quantum &&
		    sample_start(sample->event, sample->time, sample->period) < sample->time)
			return add_wait_by_quantum(collector, part, *sample, moment, stack.depth);
		TRY(read_labels(collector, part, sample, NULL, moment));
	}
	if (!event_samples_counters(sample->event))
		return add(part, stack.depth, sample->period);
	for (size_t count = block_steps(walk->block, block_walk_offset(walk), &step); count;
	     count--, step++) {
		part->key.context.event = step->event;
		TRY(add(part, stack.depth, step->step));
	}
	return NULL;
}

struct error *collector_add_sample(void *context, unsigned number, const struct block_walk *walk,
				   const struct sample *sample)
{
	const struct collector *collector = context;
	struct profile_part *part = collector->parts.items[number];
	struct worker *worker = collector->engine->workers.items[number];

	if (!event_suits_cache(&collector->options, worker->metadata, sample->event) ||
	    !sample_suits_cache(sample))
		return add_directly(collector, part, worker, walk, sample);

	uint64_t moment = block_walk_moment(walk, worker->metadata);
	bool has_labels = collector->options.labels.count;

	TRY(has_labels ? read_labels(collector, part, sample, NULL, moment) : NULL);
	return add_through_cache(collector, part, worker, walk->record.bytes, walk->sample_number, sample,
				 moment, has_labels ? part->key.context.labels : 0);
}

struct error *collector_add_plain_samples(void *context, unsigned number, struct block_walk *walk)
{
	const struct collector *collector = context;
	struct profile_part *part = collector->parts.items[number];
	struct worker *worker = collector->engine->workers.items[number];
	const struct event *event = walk->event;
	const struct metadata *metadata = worker->metadata;
	const uint8_t *next = walk->bytes + walk->next, *end = walk->bytes + walk->end;
	uint32_t sample_number = walk->sample_number;
	struct plain_layout layout;
	struct sample sample;

	if (!plain_layout_of(event, &layout) || !metadata_is_timed(metadata) || event_is_heap(event) ||
	    !event_suits_cache(&collector->options, metadata, event))
		return NULL;
	for (struct record record; end - next >= RECORD_HEADER_SIZE; next += record.size) {
		record = record_at(next, false);
		if (record.type != PERF_RECORD_SAMPLE || record.size > end - next ||
		    !plain_sample_decode(&record, event, &layout, &sample) || !sample_suits_cache(&sample) ||
		    (metadata->events.count > 1 && metadata_event_of(metadata, &record) != event))
			break;
		TRY(add_through_cache(collector, part, worker, next, sample_number++, &sample, sample.time,
				      0));
		walk->time = sample.time;
	}
	walk->next = next - walk->bytes;
	walk->sample_number = sample_number;
	return NULL;
}

struct error *collector_settle_part(const struct collector *collector, unsigned number)
{
	struct profile_part *part = collector->parts.items[number];
	struct worker *worker = collector->engine->workers.items[number];

	TRY(ask_cache(collector, part, worker));
	return add_all_missed(collector, part, worker);
}
