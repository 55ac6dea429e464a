#include "analysis/memory/access_gathering.h"

#include "engine/frame_filter.h"
#include "engine/managed_frames.h"
#include "engine/stack.h"

enum {
	SLAB_SIZE = 2 << 20,
	SLAB_ACCESSES = SLAB_SIZE / sizeof(struct access),
	STACK_WINDOW_BITS = 16 /* stack pointers further apart may be on different stacks */
};

struct gathering *gathering_create(const struct accesses *accesses, unsigned worker)
{
	const struct profile *labelled = accesses->options.labelled;
	struct gathering *part = calloc(1, sizeof(*part));

	if (!part)
		return NULL;
	part->accesses = accesses;
	part->worker = worker;
	for (size_t i = 0; labelled && i < labelled->labels.count; i++)
		if (!labelled->labels.items[i]->identify)
			part->sample_labels = &labelled->labels;
	part->reader.worker = engine_worker(accesses->engine, worker);
	part->reader.source = accesses->summary.source;
	part->keeps_stacks = engine_filters_frames(accesses->engine) && !accesses->options.is_for_labels;
	part->last_cpu = INT32_MIN;
	part->has_extras = accesses->options.is_for_labels ||
			   (labelled && (accesses->summary.has_periods ||
					 engine_may_have_managed_frames(accesses->engine)));
	return part;
}

/* memcmp() would load in wider words than the key was just stored in, which stalls. */
static bool is_same_accessor(const struct accessor_key *a, const struct accessor_key *b)
{
	return a->space == b->space && a->data_source == b->data_source && a->frame == b->frame &&
	       a->comm == b->comm && a->pid == b->pid && a->tid == b->tid && a->idle_cpu == b->idle_cpu &&
	       a->size == b->size && a->flags == b->flags && a->page_bits == b->page_bits &&
	       a->doubt == b->doubt && a->labels == b->labels && a->instruction == b->instruction;
}

static struct accessor *find_accessor(struct gathering *part, const struct accessor_key *key)
{
	uint32_t *recent = &part->recent[hash_pair((uint64_t)key->frame << 32 | (uint32_t)key->tid,
						   key->data_source + key->labels) %
					 RECENT_ACCESSORS];

	if (*recent && is_same_accessor(&part->accessors.values.items[*recent - 1].key, key))
		return &part->accessors.values.items[*recent - 1];

	struct accessor *accessor = map_put(&part->accessors, key);

	if (!accessor)
		return NULL;
	accessor->key = *key;
	*recent = accessor - part->accessors.values.items + 1;
	return accessor;
}

static void count_pending(struct gathering *part, struct studied_frame *studied)
{
	if (studied->last_accessor)
		part->accessors.values.items[studied->last_accessor - 1].samples += studied->uncounted;
	studied->uncounted = 0;
}

/* Leaves the accessor's number in `reading->studied`. */
static struct error *count_sample(struct gathering *part, const struct access_reading *reading)
{
	struct studied_frame *studied = reading->studied;

	if (!studied->last_accessor || !is_same_accessor(&studied->last_key, &reading->accessor) ||
	    studied->uncounted == UINT32_MAX) {
		count_pending(part, studied);

		const struct accessor *accessor = find_accessor(part, &reading->accessor);

		TRY_ALLOC(accessor);
		studied->last_key = reading->accessor;
		studied->last_accessor = accessor - part->accessors.values.items + 1;
	}
	studied->uncounted++;
	return NULL;
}

static struct error *note_stack(struct gathering *part, const struct access_reading *reading, uint64_t moment)
{
	const struct accessor_key *accessor = &reading->accessor;
	struct stack_use *use = part->last_stack;
	uint64_t pointer = reading->stack_pointer;

	if (!use || use->tid != accessor->tid || use->space != accessor->space ||
	    (use->lowest ^ pointer) >> STACK_WINDOW_BITS) {
		const uint64_t key[] = { (uintptr_t)accessor->space, (uint32_t)accessor->tid,
					 pointer >> STACK_WINDOW_BITS };

		use = part->last_stack = map_put(&part->stacks, &key);
		TRY_ALLOC(use);
		if (!use->highest)
			*use = (struct stack_use){ accessor->space, accessor->tid, moment, pointer };
	}
	use->time = min_u64(use->time, moment);
	use->lowest = min_u64(use->lowest, pointer);
	use->highest = max_u64(use->highest, pointer);
	return NULL;
}

