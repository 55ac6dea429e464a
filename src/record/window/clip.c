/* Cuts samples, waits and thread states to the span of an excerpt, so that its times add up to that span. */
#include "engine/waits.h"
#include "engine/wall_pieces.h"
#include "format/calls.h"
#include "format/managed.h"
#include "record/window/excerpt.h"

enum {
	CALLER_WORDS = 3 /* the last of them counts those that follow */
};

static struct error *clip_states(struct excerpt *excerpt, struct thread_states_chunk head,
				 struct cursor stored)
{
	CLEANUP(vector_cleanup) VECTOR(struct stretch) kept = { 0 };
	uint64_t start = head.start;

	for (size_t i = 0; i < head.count; i++) {
		struct stretch stretch = thread_states_chunk_next(&stored, start);

		start = stretch.end;
		if (stretch.end <= excerpt->from || stretch.start >= excerpt->until)
			continue;
		stretch.start = max_u64(stretch.start, excerpt->from);
		if (stretch.end > excerpt->until) {
			stretch.end = excerpt->until;
			stretch.waker = 0;
			stretch.flags |= STRETCH_CONTINUES;
		}
		TRY_ALLOC(vector_push(&kept, stretch));
	}
	head.flags &= ~((head.start < excerpt->from ? STATES_FROM_BIRTH : 0) |
			(head.end > excerpt->until ? STATES_TO_EXIT : 0));
	thread_states_chunk_encode(&excerpt->out, head, kept.items, kept.count);
	return NULL;
}

static struct error *clip_calls(struct excerpt *excerpt, struct cursor stored)
{
	CLEANUP(vector_cleanup) VECTOR(struct call) kept = { 0 };

	for (struct call call; calls_chunk_next(&stored, &call);)
		if (excerpt->from <= call.end && call.end <= excerpt->until)
			TRY_ALLOC(vector_push(&kept, call));
	calls_chunk_encode(&excerpt->out, kept.items, kept.count);
	return NULL;
}

/* `words` are those of the sample's copy. The functions that the file lacks so far go to `out`. */
static struct error *renumber_functions(struct excerpt *excerpt, uint64_t *words, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (managed_tag(words[i]) == MANAGED_CALLER) {
			i += CALLER_WORDS + (i + CALLER_WORDS < count ? words[i + CALLER_WORDS] : 0);
		} else if (managed_tag(words[i]) == MANAGED_FUNCTION) {
			uint32_t number = managed_value(words[i]) >> 32;

			TRY(restate_function(excerpt, &number));
			words[i] =
				managed_word(MANAGED_FUNCTION, (uint64_t)number << 32 | (uint32_t)words[i]);
		}
	}
	return NULL;
}

/* Changes a sample that stands for a stretch of time, in `bytes`. Returns its new start, or 0 if none is
 * left. */
static uint64_t clip_stretch(const struct excerpt *excerpt, struct sample *sample, uint8_t *bytes)
{
	struct wall_sample wall;
	bool is_wall = wall_sample_read(sample, &wall);
	uint64_t start = max_u64(is_wall ? wall.start : sample->time - sample->period, excerpt->from);
	uint64_t end = min_u64(sample->time, excerpt->until);

	if (is_wall) {
		spans times = { &(struct span){ excerpt->from, excerpt->until }, 1 };

		if (!wall_clip(sample, &(struct wall_cuts){ &excerpt->states, &times }))
			return 0;
		wall_sample_set_start(sample, start);
	} else {
		sample->period = end - min_u64(start, end);
	}
	sample->time = end;
	wait_store(bytes, sample);
	return sample->period ? start : 0;
}

static struct error *clip_sample(struct excerpt *excerpt, const struct record *record)
{
	const struct event *event = metadata_event_of(excerpt->metadata, record);
	uint64_t words[(PERF_MAX_RECORD_SIZE + 1) / sizeof(uint64_t)];
	struct record copy = record_at(memcpy(words, record->bytes, record->size), false);
	struct sample sample;

	if (!event || !sample_decode(&copy, event, &sample))
		return NULL;

	uint64_t start = event_is_wall(event) || event_is_off_cpu(event)
				 ? clip_stretch(excerpt, &sample, (uint8_t *)words)
				 : sample.time;

	if (!start || start > excerpt->until)
		return NULL;
	TRY(renumber_functions(excerpt, words + record->size / sizeof(uint64_t) - sample.managed.count,
			       sample.managed.count));
	drain_totals_add(&excerpt->totals, &copy, event);
	drain_totals_cover(&excerpt->totals, start);
	buffer_append(&excerpt->out, words, record->size);
	return NULL;
}

struct error *clip_record(struct excerpt *excerpt, const struct record *record, uint64_t time)
{
	struct thread_states_chunk head;
	struct cursor stretches, calls;

	/* The end of a segment can add a round without a pass. Two rounds together always have one. */
	if (record->type == RECORD_FINISHED_ROUND) {
		buffer_append(&excerpt->out, record->bytes, ++excerpt->rounds % 2 ? 0 : record->size);
		return NULL;
	}
	if (time < excerpt->from)
		return NULL;
	if (record->type == PERF_RECORD_SAMPLE)
		return clip_sample(excerpt, record);
	if (thread_states_chunk_read(record, &head, &stretches))
		return clip_states(excerpt, head, stretches);
	if (calls_chunk_read(record, &calls))
		return clip_calls(excerpt, calls);
	/* A loss is reported only after it. */
	if (time <= excerpt->until || record->type == PERF_RECORD_LOST ||
	    record->type == PERF_RECORD_LOST_SAMPLES) {
		drain_totals_add(&excerpt->totals, record, excerpt->metadata->events.items[0]);
		buffer_append(&excerpt->out, record->bytes, record->size);
	}
	return NULL;
}
