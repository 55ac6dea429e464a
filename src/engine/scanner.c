#include "engine/scanner.h"

#include "base/file.h"

enum {
	BATCH_SIZE = 4 << 20,
	SPILLED_FOR_FREE = 256 << 20,
	MAX_SPILL_RATIO = 1024
};

/* How long a live stream is held up for a deferred callchain, as when a task sleeps in the kernel. */
#define MAX_DEFERRAL 10000000000ULL

static struct error *spill(struct scanner *scanner, struct block *block)
{
	if (scanner->spilled > SPILLED_FOR_FREE + MAX_SPILL_RATIO * scanner->input_size)
		return error_with_cure(
			error_at(block->file, block->origin,
				 "the compressed data expands over %d times, and could fill the disk",
				 MAX_SPILL_RATIO),
			"the file is damaged, unless its samples are nearly all alike; then record without "
			"-z");
	if (scanner->spill_fd < 0)
		TRY(file_open_temporary(&scanner->spill_fd));

	struct error *error = file_write(scanner->spill_fd, "a temporary file", block->bytes, block->size);

	if (error)
		return error_with_cure(error, "set TMPDIR to a directory with room for the recording");
	free(block->bytes);
	block->bytes = NULL;
	block->fd = scanner->spill_fd;
	block->offset = scanner->spilled;
	scanner->spilled += block->size;
	return NULL;
}

static struct error *close_block(struct scanner *scanner)
{
	struct block *block = scanner->open;

	scanner->open = NULL;
	if (!block || !block->bytes)
		return NULL;
	scanner->new_bytes += block->size;
	if (scanner->bytes_in_memory + block->size > MEMORY_FOR_BLOCKS)
		return spill(scanner, block);
	scanner->bytes_in_memory += block->size;

	uint8_t *fitted = realloc(block->bytes, block->size);

	block->bytes = fitted ? fitted : block->bytes;
	return NULL;
}

static struct error *open_block(struct scanner *scanner, const struct record_origin *origin)
{
	TRY(close_block(scanner));
	TRY_ALLOC(vector_reserve(&scanner->blocks, scanner->blocks.count + 1));

	struct block *block = malloc(sizeof(*block));

	TRY_ALLOC(block);
	*block = (struct block){
		.bytes = origin->rereadable ? NULL : malloc(BLOCK_SIZE),
		.fd = reader_part_fd(scanner->reader, origin->part),
		.offset = origin->offset,
		.file = reader_part_name(scanner->reader, origin->part),
		.origin = origin->offset,
		.was_compressed = origin->was_compressed,
		.position = scanner->position,
		.start_time = scanner->time,
		.first_time = UINT64_MAX,
	};
	scanner->blocks.items[scanner->blocks.count++] = scanner->open = block;
	scanner->part = origin->part;
	progress_set(scanner->progress, origin->offset);
	if (scanner->prefetch_kernel && scanner->met_kernel && scanner->position >= BATCH_SIZE) {
		scanner->prefetch_kernel(scanner->owner);
		scanner->prefetch_kernel = NULL;
	}
	TRY_ALLOC(origin->rereadable || block->bytes);
	return NULL;
}

static inline bool continues_block(const struct scanner *scanner, const struct record *record,
				   const struct record_origin *origin)
{
	const struct block *block = scanner->open;

	if (!block || block->size + record->size > BLOCK_SIZE || origin->part != scanner->part)
		return false;
	/* A block of inflated records takes the round marks between them too. */
	return block->was_compressed ||
	       (!origin->was_compressed && origin->offset == block->origin + block->size);
}

static struct error *add_counter_steps(struct scanner *scanner, const struct sample *sample)
{
	const struct metadata *metadata = reader_metadata(scanner->reader);

	for (size_t i = 0; i < sample->counters.count; i++) {
		struct sample_counter counter = sample_counter(&sample->counters, i);
		const struct event *event = metadata_event_of_id(metadata, counter.id);
		/* An inherited event counts for each thread on its own. */
		const uint64_t key[2] = { counter.id, sample->event->attr.inherit ? sample->tid : 0 };
		uint64_t *last = map_put(&scanner->counter_values, &key);

		TRY_ALLOC(last);

		uint64_t step = counter.value - (counter.value >= *last ? *last : 0);

		*last = counter.value;
		if (event && step)
			TRY_ALLOC(vector_push(
				&scanner->open->steps,
				(struct counter_step){ scanner->open->size, event->index, step }));
	}
	return NULL;
}

/* These two depend on other records, so they cannot wait for the workers. */
static inline bool needs_decoding(const struct event *event)
{
	return event_samples_counters(event) || event->defers_callchains;
}

