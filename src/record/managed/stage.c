/*
 * Gives the samples of processes with a runtime their managed frames.
 *
 *	sideband ─ tracker ─ event sets ═ readers ═ readings ─┐
 *	switches ─────────────────────────────────────────────┴ evidence ─┐
 *	samples ─ held for one pass ──────────────────────────────────────┴ sample writer ─ later stages
 *
 * While no process has a runtime, samples pass at once. Otherwise they wait until the next pass has brought
 * all that decides about them. A round then needs two passes, so that the order of rounds still holds.
 */
#include "base/clock.h"
#include "record/managed/evidence.h"
#include "record/managed/forecast.h"
#include "record/managed/sample_writer.h"
#include "record/managed/tracker.h"
#include "record/stages/dedup.h"
#include "record/stages/first_waits.h"

enum {
	/* A thread's own samples are dropped only so often in a row, and once more for each CPU. */
	MIN_DROPS = 32,
	DROPS_PER_CPU = 4,
	/* What walks have learnt about a process is kept for the next segment up to this size. */
	MAX_CARRIED_SIZE = 8 << 20
};

struct held_samples {
	struct buffer records;
	uint64_t first_time; /* if there are any */
};

struct managed_stage {
	struct stage base;
	struct tracker tracker;
	struct evidence evidence;
	struct sample_writer writer;
	struct walker walker; /* for the waits that began before the recording; made when it is needed */
	struct held_samples earlier, latest;
	struct buffer inbox;
	bool attaches_ahead;
	uint64_t armed, last_pass_started;
	unsigned passes_in_round;
	bool has_held_in_round, owes_round;
};

struct thread_drops {
	uint64_t pass; /* the start of the last pass that brought a sample of the thread's set */
	uint64_t count; /* of its own samples that were dropped in later passes */
};

static const struct task_data_type drops_type = { sizeof(struct thread_drops) };

static struct error *prepare(void *state)
{
	struct stage *stage = state;
	struct sampling *sampling = &stage->context->sampling;

	stage->is_unneeded = stage->context->plan->leaves_runtimes_off;
	if (stage->is_unneeded)
		return NULL;
	/* The samples of a set must be told from the recording's own. */
	sampling->identifier = true;
	if (!forecast_finds_runtime(stage->context->plan))
		return NULL;
	sampling->spares_locked_memory = scope_attaches(&stage->context->plan->scope);
	((struct managed_stage *)stage)->attaches_ahead = sampling->spares_locked_memory && !sampling->delay;
	if (!sampling->rate_given)
		sampling->frequency = min_u64(sampling->frequency, SAMPLING_RUNTIME_FREQUENCY);
	return NULL;
}

/* Opening a set takes as long as opening the recording's own events, so it is done before those start. */
static struct error *attach_ahead(struct managed_stage *stage)
{
	const struct stage_context *context = stage->base.context;
	CLEANUP(notes_free) struct notes repeated = { 0 };
	CLEANUP(synthesizer_free)
	struct synthesizer synthesizer = { &context->plan->scope, .stamp = context->stamp };
	const struct buffer *records = &synthesizer.records;

	TRY(synthesize_scope(&synthesizer, &repeated));
	for (struct record record = { 0 };
	     records->size && records_next(records->bytes, records->size, &record);) {
		struct sideband sideband = sideband_decode(&context->metadata, &record);

		TRY(tracker_observe(&stage->tracker, &sideband));
	}
	return tracker_end_pass(&stage->tracker, 0);
}

static struct error *open_stage(void *state)
{
	struct managed_stage *stage = state;

	stage->tracker = (struct tracker){ stage->base.context, .timeout = UINT64_MAX };
	TRY(event_sets_init(&stage->tracker.sets, stage->base.context));
	return stage->attaches_ahead ? attach_ahead(stage) : NULL;
}

static struct error *arm(void *state)
{
	struct managed_stage *stage = state;

	stage->armed = clock_now(stage->base.context->sampling.clock);
	return NULL;
}

static struct error *hold(struct managed_stage *stage, const struct record *record)
{
	struct held_samples *held = &stage->latest;
	uint64_t time = 0;

	record_time(record, stage->base.context->metadata.events.items[0], &time);
	held->first_time = held->records.size ? min_u64(held->first_time, time) : time;
	buffer_append(&held->records, record->bytes, record->size);
	TRY_ALLOC(!held->records.failed);
	return NULL;
}

