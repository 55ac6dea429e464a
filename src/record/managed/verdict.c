/*
 * Decides about each held sample. A thread with a set has each event twice, and only one of them may count.
 */
#include "base/clock.h"
#include "record/breakpoints/breakpoints.h"
#include "record/managed/state.h"
#include "record/stages/dedup.h"
#include "record/waits/first_waits.h"
#include "runtime/library.h"

enum {
	/* A thread's own samples are dropped only so often in a row. Each CPU starts a period of its own. */
	MIN_DROPS = 32,
	DROPS_PER_CPU = 4
};

struct thread_drops {
	uint64_t pass; /* the start of the last pass that brought a sample of the thread's set */
	uint64_t count; /* of its own samples that were dropped in later passes */
};

static const struct task_data_type drops_type = { sizeof(struct thread_drops) };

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

static bool is_of_blocked_thread(const struct managed_stage *stage, const struct sample *sample)
{
	const struct event *layout = &stage->tracker.sets.layouts.items[sample->event->index];

	return (event_is_off_cpu(layout) || event_is_wall(layout)) && sample->period == BLOCKED_THREAD_PERIOD;
}

static struct error *write_sample(struct managed_stage *stage, struct managed_process *process,
				  const struct record *record, const struct sample *sample)
{
	const struct counter *original = &stage->base.context->counters.events.items[sample->event->index];
	struct managed_reading *reading = evidence_vouch(&stage->evidence, sample);
	bool has_dump = process->dump_mapped && process->dump_mapped <= sample->time;

	TRY(reading || is_of_blocked_thread(stage, sample)
		    ? NULL
		    : failures_count(&stage->tracker, process, sample));
	count_for_notes(process, sample);
	for (uint32_t i = 0; reading && !has_dump && i < reading->reference_count; i++)
		if (reading->references[i].code)
			TRY(code_log_note(&stage->tracker.code, sample->pid, sample->time,
					  reading->references[i].code));
	return sample_writer_add(&stage->writer, record, sample, original, reading);
}

/* A dump tells the breakpoints' stage by itself. */
static struct error *offer_code(struct managed_stage *stage, const struct sample *sample)
{
	const struct managed_process *process = tracker_find(&stage->tracker, sample->pid);
	const struct managed_reading *reading =
		process && !process->dump_mapped ? evidence_vouch(&stage->evidence, sample) : NULL;
	struct code_log *log = &stage->tracker.code;

	for (uint32_t i = 0; reading && i < reading->reference_count; i++) {
		const struct runtime_code *code = reading->references[i].code;
		uint64_t known = log->load_count;

		TRY(code ? code_log_note(log, sample->pid, sample->time, code) : NULL);
		if (code && log->load_count > known)
			TRY(breakpoints_take_code(stage_find(&stage->base, &breakpoints_stage), sample->pid,
						  &code->code));
	}
	return NULL;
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
	enum resident_role role = context->counters.events.items[sample->event->index].event.resident_role;

	/* A set samples faults at another rate, and their bytes do not depend on these samples. */
	if (role == RESIDENT_FAULTS || (role && phase.set)) {
		*is_kept = role == RESIDENT_FAULTS;
		buffer_append(&stage->writer.samples, record->bytes, *is_kept ? record->size : 0);
		return NULL;
	}
	if (phase.set && event_sets_repeat(&stage->tracker.sets, sample->event->index) &&
	    !is_of_blocked_thread(stage, sample)) {
		struct thread_drops *drops = task_data_put(&context->processes, sample->tid, &drops_type);

		TRY_ALLOC(drops);
		drops->count += drops->pass != stage->last_pass_started;
		*is_kept = drops->count > MIN_DROPS + DROPS_PER_CPU * context->counters.cpus->count;
		if (!*is_kept)
			return NULL;
	}
	*is_kept = true;
	/* A breakpoint is set in code that is known, and no frames are expected of it. */
	if (phase.has_frames && sample->time > process->starting_until &&
	    sample->event->attr.type != PERF_TYPE_BREAKPOINT)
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
	/* No frames are expected of a breakpoint's hit. */
	if (sets->only_finds_code && !map_get(&sets->timer_ids, &id)) {
		buffer_append(&stage->writer.samples, record->bytes, record->size);
		return NULL;
	}
	if (own && sample_decode(record, own, &sample))
		TRY(judge_own(stage, record, &sample, &is_kept));
	else if (source && source->event != NO_ID &&
		 sample_decode(record, &sets->layouts.items[source->event], &sample))
		TRY(sets->only_finds_code ? offer_code(stage, &sample)
					  : judge_repeated(stage, record, &sample, source->set, &is_kept));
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

struct error *verdict_release(struct managed_stage *stage, struct held_samples *held)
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

static bool waits_for_gil(const struct managed_reading *reading)
{
	for (uint32_t i = 0; reading && i < reading->reference_count; i++)
		if (reading->references[i].function && reading->references[i].function->is_gil_wait)
			return true;
	return false;
}

static bool is_asleep(const struct managed_reading *reading)
{
	if (!reading || !reading->reference_count)
		return false;

	const struct reading_reference *innermost = reading->references;
	const char *name = innermost->function ? innermost->function->symbol : innermost->code->code.name;

	for (size_t i = 0; i < MAX_RUNTIMES && reading->instances.items[i]; i++)
		if (patterns_match(reading->instances.items[i]->runtime->sleeps, name))
			return true;
	return false;
}

/*
 * A thread that was found blocked has no sample of its set. It is walked here, and checked as any other. Its
 * set may be later than its sample, so it must also still be in the same place; --wall checks that itself.
 */
static struct error *read_blocked_thread(struct managed_stage *stage, const struct record *record,
					 const struct sample *sample)
{
	struct event_set *set =
		managed_process_phase(tracker_find(&stage->tracker, sample->pid), UINT64_MAX).set;
	bool is_wall = stage->base.context->sampling.wall;
	struct instances instances;

	if (!set || (!is_wall && !first_wait_lasts(sample)))
		return NULL;
	TRY(stage->walker.walk ? NULL : walker_init(&stage->walker, stage->tracker.sets.sampling.clock));
	TRY_ALLOC(vector_reserve(&stage->evidence.readings, stage->evidence.readings.count + 1) &&
		  event_set_instances(&stage->tracker.sets, set, sample->pid, &instances));

	struct managed_reading *reading =
		reading_take(&stage->walker, sample, PERF_MAX_RECORD_SIZE - record->size, &instances);

	if (is_wall)
		wall_sample_set_start(sample, clock_now(stage->tracker.sets.sampling.clock));
	if (is_wall && waits_for_gil(reading))
		wall_sample_set_kind(sample, WAIT_GIL);
	else if (is_wall && is_asleep(reading))
		wall_sample_set_kind(sample, WAIT_SLEEP);
	if (reading)
		stage->evidence.readings.items[stage->evidence.readings.count++] = reading;
	return NULL;
}

struct error *verdict_read_blocked_threads(struct managed_stage *stage)
{
	const struct buffer *records = &stage->latest.records;
	struct sample sample;

	for (struct record record = { 0 };
	     records->size && records_next(records->bytes, records->size, &record);)
		if (stage_decode_sample(&stage->base, &record, &sample) &&
		    is_of_blocked_thread(stage, &sample))
			TRY(read_blocked_thread(stage, &record, &sample));
	return NULL;
}