static struct error *note_cpu(struct gathering *part, int32_t tid, int32_t cpu)
{
	size_t known = part->cpus.values.count;
	int32_t *only = map_put(&part->cpus, &tid);

	TRY_ALLOC(only);
	*only = part->cpus.values.count > known || *only == cpu ? cpu : -1;
	part->last_tid = tid;
	part->last_cpu = cpu;
	return NULL;
}

/* A slab's extras follow its accesses. */
static struct error *start_run(struct gathering *part, uint64_t offset)
{
	if (!part->slabs.count || part->slab_used == SLAB_ACCESSES) {
		TRY_ALLOC(vector_reserve(&part->slabs, part->slabs.count + 1));

		struct access *slab = malloc(
			SLAB_SIZE + (part->has_extras ? SLAB_ACCESSES * sizeof(union access_extra) : 0));

		TRY_ALLOC(slab);
		part->slabs.items[part->slabs.count++] = slab;
		part->slab_used = 0;
	}
	part->block_position = part->waiting_block;

	struct access *slab = *vector_last(&part->slabs);
	union access_extra *extras =
		part->has_extras ? (union access_extra *)(slab + SLAB_ACCESSES) + part->slab_used : NULL;

	TRY_ALLOC(
		vector_push(&part->runs, (struct access_run){ slab + part->slab_used, extras, 0,
							      part->waiting_block + offset, part->worker }));
	return NULL;
}

/* Replaces the accessor's frame by the number of its stack, of which the frame filter later picks a frame. */
static struct error *number_stack(struct gathering *part, const struct sample *sample, uint64_t moment,
				  struct accessor_key *accessor)
{
	struct worker *worker = part->reader.worker;

	TRY_ALLOC(vector_reserve(&part->stack_addresses, STACK_MAX_DEPTH) &&
		  vector_reserve(&part->stack_frames, STACK_MAX_DEPTH));

	struct stack stack = { part->stack_addresses.items, part->stack_frames.items };

	TRY(stack_build(worker, sample, worker_task(worker, sample->pid, sample->tid, moment), moment,
			&stack));
	TRY_ALLOC(!worker->failed);
	if (!stack.depth || !managed_is_function(worker_frame_key(worker, stack.frames[0])))
		stack.frames[0] = accessor->frame;
	accessor->frame = interner_add(&part->call_stacks, stack.frames,
				       max_u64(stack.depth, 1) * sizeof(*stack.frames));
	TRY_ALLOC(accessor->frame != NO_ID);
	return NULL;
}

struct error *gathering_frame_id(struct gathering *part, const struct accessor_key *accessor, uint32_t *id)
{
	struct frame *const *frames = part->reader.worker->frames.items;

	if (!part->keeps_stacks) {
		*id = frames[accessor->frame]->id;
		return NULL;
	}

	CLEANUP(vector_cleanup) located_vector stack = { 0 };
	CLEANUP(vector_cleanup) located_vector kept = { 0 };
	struct interned numbers = interner_get(&part->call_stacks, accessor->frame);
	struct engine *engine = part->accesses->engine;

	TRY_ALLOC(vector_resize(&stack, numbers.size / sizeof(uint32_t)));
	for (size_t i = 0; i < stack.count; i++)
		stack.items[i].frame = frames[((const uint32_t *)numbers.bytes)[i]];
	TRY(frame_filter_stack(engine, stack.items, stack.count,
			       timeline_comm(engine_timeline(engine), accessor->comm), &kept));
	*id = kept.items[0].frame->id;
	return NULL;
}

static struct error *add_access(struct gathering *part, unsigned index)
{
	const struct sample *sample = &part->waiting[index].sample;
	uint64_t moment = part->waiting[index].from.moment;
	struct access_reading reading;