/* The kernel reports a loss under the event that writes next. */
static void restate_loss(struct managed_stage *stage, const struct record *record)
{
	struct buffer *out = &stage->base.out;
	uint64_t id = stage->base.context->stamp.id;

	encode_u64(out, load_u64(record->bytes, false));
	encode_u64(out, id);
	buffer_append(out, record->bytes + RECORD_HEADER_SIZE + sizeof(id),
		      record->size - RECORD_HEADER_SIZE - 2 * sizeof(id));
	encode_u64(out, id);
}

static struct error *take_other(struct managed_stage *stage, const struct record *record, bool *passes)
{
	const struct metadata *metadata = &stage->base.context->metadata;
	struct sample_id stamp = { 0 };

	if (stage->tracker.sets.opened && record->type < RECORD_FIRST_USER_TYPE)
		stamp = record_read_stamp(record, metadata->events.items[0]);
	*passes = !stamp.id || event_sets_own_event(&stage->tracker.sets, stamp.id);
	if (*passes) {
		struct sideband sideband = sideband_decode(metadata, record);

		return tracker_observe(&stage->tracker, &sideband);
	}
	if (record->type == PERF_RECORD_LOST)
		restate_loss(stage, record);
	if (record->type == PERF_RECORD_SWITCH && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return evidence_add_switch(&stage->evidence, stamp.tid, stamp.time);
	return NULL;
}

/* Until the tracker has seen a pass, nothing is known about the processes that were running already. */
static bool holds_samples(const struct managed_stage *stage)
{
	return stage->tracker.process_count || stage->tracker.sets.sources.count ||
	       stage->earlier.records.size ||
	       (!stage->last_pass_started && stage->base.context->plan->scope.kind != SCOPE_COMMAND);
}

static struct error *take(void *state, const void *records, size_t size)
{
	struct managed_stage *stage = state;
	const uint8_t *kept = records;
	bool holds = holds_samples(stage);

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		bool passes = !holds;

		if (record.type != PERF_RECORD_SAMPLE)
			TRY(take_other(stage, &record, &passes));
		else if (holds)
			TRY(hold(stage, &record));
		if (passes)
			continue;
		TRY(stage_send(&stage->base, kept, record.bytes - kept));
		kept = record.bytes + record.size;
	}
	return stage_send(&stage->base, kept, (const uint8_t *)records + size - kept);
}

static void count_for_notes(struct managed_process *process, const struct sample *sample)
{
	for (size_t i = 0; process && i < process->runtime_count; i++) {
		const struct tracked_runtime *tracked = &process->runtimes[i];

		/* A program may have a library for scripts, and run none. */
		if (tracked->sighting &&
		    (tracked->runtime->attach || sample->ip - tracked->file.start < tracked->file.size))
			tracked->sighting->samples++;
	}
}

static struct error *write_sample(struct managed_stage *stage, struct managed_process *process,
				  const struct record *record, const struct sample *sample)
{
	const struct counter *original = &stage->base.context->counters.events.items[sample->event->index];
	struct managed_reading *reading = evidence_vouch(&stage->evidence, sample);
	bool has_dump = process->dump_mapped && process->dump_mapped <= sample->time;

	count_for_notes(process, sample);
	for (uint32_t i = 0; reading && !has_dump && i < reading->reference_count; i++)
		if (reading->references[i].code)
			TRY(code_log_note(&stage->tracker.code, sample->pid, sample->time,
					  reading->references[i].code));
	return sample_writer_add(&stage->writer, record, sample, original, reading);
}

static bool is_first_wait(const struct managed_stage *stage, const struct sample *sample)
{
	return event_is_off_cpu(&stage->tracker.sets.layouts.items[sample->event->index]) &&
	       sample->period == FIRST_WAIT_PERIOD;
}

/*
 * A set can fail a thread unnoticed, as after an exec whose record was lost. Its own samples are then kept
 * again.
 */
static struct error *judge_own(struct managed_stage *stage, const struct record *record,
			       const struct sample *sample, bool *is_kept)
{
	struct stage_context *context = stage->base.context;
	struct managed_process *process = tracker_find(&stage->tracker, sample->pid);
	struct phase phase = managed_process_phase(process, sample->time);

	if (phase.set && event_sets_repeat(&stage->tracker.sets, sample->event->index) &&
	    !is_first_wait(stage, sample)) {
		struct thread_drops *drops = task_data_put(&context->processes, sample->tid, &drops_type);

		TRY_ALLOC(drops);
		drops->count += drops->pass != stage->last_pass_started;
		*is_kept = drops->count > MIN_DROPS + DROPS_PER_CPU * context->counters.cpus->count;
		if (!*is_kept)
			return NULL;
	}
	*is_kept = true;
	/* A breakpoint is set in code that is known, and no frames are expected of it. */
	if (phase.has_frames && sample->event->attr.type != PERF_TYPE_BREAKPOINT)
		return write_sample(stage, process, record, sample);
	count_for_notes(process, sample);
	buffer_append(&stage->writer.samples, record->bytes, record->size);
	return NULL;
}

