#include "analysis/memory/accesses.h"

#include <inttypes.h>

#include "analysis/memory/access_places.h"
#include "analysis/memory/access_reader.h"
#include "base/text.h"
#include "engine/visit.h"

enum {
	SLAB_SIZE = 2 << 20,
	SLAB_ACCESSES = SLAB_SIZE / sizeof(struct access),
	BATCH = 32,
	RECENT_ACCESSORS = 1 << 14,
	STACK_WINDOW_BITS = 16, /* stack pointers further apart may be on different stacks */
	NOTABLE_PERCENT = 10
};

#define RECORD_COMMAND "sonde record -e cpu-clock:u -d -I -- COMMAND"

/* What one worker has gathered. Its accessors have numbers of their own until the end. */
struct gathering {
	struct access_reader reader;
	MAP(struct accessor) accessors;
	uint32_t recent[RECENT_ACCESSORS]; /* an accessor's number plus 1, by its frame and thread */
	MAP(struct stack_use) stacks; /* by thread and window */
	struct stack_use *last_stack; /* or NULL */
	MAP(int32_t) cpus; /* by tid: the one CPU of all its samples, or -1 */
	int32_t last_tid, last_cpu;
	VECTOR(struct access_run) runs;
	VECTOR(struct access *) slabs;
	size_t slab_used;
	uint64_t block_position; /* of the last run */
	struct waiting_sample waiting[BATCH];
	uint64_t waiting_block, waiting_offsets[BATCH];
	unsigned waiting_count;
	const struct event *event; /* of the last sample */
	bool takes_event, keeps_periods;
};

struct collection {
	struct accesses *accesses;
	VECTOR(struct gathering *) parts;
	VECTOR(u32_vector) accessor_numbers; /* for each part: what its accessors are called in the whole */
	struct interner tasks;
};

const char *access_source_name(enum access_source source)
{
	static const char *const names[] = { "hardware", "watchpoint", "decoded", "faults" };

	return names[source];
}

static struct error *choose_source(const struct metadata *metadata, enum access_source wanted,
				   enum access_source *chosen)
{
	static const char *const commands[] = {
		"sonde mem --source hardware -- COMMAND", "sonde record -e mem:ADDRESS/8:rw -d -I -- COMMAND",
		RECORD_COMMAND, "sonde record -e minor-faults -c 1 -d -- COMMAND", RECORD_COMMAND
	};

	*chosen = SOURCE_ANY;
	vector_for_each(event, &metadata->events) {
		enum access_source source = access_source_of(*event, metadata->arch);

		if (wanted == SOURCE_ANY ? source < *chosen : source == wanted)
			*chosen = source;
	}
	if (*chosen != SOURCE_ANY)
		return NULL;
	if (wanted != SOURCE_ANY)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no samples for --source %s",
						 metadata->path, access_source_name(wanted)),
				       "leave out --source, or record with `%s`", commands[wanted]);
	if (!access_is_decodable(metadata->arch))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s has no data addresses, and only x86-64 and aarch64 code is decoded",
				  metadata->path),
			"record with `%s`, or with `%s`", commands[SOURCE_HARDWARE], commands[SOURCE_FAULTS]);
	return error_with_cure(error_new(ERROR_UNAVAILABLE,
					 "%s has neither data addresses nor the registers to work them out",
					 metadata->path),
			       "record with `" RECORD_COMMAND
			       "`, or add `-- COMMAND` here to record and analyse in one step");
}

static uint64_t longest_tick(const struct metadata *metadata)
{
	uint64_t longest = 0;

	vector_for_each(event, &metadata->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (access_source_of(*event, metadata->arch) != SOURCE_DECODED)
			continue;
		if (attr->freq ? !attr->sample_freq : attr->type != PERF_TYPE_SOFTWARE)
			return 0;
		longest = max_u64(longest, attr->freq ? 1000000000 / attr->sample_freq : attr->sample_period);
	}
	return longest;
}

/* memcmp() would load in wider words than the key was just stored in, which stalls. */
static bool is_same_accessor(const struct accessor_key *a, const struct accessor_key *b)
{
	return a->space == b->space && a->data_source == b->data_source && a->frame == b->frame &&
	       a->comm == b->comm && a->pid == b->pid && a->tid == b->tid && a->idle_cpu == b->idle_cpu &&
	       a->size == b->size && a->flags == b->flags && a->page_bits == b->page_bits &&
	       a->doubt == b->doubt;
}