__attribute__((always_inline)) static inline struct error *
take_sample(struct scanner *scanner, const struct record *record, const struct event *event)
{
	struct scan_counts *counts = &scanner->counts;
	struct sample sample;

	if (UNLIKELY(!event)) {
		if (!counts->without_event++)
			counts->first_without_event = block_origin(scanner->open, scanner->open->size);
		return NULL;
	}
	scanner->open->samples++;
	scanner->met_kernel |= record_mode(record) == PERF_RECORD_MISC_KERNEL;
	if (scanner->time < counts->first_sample_time || !counts->first_sample_time)
		counts->first_sample_time = scanner->time;
	counts->last_sample_time = max_u64(counts->last_sample_time, scanner->time);
	if (!needs_decoding(event) || !sample_decode(record, event, &sample))
		return NULL;
	if (event_samples_counters(event))
		TRY(add_counter_steps(scanner, &sample));
	return deferred_add_sample(&scanner->deferred, &sample);
}

static struct error *count_loss(struct scanner *scanner, const struct record *record,
				const struct event *event)
{
	struct lost_record lost;

	if (!event || !record_read_lost(record, &lost))
		return NULL;

	const struct event *named =
		lost.id ? metadata_event_of_id(reader_metadata(scanner->reader), lost.id) : NULL;
	uint32_t index = named ? named->index : event->index;

	if (index >= scanner->counts.events.count)
		TRY_ALLOC(vector_resize(&scanner->counts.events, index + 1));

	struct event_counts *counts = &scanner->counts.events.items[index];

	if (record->type == PERF_RECORD_LOST)
		counts->lost_records += lost.count;
	else
		counts->lost_samples += lost.count;
	return NULL;
}

/* A sample of wall-time has the time at which it ends. */
static void note_first_state(struct scanner *scanner, const struct record *record)
{
	uint64_t *first = &scanner->counts.first_sample_time;
	struct thread_states_chunk head;
	struct cursor stretches;

	if (thread_states_chunk_read(record, &head, &stretches))
		*first = min_u64(*first ?: UINT64_MAX, head.start);
}

static struct error *take_other(struct scanner *scanner, const struct record *record,
				const struct event *event)
{
	const struct metadata *metadata = reader_metadata(scanner->reader);

	scanner->counts.unknown += !record_type_name(record->type);
	switch (record->type) {
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return count_loss(scanner, record, event);
	case RECORD_CALLCHAIN_DEFERRED:
		return deferred_add_chain(&scanner->deferred, record, event);
	case RECORD_FINISHED_ROUND:
		scanner->latest_in_round_before = scanner->latest_in_last_round;
		scanner->latest_in_last_round = scanner->latest_time;
		return NULL;
	default:
		note_first_state(scanner, record);
		return timeline_queue(scanner->timeline, record,
				      metadata_is_timed(metadata) ? scanner->time : scanner->position);
	}
}

__attribute__((always_inline)) static inline struct error *add_record(struct scanner *scanner,
								      const struct record *record,
								      const struct event *event,
								      const struct record_origin *origin)
{
	if (record->type < COUNTED_RECORD_TYPES)
		scanner->counts.by_type[record->type]++;
	scanner->input_size += origin->was_compressed ? 0 : record->size;
	/* These are only wrappers, and what is inside follows. */
	if (UNLIKELY(record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2))
		return NULL;
	if (UNLIKELY(!continues_block(scanner, record, origin)))
		TRY(open_block(scanner, origin));

	struct block *block = scanner->open;

	if (record_time(record, event, &scanner->time))
		scanner->counts.late +=
			scanner->time && scanner->time < scanner->horizon && !(event && event_is_heap(event));
	scanner->latest_time = max_u64(scanner->latest_time, scanner->time);
	block->first_time = min_u64(block->first_time, scanner->time);
	block->last_time = max_u64(block->last_time, scanner->time);
	TRY(record->type == PERF_RECORD_SAMPLE ? take_sample(scanner, record, event)
					       : take_other(scanner, record, event));
	if (block->bytes)
		memcpy(block->bytes + block->size, record->bytes, record->size);
	block->size += record->size;
	scanner->position += record->size;
	return NULL;
}

/* Adds the waits that were put together. Their bytes are in no file, like those of inflated records. */
static struct error *add_whole_waits(struct scanner *scanner, const struct record_origin *near)
{
	struct waits *waits = &scanner->waits;
	struct buffer *whole = &waits->whole;
	const struct record_origin origin = { .part = near->part,
					      .offset = near->offset,
					      .was_compressed = true };

