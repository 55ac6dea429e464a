#include "engine/waits.h"

/* The fields that come before a sample's time, and before its period. Each takes one word. */
#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_PERIOD                                                                                 \
	(BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU)

/* The next piece is due after OFF_CPU_PIECE. The rest allows for records that the recorder stamps itself. */
#define PIECE_TIMEOUT (2 * OFF_CPU_PIECE)

enum {
	MAX_WAIT_QUANTA = 1000000
};

static size_t offset_after(const struct event *event, uint64_t fields)
{
	return RECORD_HEADER_SIZE + sizeof(uint64_t) * __builtin_popcountll(event->attr.sample_type & fields);
}

static uint64_t load_field(const uint8_t *record, const struct event *event, uint64_t before)
{
	return load_u64(record + offset_after(event, before), event->swapped);
}

static void store_field(uint8_t *record, const struct event *event, uint64_t before, uint64_t value)
{
	value = event->swapped ? __builtin_bswap64(value) : value;
	memcpy(record + offset_after(event, before), &value, sizeof(value));
}

void wait_store(uint8_t *record, const struct sample *sample)
{
	if (event_samples(sample->event, PERF_SAMPLE_TIME))
		store_field(record, sample->event, BEFORE_TIME, sample->time);
	if (event_samples(sample->event, PERF_SAMPLE_PERIOD))
		store_field(record, sample->event, BEFORE_PERIOD, sample->period);
}

static void finish(struct waits *waits, uint8_t **held)
{
	buffer_append(&waits->whole, *held, record_at(*held, waits->event->swapped).size);
	free(*held);
	*held = NULL;
}

struct error *waits_take(struct waits *waits, const struct record *record, const struct sample *sample,
			 bool *taken)
{
	bool is_long = sample->period >= OFF_CPU_PIECE;

	*taken = false;
	waits->event = waits->event ? waits->event : sample->event;
	if (sample->event != waits->event || (!is_long && !map_get(&waits->held, &sample->tid)))
		return NULL;

	uint8_t **held = map_put(&waits->held, &sample->tid);

	TRY_ALLOC(held);
	if (*held && load_field(*held, sample->event, BEFORE_TIME) == sample->time - sample->period) {
		struct sample joined = *sample;

		joined.period =
			saturating_add(sample->period, load_field(*held, sample->event, BEFORE_PERIOD));
		wait_store(*held, &joined);
		if (!is_long)
			finish(waits, held);
		*taken = true;
		return NULL;
	}
	if (*held)
		finish(waits, held);
	if (!is_long)
		return NULL;
	*held = malloc(record->size);
	TRY_ALLOC(*held);
	memcpy(*held, record->bytes, record->size);
	*taken = true;
	return NULL;
}

void waits_release(struct waits *waits, uint64_t time)
{
	waits->first_held_end = 0;
	vector_for_each(held, &waits->held.values) {
		if (!*held)
			continue;

		uint64_t end = load_field(*held, waits->event, BEFORE_TIME);

		if (saturating_add(end, PIECE_TIMEOUT) <= time)
			finish(waits, held);
		else if (!waits->first_held_end || end < waits->first_held_end)
			waits->first_held_end = end;
	}
}

void waits_free(struct waits *waits)
{
	vector_for_each(held, &waits->held.values)
		free(*held);
	map_free(&waits->held);
	buffer_free(&waits->whole);
}

bool wait_clip(struct sample *sample, const spans *times)
{
	uint64_t start = sample_start(sample->event, sample->time, sample->period), end = sample->time;

	sample->period = 0;
	vector_for_each(span, times) {
		uint64_t from = max_u64(start, span->first), to = min_u64(end, span->last);

		if (from < to) {
			sample->period += to - from;
			sample->time = to;
		}
	}
	return sample->period;
}

struct error *wait_check_quantum(uint64_t length, uint64_t quantum)
{
	if (!quantum || length / quantum <= MAX_WAIT_QUANTA)
		return NULL;
	return error_with_cure(
		error_new(ERROR_USAGE, "a wait spans more than %d time quanta", MAX_WAIT_QUANTA),
		"give a longer --time-quantum");
}
