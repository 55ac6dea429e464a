/*
 * The last stage of --wall. From the marks of poll_stage.c and the unwound samples it writes each thread's
 * states, and the samples of wall-time; see format/wall.h.
 *
 * At the end of a round it writes what happened up to the end of the round before, of which all has come by
 * then. So its samples keep the order of rounds. Marks are applied further ahead, since the run delay and the
 * end of a reading are known only a little later.
 */
#include "base/clock.h"
#include "base/sort.h"
#include "format/sample_values.h"
#include "record/stages/emit.h"
#include "record/waits/life.h"
#include "record/waits/wall_events.h"

enum {
	LIVE_PIECE = 150000000 /* a live view must not leave out the threads that wait longest */
};

struct wall_stage {
	struct stage base;
	struct metadata metadata; /* the events as the file has them */
	u64_vector ids;
	mark_list marks;
	struct lives lives;
	struct life_writer writer;
	uint64_t latest, horizon; /* the latest time seen, now and at the end of the last round */
	struct mark last_pass;
	uint64_t taken;
};

/* The kernel reports a loss under any event's id, so the tracepoints' ids become the timer's. */
static struct error *hide_tracepoints(struct wall_stage *stage)
{
	struct stage_context *context = stage->base.context;
	size_t kept = 0;

	for (size_t i = 0; i < context->events.count; i++) {
		const struct counter *counter = &context->counters.events.items[i];

		stage->lives.has_wakers |= counter->event.serves_wall;
		if (!counter->event.serves_wall)
			context->events.items[kept++] = context->events.items[i];
		vector_for_each(id, &counter->ids)
			TRY_ALLOC((i && !counter->event.serves_wall) || vector_push(&stage->ids, *id));
	}
	context->events.count = kept;
	context->events.items->name = WALL_EVENT;
	context->events.items->ids = stage->ids.items;
	context->events.items->id_count = stage->ids.count;
	return NULL;
}

static struct error *open_stage(void *state)
{
	struct wall_stage *stage = state;

	stage->base.is_unneeded = !stage->base.context->sampling.wall;
	if (stage->base.is_unneeded)
		return NULL;
	TRY(hide_tracepoints(stage));
	TRY(stage_describe_stored_events(&stage->base, &stage->metadata));

	struct event *event = stage->metadata.events.items[0];

	event_set_name(event, WALL_EVENT);
	stage->lives.has_own_ids = wall_has_own_thread_ids();
	stage->writer = (struct life_writer){ &stage->base.out, event,
					      event->attr.freq ? SECOND / event->attr.sample_freq
							       : event->attr.sample_period,
					      stage->base.context->plan->live ? LIVE_PIECE : OFF_CPU_PIECE };
	return NULL;
}

static struct error *hold_sample(struct wall_stage *stage, const struct record *record)
{
	struct held_sample *held;
	struct sample sample;

	stage->taken++;
	TRY_ALLOC(vector_reserve(&stage->marks, stage->marks.count + 1) &&
		  (held = calloc(1, sizeof(*held) + record->size)));

	struct record copy = record_at(memcpy(held->bytes, record->bytes, record->size), false);

	if (!sample_decode(&copy, stage->writer.event, &sample) ||
	    (!sample.period && !wall_sample_read(&sample, &held->wait))) {
		free(held);
		return NULL;
	}
	if (held->wait.wait_kind == WAIT_CHILD) {
		held->joined = (int32_t)held->wait.address;
		held->wait.address = 0;
	}
	held->time = sample.time;
	held->period = sample.period;
	held->raw_at = sample.raw.bytes - sizeof(uint32_t) - held->bytes;
	held->raw_end = sample.raw.bytes + sample.raw.size - held->bytes;
	held->users = 1;
	held->is_after_system_call = arch_native() == ARCH_X86_64 && sample.ip &&
				     sample_user_register(&sample, WALL_X86_CX) == sample.ip;
	held->has_managed_frames = sample.managed.count;
	stage->marks.items[stage->marks.count++] =
		(struct mark){ sample.time, sample.pid, sample.tid, .kind = MARK_SAMPLE, .sample = held };
	return NULL;
}