static struct accessor *find_accessor(struct gathering *part, const struct accessor_key *key)
{
	uint32_t *recent =
		&part->recent[hash_pair((uint64_t)key->frame << 32 | (uint32_t)key->tid, key->data_source) %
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

/* A slab's periods follow its accesses. */
static struct error *start_run(struct gathering *part, uint64_t offset)
{
	if (!part->slabs.count || part->slab_used == SLAB_ACCESSES) {
		TRY_ALLOC(vector_reserve(&part->slabs, part->slabs.count + 1));

		struct access *slab =
			malloc(SLAB_SIZE + (part->keeps_periods ? SLAB_ACCESSES * sizeof(float) : 0));

		TRY_ALLOC(slab);
		part->slabs.items[part->slabs.count++] = slab;
		part->slab_used = 0;
	}
	part->block_position = part->waiting_block;

	struct access *slab = *vector_last(&part->slabs);
	float *periods = part->keeps_periods ? (float *)(slab + SLAB_ACCESSES) + part->slab_used : NULL;

	TRY_ALLOC(vector_push(&part->runs, (struct access_run){ slab + part->slab_used, periods, 0,
								part->waiting_block + offset }));
	return NULL;
}

static struct error *add_access(struct gathering *part, unsigned number, unsigned index)
{
	const struct sample *sample = &part->waiting[index].sample;
	uint64_t moment = part->waiting[index].from.moment;
	struct access_reading reading;

	TRY(access_reader_read(&part->reader, &part->waiting[index], &reading));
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
	run->worker = number;
	if (run->periods)
		run->periods[run->count] = (float)max_u64(sample->period, 1);
	run->items[run->count++] = (struct access){
		moment,
		reading.address,
		reading.studied->last_accessor - 1,
		.physical_page = is_decoded ? 0 : sample->phys_addr >> PHYSICAL_PAGE_BITS,
		.latency = part->reader.source == SOURCE_HARDWARE ? min_u64(sample->weight, MAX_LATENCY) : 0,
	};
	return NULL;
}

static struct error *add_waiting(void *context, unsigned number)
{
	struct gathering *part = ((struct collection *)context)->parts.items[number];
	unsigned count = part->waiting_count;

	part->waiting_count = 0;
	for (unsigned i = 0; i < count; i++)
		access_reader_place(&part->reader, &part->waiting[i]);
	for (unsigned i = 0; i < count; i++)
		TRY(add_access(part, number, i));
	return NULL;
}

static struct error *take_sample(void *context, unsigned number, const struct block_walk *walk,
				 const struct sample *sample)
{
	struct gathering *part = ((struct collection *)context)->parts.items[number];
	const struct metadata *metadata = part->reader.worker->metadata;

	if (sample->event != part->event)
		part->takes_event = access_source_of(sample->event, metadata->arch) == part->reader.source;
	part->event = sample->event;
	if (!part->takes_event)
		return NULL;
	part->waiting_block = walk->block->position;
	part->waiting_offsets[part->waiting_count] = block_walk_offset(walk);
	access_reader_expect(&part->reader, sample, block_walk_moment(walk, metadata),
			     &part->waiting[part->waiting_count++]);
	return part->waiting_count == BATCH ? add_waiting(context, number) : NULL;
}

/* Gives the part's accessors and runs to the whole. */
static struct error *merge_part(struct accesses *accesses, struct gathering *part,
				u32_vector *accessor_numbers)
{
	vector_for_each(studied, &part->reader.frames)
		count_pending(part, studied);
	vector_for_each(own, &part->accessors.values) {
		own->key.frame = part->reader.worker->frames.items[own->key.frame]->id;

		struct accessor *accessor = map_put(&accesses->accessors, &own->key);

		TRY_ALLOC(accessor &&
			  vector_push(accessor_numbers, accessor - accesses->accessors.values.items));
		accessor->key = own->key;
		accessor->samples += own->samples;
	}
	vector_for_each(run, &part->runs)
		TRY_ALLOC(vector_push(&accesses->runs, *run));
	return NULL;
}

/* The workers' shares are joined first, so that their number changes nothing. */
static struct error *merge_stacks(struct collection *collection)
{
	struct gathering *first = collection->parts.items[0];

	for (size_t i = 1; i < collection->parts.count; i++) {
		vector_for_each(use, &collection->parts.items[i]->stacks.values) {
			struct access_reading reading = { { use->space, .tid = use->tid },
							  .stack_pointer = use->lowest };

			TRY(note_stack(first, &reading, use->time));
			reading.stack_pointer = use->highest;
			TRY(note_stack(first, &reading, use->time));
		}
	}
	vector_for_each(use, &first->stacks.values)
		TRY(data_areas_note_stack(&collection->accesses->areas, use));
	return NULL;
}

/* A precise event of another kind has a data source too, which says "not available" throughout. */
static bool tells_something(uint64_t source)
{
	return source && !(source >> PERF_MEM_OP_SHIFT & PERF_MEM_OP_NA &&
			   source >> PERF_MEM_LVL_SHIFT & PERF_MEM_LVL_NA);
}

static int32_t only_cpu_of(const struct collection *collection, int32_t tid)
{
	const int32_t *found = NULL;

	vector_for_each(part, &collection->parts) {
		const int32_t *own = map_get(&(*part)->cpus, &tid);

		if (own && found && *own != *found)
			return -1;
		found = own ? own : found;
	}
	return found ? *found : -1;
}

static struct error *settle_accessor(struct collection *collection, struct accessor *accessor)
{
	struct accesses *accesses = collection->accesses;
	const struct engine *engine = accesses->engine;
	const struct accessor_key *key = &accessor->key;
	struct frame *frame = engine_dictionary(engine)->frames.items[key->frame];
	const int64_t task[] = { key->space ? key->space->id : 0, key->pid, key->tid, key->idle_cpu };

	accessor->task = interner_add(&collection->tasks, task, sizeof(task));
	TRY_ALLOC(accessor->task != NO_ID &&
		  (accessor->task < accesses->task_cpus.count ||
		   vector_push(&accesses->task_cpus, only_cpu_of(collection, key->tid))));
	accessor->is_admitted = filter_admits_task(engine_filter(engine), key->pid, key->tid,
						   timeline_comm(engine_timeline(engine), key->comm)) &&
				filter_admits_frame(engine_filter(engine), frame, frame_symbol(frame));
	if (!accessor->is_admitted)
		return NULL;
	frame->samples += accessor->samples;
	accesses->samples += accessor->samples;
	accesses->dropped[key->doubt] += key->doubt ? accessor->samples : 0;
	accesses->has_levels |= !key->doubt && tells_something(key->data_source);
	return NULL;
}

static int compare_runs(const void *left, const void *right)
{
	return COMPARE(((const struct access_run *)left)->position,
		       ((const struct access_run *)right)->position);
}

static struct error *judge(const struct accesses *accesses)
{
	struct engine *engine = accesses->engine;
	const struct metadata *metadata = engine_metadata(engine);
	uint64_t no_code = accesses->dropped[DOUBT_NO_CODE];
	bool has_registers = metadata_samples(metadata, PERF_SAMPLE_REGS_INTR) ||
			     metadata_samples(metadata, PERF_SAMPLE_REGS_USER);

	if (!accesses->count && accesses->dropped[DOUBT_NO_ADDRESS] + accesses->dropped[DOUBT_NO_REGISTERS])
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "no sample in %s has a data address, or the registers to work one out",
				  metadata->path),
			"%s",
			has_registers
				? "the samples are of the kernel or of 32-bit code, which are not decoded; "
				  "`sonde mem --source faults -- COMMAND` shows the first touch of each page"
				: "record with `" RECORD_COMMAND "`");
	if (accesses->has_data_mappings && accesses->unplaced &&
	    accesses->unplaced * 100 >= accesses->count * NOTABLE_PERCENT)
		notes_add(engine_notes(engine),
			  "%" PRIu64
			  " addresses (%.1f%%) lie in no recorded mapping, and show as " UNKNOWN_NAME
			  "; the kernel does not report memory that moves, as realloc's large blocks do. "
			  "%s",
			  accesses->unplaced, 100.0 * (double)accesses->unplaced / (double)accesses->count,
			  timeline_was_followed(engine_timeline(engine))
				  ? "sonde looked for it, but finds only what stays in place for some 20 ms; "
				    "reserve the final size at once"
				  : "`sonde record -d` looks for it, and finds what stays for some 20 ms");
	if (!accesses->has_data_mappings && accesses->unplaced)
		notes_add(engine_notes(engine),
			  "%s lacks the mappings of data, so only global variables have names, and memory "
			  "that processes share is not recognised; record with -d",
			  metadata->path);
	if (no_code && no_code * 100 >= accesses->samples * NOTABLE_PERCENT)
		notes_add(engine_notes(engine),
			  "%" PRIu64 " samples (%.1f%%) have no address because their instructions are not "
			  "known; native code needs its binary, and JIT code a jitdump",
			  no_code, 100.0 * (double)no_code / (double)accesses->samples);
	return NULL;
}