	TRY(access_reader_read(&part->reader, &part->waiting[index], &reading));
	if (part->sample_labels && !reading.accessor.doubt) {
		struct label_input input = part->accesses->options.input;

		input.sample = sample;
		input.timeline = engine_timeline(part->accesses->engine);
		input.moment = moment;
		reading.accessor.labels = label_reader_read(&part->labels, part->sample_labels, input) + 1;
		TRY_ALLOC(reading.accessor.labels);
	}
	if (UNLIKELY(part->keeps_stacks))
		TRY(number_stack(part, sample, moment, &reading.accessor));
	TRY(count_sample(part, &reading));
	if (UNLIKELY(sample->tid != part->last_tid || sample->cpu != part->last_cpu))
		TRY(note_cpu(part, sample->tid, sample->cpu));
	if (reading.stack_pointer)
		TRY(note_stack(part, &reading, moment));
	if (reading.accessor.doubt)
		return NULL;
	if (!part->runs.count || part->block_position != part->waiting_block ||
	    part->slab_used == SLAB_ACCESSES)
		TRY(start_run(part, part->waiting_offsets[index]));

	struct access_run *run = vector_last(&part->runs);
	bool is_decoded = part->reader.source == SOURCE_DECODED;

	part->slab_used++;
	if (run->extras && part->accesses->options.is_for_labels)
		run->extras[run->count].sample_number = part->waiting_numbers[index];
	else if (run->extras)
		run->extras[run->count].period = (float)max_u64(sample->period, 1);
	run->items[run->count++] = (struct access){
		moment,
		reading.address,
		reading.studied->last_accessor - 1,
		.physical_page = is_decoded ? 0 : sample->phys_addr >> PHYSICAL_PAGE_BITS,
		.latency = part->reader.source == SOURCE_HARDWARE ? min_u64(sample->weight, MAX_LATENCY) : 0,
	};
	return NULL;
}

static struct error *add_waiting(void *context, unsigned worker)
{
	struct gathering *part = ((struct accesses *)context)->parts.items[worker];
	unsigned count = part->waiting_count;

	part->waiting_count = 0;
	for (unsigned i = 0; i < count; i++)
		access_reader_place(&part->reader, &part->waiting[i]);
	for (unsigned i = 0; i < count; i++)
		TRY(add_access(part, i));
	return NULL;
}

static struct error *take_sample(void *context, unsigned worker, const struct block_walk *walk,
				 const struct sample *sample)
{
	struct gathering *part = ((struct accesses *)context)->parts.items[worker];
	const struct metadata *metadata = part->reader.worker->metadata;

	if (sample->event != part->event)
		part->takes_event = access_source_of(sample->event, metadata->arch) == part->reader.source;
	part->event = sample->event;
	if (!part->takes_event)
		return NULL;
	part->waiting_block = walk->block->position;
	part->waiting_offsets[part->waiting_count] = block_walk_offset(walk);
	part->waiting_numbers[part->waiting_count] = walk->sample_number;
	access_reader_expect(&part->reader, sample, block_walk_moment(walk, metadata),
			     &part->waiting[part->waiting_count++]);
	return part->waiting_count == GATHERING_BATCH ? add_waiting(context, worker) : NULL;
}

static struct error *take_heap_sample(void *context, unsigned worker, const struct sample *sample)
{
	struct accesses *accesses = context;

	return origins_take_sample(&accesses->origins, engine_worker(accesses->engine, worker), worker,
				   sample);
}

struct visitor gathering_visitor(struct accesses *accesses)
{
	return (struct visitor){ accesses, take_sample, add_waiting, .heap_sample = take_heap_sample };
}

void gathering_finish(struct gathering *part)
{
	vector_for_each(studied, &part->reader.frames)
		count_pending(part, studied);
}

struct error *gathering_add_stacks(struct gathering *part, const struct gathering *other)
{
	vector_for_each(use, &other->stacks.values) {
		struct access_reading reading = { { use->space, .tid = use->tid },
						  .stack_pointer = use->lowest };

		TRY(note_stack(part, &reading, use->time));
		reading.stack_pointer = use->highest;
		TRY(note_stack(part, &reading, use->time));
	}
	return NULL;
}

void gathering_trim(struct gathering *part)
{
	label_reader_free(&part->labels);
	access_reader_free(&part->reader);
	map_free(&part->accessors);
	map_free(&part->stacks);
	map_free(&part->cpus);
	interner_free(&part->call_stacks);
	vector_free(&part->stack_addresses);
	vector_free(&part->stack_frames);
	vector_free(&part->runs);
}

void gathering_destroy(struct gathering *part)
{
	if (!part)
		return;
	gathering_trim(part);
	vector_for_each(slab, &part->slabs)
		free(*slab);
	vector_free(&part->slabs);
	free(part);
}