static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct wall_stage *stage = state;
	bool is_list;
	const struct event *event = metadata_event_of(&stage->metadata, record);
	uint64_t time;

	if (record_time(record, event, &time))
		stage->latest = max_u64(stage->latest, time);
	*passes = record->type != PERF_RECORD_SAMPLE || event != stage->writer.event;
	if (!*passes)
		return hold_sample(stage, record);
	TRY_ALLOC(take_list(record, CHUNK_RECORDER_MARKS, &stage->marks, &is_list));
	*passes = !is_list;
	if (is_list && vector_last(&stage->marks)->kind == MARK_PASS) {
		stage->last_pass = stage->marks.items[--stage->marks.count];
		stage->latest = max_u64(stage->latest, stage->last_pass.time);
	}
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static void drop_sample(struct mark *mark)
{
	if (mark->kind == MARK_SAMPLE) {
		free(mark->sample);
		mark->sample = NULL;
	}
}

static struct error *advance(struct wall_stage *stage, uint64_t until, bool closes)
{
	struct lives *lives = &stage->lives;
	uint64_t known = max_u64(until, stage->last_pass.value);
	size_t done = 0;

	TRY_ALLOC(vector_sort_by_key(&stage->marks));
	for (; done < stage->marks.count && stage->marks.items[done].time <= known; done++) {
		struct mark *mark = &stage->marks.items[done];

		TRY(mark->kind == MARK_SAMPLE && !mark->sample ? NULL : lives_apply(lives, mark));
		drop_sample(mark);
	}
	vector_drop_first(&stage->marks, done);
	lives->applied = max_u64(lives->applied, known);
	lives->written = max_u64(lives->written, until);
	vector_for_each(life, &lives->all)
		TRY(life_write(&stage->writer, *life, lives->written, lives->applied, closes));
	return lives_prune(lives);
}

static struct error *end_round(void *state)
{
	struct wall_stage *stage = state;

	TRY(advance(stage, stage->horizon, false));
	stage->horizon = stage->latest;
	return NULL;
}

/* The totals count what came to this stage, and are corrected to what it has written. */
static struct error *finish(void *state)
{
	struct wall_stage *stage = state;
	struct drain_totals *totals = &stage->base.context->outcome->totals;
	struct life_writer *writer = &stage->writer;

	if (stage->base.context->has_failed)
		return NULL;
	TRY(advance(stage, stage->last_pass.time, true));
	totals->samples += writer->count - stage->taken;
	if (writer->count) {
		drain_totals_cover(totals, writer->first_time);
		drain_totals_cover(totals, writer->last_time);
	}
	stage->taken = writer->count = writer->first_time = writer->last_time = 0;
	return NULL;
}

/* The poller reads the blocked threads again. */
static struct error *restart(void *state)
{
	struct wall_stage *stage = state;

	vector_for_each(mark, &stage->marks)
		drop_sample(mark);
	vector_for_each(life, &stage->lives.all) {
		life_forget_stacks(*life);
		vector_for_each(sample, &(*life)->samples)
			held_sample_set(sample, NULL);
		(*life)->samples.count = 0;
	}
	return NULL;
}

static void destroy(void *state)
{
	struct wall_stage *stage = state;

	vector_for_each(mark, &stage->marks)
		drop_sample(mark);
	vector_free(&stage->marks);
	lives_free(&stage->lives);
	buffer_free(&stage->writer.samples);
	vector_free(&stage->writer.done);
	vector_free(&stage->ids);
	metadata_free(&stage->metadata);
}

const struct stage_ops wall_stage = {
	sizeof(struct wall_stage), .open = open_stage, .take = take,	   .end_round = end_round,
	.finish = finish,	   .restart = restart, .destroy = destroy,
};