	TRY_ALLOC(!whole->failed);
	if (!whole->size)
		return NULL;
	for (size_t done = 0; done < whole->size;) {
		struct record record = record_at((const uint8_t *)whole->bytes + done, waits->event->swapped);

		TRY(add_record(scanner, &record, waits->event, &origin));
		done += record.size;
	}
	whole->size = 0;
	return near->rereadable ? close_block(scanner) : NULL;
}

static struct error *take_wait(struct scanner *scanner, const struct record *record,
			       const struct event *event, const struct record_origin *origin)
{
	uint64_t *first = &scanner->counts.first_sample_time;
	struct sample sample;
	bool is_piece = false;

	if (sample_decode(record, event, &sample)) {
		uint64_t start = sample_start(event, sample.time, sample.period);

		*first = *first ? min_u64(*first, start) : start;
		TRY(waits_take(&scanner->waits, record, &sample, &is_piece));
		TRY(add_whole_waits(scanner, origin));
	}
	return is_piece ? NULL : add_record(scanner, record, event, origin);
}

__attribute__((always_inline)) static inline struct error *take(struct scanner *scanner,
								const struct metadata *metadata,
								const struct record *record,
								const struct record_origin *origin)
{
	const struct event *event = metadata_event_of(metadata, record);

	if (event && waits_come_in_pieces(event) && record->type == PERF_RECORD_SAMPLE)
		return take_wait(scanner, record, event, origin);
	return add_record(scanner, record, event, origin);
}

/*
 * What take() does for a run of samples that need only be counted, go into the open block and are in time.
 * Its sums stay in registers. Returns the size of the run.
 */
static size_t take_plain_samples(struct scanner *scanner, const struct metadata *metadata,
				 const uint8_t *bytes, size_t size)
{
	struct scan_counts *counts = &scanner->counts;
	struct block *block = scanner->open;
	uint64_t first = UINT64_MAX, last = 0, time, last_taken = 0, earliest = max_u64(scanner->horizon, 1);
	const struct event *plain = NULL;
	uint32_t done = 0, samples = 0;
	bool met_kernel = false;

	size = min_u64(size, BLOCK_SIZE - block->size);
	for (struct record record; size - done >= RECORD_HEADER_SIZE; done += record.size, samples++) {
		record = record_at(bytes + done, metadata->swapped);
		if (record.type != PERF_RECORD_SAMPLE || record.size > size - done)
			break;

		const struct event *event = metadata_event_of(metadata, &record);

		if (!record_time(&record, event, &time) || time < earliest ||
		    (event != plain && (needs_decoding(event) || waits_come_in_pieces(event))))
			break;
		plain = event;
		first = min_u64(first, time);
		last = max_u64(last, last_taken = time);
		met_kernel |= record_mode(&record) == PERF_RECORD_MISC_KERNEL;
	}
	if (!samples)
		return 0;
	if (block->bytes)
		memcpy(block->bytes + block->size, bytes, done);
	block->size += done;
	block->samples += samples;
	block->first_time = min_u64(block->first_time, first);
	block->last_time = max_u64(block->last_time, last);
	counts->by_type[PERF_RECORD_SAMPLE] += samples;
	counts->first_sample_time = min_u64(counts->first_sample_time ?: UINT64_MAX, first);
	counts->last_sample_time = max_u64(counts->last_sample_time, last);
	scanner->time = last_taken;
	scanner->latest_time = max_u64(scanner->latest_time, last);
	scanner->met_kernel |= met_kernel;
	scanner->input_size += done;
	scanner->position += done;
	return done;
}

/* Takes the samples that directly follow one at `origin`, as far as the reader has them in memory. */
static struct error *take_more_samples(struct scanner *scanner, const struct metadata *metadata,
				       struct record record, struct record_origin origin)
{
	size_t size, done = 0;
	const uint8_t *bytes = reader_bytes_at_hand(scanner->reader, &size);

	for (uint64_t start = origin.offset + record.size;; done += record.size) {
		const struct block *block = scanner->open;

		if (block && !block->was_compressed && block->origin + block->size == start + done &&
		    scanner->part == origin.part)
			done += take_plain_samples(scanner, metadata, bytes + done, size - done);
		if (size - done < RECORD_HEADER_SIZE)
			break;
		origin.offset = start + done;
		record = record_at(bytes + done, metadata->swapped);
		if (record.type != PERF_RECORD_SAMPLE || record.size < RECORD_HEADER_SIZE ||
		    record.size > size - done)
			break;
		TRY(take(scanner, metadata, &record, &origin));
	}
	reader_pass(scanner->reader, done);
	return NULL;
}

/* The samples of what was live come long after their time. */
static bool has_heap_events(const struct scanner *scanner)
{
	vector_for_each(event, &reader_metadata(scanner->reader)->events)
		if (event_is_heap(*event))
			return true;
	return false;
}