static struct error *judge_repeated(struct managed_stage *stage, const struct record *record,
				    const struct sample *sample, const struct event_set *set, bool *is_kept)
{
	struct processes *processes = &stage->base.context->processes;
	struct managed_process *process = tracker_find(&stage->tracker, sample->pid);
	uint64_t slot = (uint64_t)set->number << 40 | (uint64_t)sample->event->index << 24 | sample->cpu;
	struct thread_drops *drops = task_data_put(processes, sample->tid, &drops_type);
	bool is_second = false;

	TRY_ALLOC(drops);
	if (managed_process_phase(process, sample->time).set != set || sample->time < stage->armed)
		return NULL;
	TRY(set->counters.late_threads ? dedup_check(processes, sample, slot, &is_second) : NULL);
	*drops = (struct thread_drops){ stage->last_pass_started };
	*is_kept = !is_second;
	return is_second ? NULL : write_sample(stage, process, record, sample);
}

static struct error *judge(struct managed_stage *stage, const struct record *record, bool takes_own)
{
	struct event_sets *sets = &stage->tracker.sets;
	uint64_t id = load_u64(record->bytes + RECORD_HEADER_SIZE, false);
	const struct event *own = event_sets_own_event(sets, id);
	const struct set_source *source = own ? NULL : event_sets_find(sets, id);
	bool is_kept = false;
	struct sample sample;

	if (takes_own != (own != NULL))
		return NULL;
	if (own && sample_decode(record, own, &sample))
		TRY(judge_own(stage, record, &sample, &is_kept));
	else if (source && source->event != NO_ID &&
		 sample_decode(record, &sets->layouts.items[source->event], &sample))
		TRY(judge_repeated(stage, record, &sample, source->set, &is_kept));
	stage->base.context->outcome->totals.samples -= !is_kept;
	return NULL;
}

static struct error *send_buffer(struct managed_stage *stage, struct buffer *buffer)
{
	size_t size = buffer->size;

	TRY_ALLOC(!buffer->failed);
	buffer->size = 0;
	return stage_send(&stage->base, buffer->bytes, size);
}

static struct error *release(struct managed_stage *stage, struct held_samples *held)
{
	struct buffer *records = &held->records;

	if (!records->size)
		return NULL;
	/* The samples of the sets go first, since they decide about the recording's own. */
	for (int takes_own = false; takes_own <= true; takes_own++)
		for (struct record record = { 0 }; records_next(records->bytes, records->size, &record);)
			TRY(judge(stage, &record, takes_own));
	records->size = 0;
	stage->has_held_in_round = stage->base.context->needs_round = true;
	TRY(code_log_flush(&stage->tracker.code, &stage->writer.functions));
	TRY(send_buffer(stage, &stage->writer.functions));
	return send_buffer(stage, &stage->writer.samples);
}

/*
 * A thread that was blocked as the recording began has no sample of its set. It is walked here, and checked
 * as any other. Its set may be later than its sample, so it must also still be in the same place.
 */
static struct error *read_first_wait(struct managed_stage *stage, const struct record *record,
				     const struct sample *sample)
{
	struct event_set *set =
		managed_process_phase(tracker_find(&stage->tracker, sample->pid), UINT64_MAX).set;
	struct instances instances;

	if (!set || !first_wait_lasts(sample))
		return NULL;
	TRY(stage->walker.walk ? NULL : walker_init(&stage->walker, stage->tracker.sets.sampling.clock));
	TRY_ALLOC(vector_reserve(&stage->evidence.readings, stage->evidence.readings.count + 1) &&
		  event_set_instances(&stage->tracker.sets, set, sample->pid, &instances));

	struct managed_reading *reading =
		reading_take(&stage->walker, sample, PERF_MAX_RECORD_SIZE - record->size, &instances);

	if (reading)
		stage->evidence.readings.items[stage->evidence.readings.count++] = reading;
	return NULL;
}

static struct error *read_first_waits(struct managed_stage *stage)
{
	const struct buffer *records = &stage->latest.records;
	struct sample sample;

	for (struct record record = { 0 };
	     records->size && records_next(records->bytes, records->size, &record);)
		if (stage_decode_sample(&stage->base, &record, &sample) && is_first_wait(stage, &sample))
			TRY(read_first_wait(stage, &record, &sample));
	return NULL;
}

/* Takes the records that have not passed the drain, and counts them as it would. */
static struct error *take_inboxes(struct managed_stage *stage, bool *was_full)
{
	struct stage_context *context = stage->base.context;
	struct buffer *inbox = &stage->inbox;