static struct error *gather(struct collection *collection)
{
	struct accesses *accesses = collection->accesses;
	struct engine *engine = accesses->engine;

	TRY_ALLOC(vector_resize(&collection->parts, engine_jobs(engine)) &&
		  vector_resize(&collection->accessor_numbers, engine_jobs(engine)));
	for (unsigned i = 0; i < engine_jobs(engine); i++) {
		collection->parts.items[i] = calloc(1, sizeof(struct gathering));
		TRY_ALLOC(collection->parts.items[i]);
		collection->parts.items[i]->reader.worker = engine_worker(engine, i);
		collection->parts.items[i]->reader.source = accesses->source;
		collection->parts.items[i]->last_cpu = INT32_MIN;
		collection->parts.items[i]->keeps_periods = accesses->has_periods;
	}
	TRY(engine_visit(engine, &(struct visitor){ collection, take_sample, add_waiting }, 1));
	for (unsigned i = 0; i < engine_jobs(engine); i++)
		TRY(merge_part(accesses, collection->parts.items[i], &collection->accessor_numbers.items[i]));
	TRY(merge_stacks(collection));
	vector_sort(&accesses->runs, compare_runs);
	vector_for_each(accessor, &accesses->accessors.values)
		TRY(settle_accessor(collection, accessor));
	TRY(accesses_place(accesses, collection->accessor_numbers.items));
	return judge(accesses);
}

