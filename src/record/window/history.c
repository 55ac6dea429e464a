#include "record/window/history.h"

#include "base/clock.h"
#include "format/calls.h"
#include "format/wall.h"
#include "record/binaries/copier.h"

enum {
	/* A block is at most this large, and at most such a part of the window's memory and time. */
	MAX_BLOCK_SIZE = 1 << 20,
	BLOCKS_IN_WINDOW = 32,
	/*
	 * While a window is written, its memory cannot be given back. The limit is then higher by this part.
	 */
	WRITING_DIVISOR = 4,
	/* A segment's state may grow by this much, or by an eighth of the memory, even if that doubles it. */
	FREE_GROWTH = 1 << 20,
	GROWTH_DIVISOR = 8,
	/* A segment's youth is a second, and this many nanoseconds for each byte of the last one's state. */
	YOUTH_FOR_A_BYTE = 100,
	SEGMENTS_WITH_OPEN_FILES = 3
};

/* A request can name an end that is this long ago. */
#define SLACK SECOND
/* The stages also have tables that grow slowly without any record to show for it. */
#define MAX_SEGMENT_AGE (600 * SECOND)

bool history_is_momentary(const struct metadata *metadata, const struct record *record, uint64_t *time)
{
	struct thread_states_chunk states;
	struct cursor items;

	*time = 0;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		record_time(record, metadata->events.items[0], time);
		return true;
	case RECORD_FINISHED_ROUND:
		return true;
	default:
		if (calls_chunk_read(record, &items)) {
			for (struct call call; calls_chunk_next(&items, &call);)
				*time = max_u64(*time, call.end);
			return true;
		}
		if (!thread_states_chunk_read(record, &states, &items))
			return false;
		*time = states.end;
		return true;
	}
}

static struct history_segment *current(const struct history *history)
{
	return *vector_last(&history->segments);
}

static void destroy_segment(struct history *history, struct history_segment *segment)
{
	history->size -= segment->opening.size + segment->prologue.size + segment->earlier.size;
	vector_for_each(block, &segment->blocks)
		free(block->bytes);
	vector_free(&segment->blocks);
	buffer_free(&segment->opening);
	buffer_free(&segment->prologue);
	buffer_free(&segment->earlier);
	copier_discard(segment->copier);
	free(segment);
}

static void drop_first_block(struct history *history, struct history_segment *segment)
{
	struct history_block block = *segment->blocks.items;
	size_t before = segment->earlier.size;
	uint64_t time;

	for (struct record record = { 0 }; records_next(block.bytes, block.size, &record);)
		if (!history_is_momentary(history->metadata, &record, &time))
			buffer_append(&segment->earlier, record.bytes, record.size);
	history->size -= block.size - (segment->earlier.size - before);
	history->complete_since = max_u64(history->complete_since, block.last_time);
	free(block.bytes);
	vector_drop_first(&segment->blocks, 1);
}

/* The state of the current segment cannot go. So that some samples stay, it counts for half at most. */
static bool is_too_large(const struct history *history)
{
	const struct history_segment *segment = current(history);
	uint64_t limit = history->plan->memory, state = segment->prologue.size + segment->earlier.size;

	return history->size - state + min_u64(state, limit / 2) >
	       limit + (history->pinned ? limit / WRITING_DIVISOR : 0);
}

static struct error *drop_oldest(struct history *history)
{
	uint64_t end = history->awaited ?: clock_now(history->clock), time = history->plan->time;
	uint64_t horizon = time ? end - min_u64(end, time + SLACK) : 0;

	for (size_t index = history->pinned; index < history->segments.count;) {
		struct history_segment *segment = history->segments.items[index];

		while (segment->blocks.count &&
		       (segment->blocks.items->last_time < horizon || is_too_large(history)))
			drop_first_block(history, segment);
		TRY_ALLOC(!segment->earlier.failed);
		if (segment->blocks.count || segment == current(history))
			break;
		if (index) {
			index++;
			continue;
		}
		destroy_segment(history, segment);
		vector_drop_first(&history->segments, 1);
	}
	return NULL;
}

static struct error *add_block(struct history *history)
{
	struct history_segment *segment = current(history);
	struct history_block block = { NULL, history->open.size, history->open_last_time };

	TRY_ALLOC(!history->open.failed && vector_reserve(&segment->blocks, segment->blocks.count + 1) &&
		  (block.bytes = malloc(block.size)));
	memcpy(block.bytes, history->open.bytes, block.size);
	segment->blocks.items[segment->blocks.count++] = block;
	history->size += block.size;
	history->open.size = 0;
	return drop_oldest(history);
}