	inbox->size = 0;
	TRY(readers_take_records(&stage->tracker.readers, inbox, was_full));
	if (!inbox->size)
		return NULL;
	for (struct record record = { 0 }; records_next(inbox->bytes, inbox->size, &record);)
		drain_totals_add(&context->outcome->totals, &record, context->metadata.events.items[0]);
	context->needs_round = true;
	return take(stage, inbox->bytes, inbox->size);
}

static struct error *advance(struct managed_stage *stage, bool was_full)
{
	struct stage_context *context = stage->base.context;
	struct held_samples emptied = stage->earlier;
	uint64_t horizon = stage->earlier.records.size ? stage->earlier.first_time : stage->last_pass_started;

	horizon = stage->latest.records.size ? min_u64(horizon, stage->latest.first_time) : horizon;
	TRY(tracker_end_pass(&stage->tracker, min_u64(horizon, stage->last_pass_started)));
	if (!stage->last_pass_started && context->sampling.off_cpu)
		TRY(read_first_waits(stage));
	TRY(evidence_gather(&stage->evidence, &stage->tracker.readers, context->pass_started,
			    was_full ? clock_now(context->sampling.clock) : 0));
	TRY(release(stage, &stage->earlier));
	emptied.records = stage->earlier.records;
	stage->earlier = stage->latest;
	stage->latest = emptied;
	evidence_forget(&stage->evidence,
			min_u64(stage->last_pass_started,
				stage->earlier.records.size ? stage->earlier.first_time : UINT64_MAX));
	stage->last_pass_started = context->pass_started;
	return NULL;
}

static struct error *forward_pass(struct managed_stage *stage, bool ends_round)
{
	struct stage_context *context = stage->base.context;
	bool was_full = context->full_since;

	TRY(take_inboxes(stage, &was_full));
	TRY(stage_flush(&stage->base));
	TRY(advance(stage, was_full));
	stage->owes_round |= ends_round;
	ends_round = stage->owes_round && (++stage->passes_in_round > 1 || !stage->has_held_in_round);
	if (ends_round) {
		sightings_note(&stage->tracker.sightings, context->outcome->totals.samples, &stage->base.out,
			       &context->warnings);
		TRY(stage_flush(&stage->base));
		stage->passes_in_round = 0;
		stage->owes_round = stage->has_held_in_round = false;
	} else if (!stage->owes_round) {
		stage->passes_in_round++;
	}
	return stage_end_pass(&stage->base, ends_round);
}

static struct error *end_pass(void *state)
{
	return forward_pass(state, false);
}

static struct error *end_round(void *state)
{
	return forward_pass(state, true);
}

static uint64_t timeout(void *state)
{
	return ((struct managed_stage *)state)->tracker.timeout;
}

/* The last pass has brought all that will come. */
static struct error *stop(void *state)
{
	struct managed_stage *stage = state;
	struct stage_context *context = stage->base.context;

	readers_stop(&stage->tracker.readers);
	context->ring_alarm_fd = -1;
	if (!context->has_failed)
		TRY(release(stage, &stage->earlier));
	sightings_note(&stage->tracker.sightings, context->outcome->totals.samples, &stage->base.out,
		       &context->warnings);
	tracker_let_go(&stage->tracker);
	return NULL;
}

static struct error *conclude(void *state)
{
	struct managed_stage *stage = state;
	struct record_outcome *outcome = stage->base.context->outcome;

	outcome->runtimes = sightings_list(&stage->tracker.sightings, outcome->runtimes);
	return NULL;
}

static struct error *restart(void *state)
{
	struct managed_stage *stage = state;

	sample_writer_free(&stage->writer);
	code_log_free(&stage->tracker.code);
	sightings_restart(&stage->tracker.sightings);
	event_sets_trim(&stage->tracker.sets, MAX_CARRIED_SIZE);
	return NULL;
}

static void destroy(void *state)
{
	struct managed_stage *stage = state;

	tracker_free(&stage->tracker);
	evidence_free(&stage->evidence);
	sample_writer_free(&stage->writer);
	walker_free(&stage->walker);
	buffer_free(&stage->earlier.records);
	buffer_free(&stage->latest.records);
	buffer_free(&stage->inbox);
}

const struct stage_ops managed_stage = {
	sizeof(struct managed_stage),
	.prepare = prepare,
	.open = open_stage,
	.arm = arm,
	.take = take,
	.end_pass = end_pass,
	.end_round = end_round,
	.forwards_passes = true,
	.timeout = timeout,
	.stop = stop,
	.conclude = conclude,
	.restart = restart,
	.destroy = destroy,
};