/* The slabs go to `accesses`, unless that fails. */
static bool end_part(struct accesses *accesses, struct gathering *part, bool keeps)
{
	vector_for_each(slab, &part->slabs) {
		keeps = keeps && vector_push(&accesses->slabs, *slab);
		if (!keeps)
			free(*slab);
	}
	access_reader_free(&part->reader);
	map_free(&part->accessors);
	map_free(&part->stacks);
	map_free(&part->cpus);
	vector_free(&part->runs);
	vector_free(&part->slabs);
	free(part);
	return keeps;
}

struct error *accesses_collect(struct engine *engine, enum access_source wanted, struct accesses *accesses)
{
	struct collection collection = { accesses };

	accesses->engine = accesses->areas.engine = engine;
	TRY(choose_source(engine_metadata(engine), wanted, &accesses->source));
	vector_for_each(event, &engine_metadata(engine)->events) {
		accesses->has_data_mappings |= (*event)->attr.mmap_data;
		accesses->has_periods |=
			!event_counts_cpu_time(*event) &&
			access_source_of(*event, engine_metadata(engine)->arch) == accesses->source;
	}
	accesses->tick = accesses->source == SOURCE_DECODED ? longest_tick(engine_metadata(engine)) : 0;

	struct error *error = gather(&collection);
	bool kept = !error;

	vector_for_each(part, &collection.parts)
		kept = *part && end_part(accesses, *part, kept);
	vector_for_each(numbers, &collection.accessor_numbers)
		vector_free(numbers);
	vector_free(&collection.accessor_numbers);
	vector_free(&collection.parts);
	interner_free(&collection.tasks);
	return error || kept ? error : error_no_memory();
}

void accesses_free(struct accesses *accesses)
{
	vector_for_each(slab, &accesses->slabs)
		free(*slab);
	vector_free(&accesses->slabs);
	vector_free(&accesses->runs);
	map_free(&accesses->accessors);
	vector_free(&accesses->task_cpus);
	data_areas_free(&accesses->areas);
}

int32_t access_node(const struct accesses *accesses, const struct access *access)
{
	if (!access->physical_page)
		return -1;
	return physical_node(metadata_feature(engine_metadata(accesses->engine), FEATURE_MEM_TOPOLOGY),
			     access_physical(access));
}

bool accessor_is_remote(const struct accessor *accessor)
{
	uint64_t source = accessor->key.data_source;

	return source >> PERF_MEM_REMOTE_SHIFT & 1 ||
	       source >> PERF_MEM_LVL_SHIFT & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2 |
					       PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2);
}

struct error *accesses_add_lines(const struct accesses *accesses, const u32_vector *frames)
{
	struct engine *engine = accesses->engine;
	struct symbolize_options options = { DETAIL_LINES, !accesses->hides_inlines,
					     engine_naming(engine)->keep_mangled };
	CLEANUP(vector_cleanup) VECTOR(struct frame *) chosen = { 0 };
	CLEANUP(free_pointer)
	bool *is_chosen = calloc(engine_dictionary(engine)->frames.count + 1, sizeof(bool));

	TRY_ALLOC(is_chosen);
	vector_for_each(id, frames) {
		TRY_ALLOC(is_chosen[*id] ||
			  vector_push(&chosen, engine_dictionary(engine)->frames.items[*id]));
		is_chosen[*id] = true;
	}
	return symbolize(chosen.items, chosen.count, engine_binaries(engine), &options, engine_jobs(engine));
}

static bool is_from_library(const struct frame_site *site)
{
	static const char *const directories[] = { "/usr/include/", "/include/c++/", "/lib/gcc/",
						   "/lib/clang/", "/rustc/" };

	for (size_t i = 0; site->file && i < ARRAY_SIZE(directories); i++)
		if (strstr(site->file, directories[i]))
			return true;
	return text_starts_with(site->symbol, "sync/atomic.") || text_starts_with(site->symbol, "java.") ||
	       text_starts_with(site->symbol, "jdk.");
}

const struct frame_site *frame_own_site(const struct frame *frame)
{
	for (uint32_t i = 0; i < frame->inlined_count; i++)
		if (!is_from_library(&frame->inlined[i]))
			return &frame->inlined[i];
	return &frame->site;
}