static struct error *close_block(struct history *history)
{
	pthread_mutex_lock(&history->lock);

	struct error *error = history->open.size ? add_block(history) : NULL;

	pthread_mutex_unlock(&history->lock);
	history->open_since = clock_now(history->clock);
	return error;
}

/* No thread adds records meanwhile, and the one that reads has a list of its own. */
struct error *history_start_segment(struct history *history, const struct buffer *opening, uint64_t start)
{
	struct history_segment *segment;

	TRY_ALLOC(vector_reserve(&history->segments, history->segments.count + 1) &&
		  (segment = calloc(1, sizeof(*segment))));
	history->segments.items[history->segments.count++] = segment;
	history->is_in_prologue = history->segments.count > 1;
	history->youth = SECOND + YOUTH_FOR_A_BYTE * history->first_state_size;
	history->state_size = history->first_state_size = 0;
	history->has_outgrown = false;
	segment->start = start;
	buffer_append(&segment->opening, opening->bytes, opening->size);
	history->size += segment->opening.size;
	TRY_ALLOC(!segment->opening.failed);
	return NULL;
}

struct error *history_add(struct history *history, const void *records, size_t size)
{
	size_t block_size = min_u64(history->plan->memory / BLOCKS_IN_WINDOW, MAX_BLOCK_SIZE);

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		uint64_t time;
		bool is_state = !history_is_momentary(history->metadata, &record, &time);

		history->state_size += is_state ? record.size : 0;
		history->open_last_time = max_u64(history->open_last_time, time);
		if (is_state && history->is_in_prologue) {
			buffer_append(&current(history)->prologue, record.bytes, record.size);
			history->size += record.size;
			TRY_ALLOC(!current(history)->prologue.failed);
		} else {
			buffer_append(&history->open, record.bytes, record.size);
		}
		TRY(history->open.size >= block_size ? close_block(history) : NULL);
	}
	return NULL;
}

static bool has_outgrown(struct history *history, uint64_t age)
{
	uint64_t free_growth = min_u64(history->plan->memory / GROWTH_DIVISOR, FREE_GROWTH);

	if (age < history->youth)
		history->first_state_size = history->state_size;
	return age >= MAX_SEGMENT_AGE || history->state_size - history->first_state_size >
						 max_u64(history->first_state_size, free_growth);
}

/* The round of a prologue has no pass over the ring buffers, so it gets no mark. */
struct error *history_end_round(struct history *history)
{
	static const struct perf_event_header mark = { RECORD_FINISHED_ROUND, 0, sizeof(mark) };
	uint64_t now = clock_now(history->clock), time = history->plan->time;

	if (!history->is_in_prologue)
		buffer_append(&history->open, &mark, sizeof(mark));
	history->is_in_prologue = false;
	history->has_outgrown = has_outgrown(history, now - current(history)->start);
	return time && now - history->open_since >= time / BLOCKS_IN_WINDOW ? close_block(history) : NULL;
}

struct error *history_end_segment(struct history *history)
{
	return close_block(history);
}

/* A pinned segment's copier is at work, and closes its files itself. */
void history_keep_copier(struct history *history, struct copier *copier)
{
	pthread_mutex_lock(&history->lock);
	current(history)->copier = copier;
	for (size_t i = history->pinned; i + SEGMENTS_WITH_OPEN_FILES < history->segments.count; i++)
		copier_close_files(history->segments.items[i]->copier);
	pthread_mutex_unlock(&history->lock);
}

void history_await(struct history *history, uint64_t until)
{
	pthread_mutex_lock(&history->lock);
	history->awaited = until;
	pthread_mutex_unlock(&history->lock);
}

struct error *history_pin(struct history *history, bool is_over, history_segments *segments,
			  uint64_t *complete_since)
{
	pthread_mutex_lock(&history->lock);

	size_t count = history->segments.count - !is_over;
	bool fits = vector_resize(segments, count);

	for (size_t i = 0; fits && i < count; i++)
		segments->items[i] = history->segments.items[i];
	history->pinned = fits ? count : 0;
	*complete_since = history->complete_since;
	pthread_mutex_unlock(&history->lock);
	TRY_ALLOC(fits);
	return NULL;
}

void history_unpin(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	history->pinned = 0;
	pthread_mutex_unlock(&history->lock);
}

void history_free(struct history *history)
{
	vector_for_each(segment, &history->segments)
		destroy_segment(history, *segment);
	vector_free(&history->segments);
	buffer_free(&history->open);
}