static bool batch_is_due(const struct scanner *scanner)
{
	/* Until there is a sample there is nothing to do, and the events may not all be described yet. */
	if (scanner->reads_all || calls_are_timed(timeline_calls(scanner->timeline)) ||
	    reader_has_parts(scanner->reader) || (!scanner->eager && has_heap_events(scanner)) ||
	    !(scanner->eager || scanner->counts.by_type[PERF_RECORD_SAMPLE]))
		return false;
	return scanner->new_bytes >= BATCH_SIZE || reader_would_wait(scanner->reader);
}

static uint64_t first_waiting_for_jit(struct scanner *scanner)
{
	uint64_t safe = scanner->latest_in_round_before, first = timeline_first_unsettled(scanner->timeline);

	if (!scanner->jit_timeout || !reader_is_live(scanner->reader))
		return first;
	return max_u64(first, safe - min_u64(safe, scanner->jit_timeout));
}

/* It stays before `limit`. */
static void move_horizon(struct scanner *scanner, uint64_t limit)
{
	uint64_t safe = scanner->latest_in_round_before;
	uint64_t timeout = reader_is_live(scanner->reader) ? min_u64(safe, MAX_DEFERRAL) : safe;
	uint64_t waiting = min_u64(deferred_first_waiting(&scanner->deferred, safe - timeout), limit);

	if (scanner->waits.first_held_end)
		waiting = min_u64(waiting, scanner->waits.first_held_end);
	safe = min_u64(safe, waiting ? waiting - 1 : 0);
	scanner->horizon = scanner->ended ? UINT64_MAX : max_u64(scanner->horizon, safe);
}

static struct error *start_batch(struct scanner *scanner)
{
	uint64_t oldest = scanner->horizon;

	scanner->bytes_in_memory = scanner->new_bytes = 0;
	vector_for_each(block, &scanner->blocks) {
		scanner->bytes_in_memory += (*block)->bytes ? (*block)->size : 0;
		oldest = min_u64(oldest, (*block)->first_time);
	}
	return deferred_prune(&scanner->deferred, oldest);
}

struct error *scanner_scan(struct scanner *scanner)
{
	const struct metadata *metadata = reader_metadata(scanner->reader);
	struct record_origin origin = { 0 };
	struct record record;

	TRY(start_batch(scanner));
	do {
		TRY(reader_next(scanner->reader, &record, &origin));
		if (!record.bytes) {
			scanner->ended = true;
			waits_release(&scanner->waits, UINT64_MAX);
			TRY(add_whole_waits(scanner, &origin));
			break;
		}
		TRY(take(scanner, metadata, &record, &origin));
		if (record.type == PERF_RECORD_SAMPLE && !origin.was_compressed)
			TRY(take_more_samples(scanner, metadata, record, origin));
		if (record.type == RECORD_FINISHED_ROUND) {
			waits_release(&scanner->waits, scanner->latest_in_round_before);
			TRY(add_whole_waits(scanner, &origin));
		}
	} while (record.type != RECORD_FINISHED_ROUND || !batch_is_due(scanner));
	move_horizon(scanner, first_waiting_for_jit(scanner));
	return close_block(scanner);
}

void scanner_settle(struct scanner *scanner)
{
	scanner->latest_in_round_before = scanner->latest_in_last_round = scanner->latest_time;
	move_horizon(scanner, UINT64_MAX);
}

void scanner_announce(const struct scanner *scanner)
{
	const struct metadata *metadata = reader_metadata(scanner->reader);

	progress_begin(scanner->progress, "reading",
		       reader_has_parts(scanner->reader) ? 0 : metadata->data.offset + metadata->data.size);
}

void scanner_free(struct scanner *scanner)
{
	vector_for_each(block, &scanner->blocks)
		block_destroy(*block);
	vector_free(&scanner->blocks);
	vector_free(&scanner->counts.events);
	map_free(&scanner->counter_values);
	deferred_free(&scanner->deferred);
	waits_free(&scanner->waits);
	file_close(&scanner->spill_fd);
}

uint64_t scan_counts_lost(const struct scan_counts *counts, const struct event *event)
{
	if (event->index >= counts->events.count)
		return 0;

	const struct event_counts *of_event = &counts->events.items[event->index];

	/* A recorder that can read the kernel's total writes it as LOST_SAMPLES, which repeats the LOST
	 * records. */
	if (event->attr.read_format & FORMAT_LOST)
		return max_u64(of_event->lost_records, of_event->lost_samples);
	return of_event->lost_records + of_event->lost_samples;
}
