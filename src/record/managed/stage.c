/*
 * Gives the samples of processes with a runtime their managed frames.
 *
 *	sideband ─ tracker ─ event sets ═ readers ═ readings ─┐
 *	switches ─────────────────────────────────────────────┴ evidence ─┐
 *	samples ─ held for one pass ──────────────────────────────────────┴ sample writer ─ later stages
 *
 * The samples of a process that has no runtime pass at once. Others wait until the next pass has brought all
 * that decides about them. A round then needs two passes, so that the order of rounds still holds.
 */
#include "base/clock.h"
#include "record/managed/forecast.h"
#include "record/managed/state.h"
#include "record/waits/first_waits.h"

enum {
	/* What walks have learnt about a process is kept for the next segment up to this size. */
	MAX_CARRIED_SIZE = 8 << 20,
	MAX_CARRIED_BINARIES = 4096
};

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
	sampling_slow_for_runtime(sampling);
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

static struct error *advance(struct managed_stage *stage, bool was_full, bool has_blocked_threads)
{
	struct stage_context *context = stage->base.context;
	struct held_samples emptied = stage->earlier;
	uint64_t horizon = stage->earlier.records.size ? stage->earlier.first_time : stage->last_pass_started;

	horizon = stage->latest.records.size ? min_u64(horizon, stage->latest.first_time) : horizon;
	TRY(tracker_end_pass(&stage->tracker, min_u64(horizon, stage->last_pass_started)));
	if (has_blocked_threads)
		TRY(verdict_read_blocked_threads(stage));
	TRY(evidence_gather(&stage->evidence, &stage->tracker.readers, context->pass_started,
			    was_full ? clock_now(context->sampling.clock) : 0));
	TRY(verdict_release(stage, &stage->earlier));
	emptied.records = stage->earlier.records;
	stage->earlier = stage->latest;
	stage->latest = emptied;
	evidence_forget(&stage->evidence,
			min_u64(stage->last_pass_started,
				stage->earlier.records.size ? stage->earlier.first_time : UINT64_MAX));
	stage->last_pass_started = context->pass_started;
	return NULL;
}

static struct error *take_carried_waits(struct managed_stage *stage)
{
	struct stage_context *context = stage->base.context;
	CLEANUP(buffer_free) struct buffer records = { 0 };

	first_waits_encode(context->counters.events.items, &context->carried_waits, &records);
	context->carried_waits.count = 0;
	TRY_ALLOC(!records.failed);
	if (!records.size)
		return NULL;
	for (struct record record = { 0 }; records_next(records.bytes, records.size, &record);)
		context->outcome->totals.samples++;
	return intake_take(stage, records.bytes, records.size);
}

static struct error *forward_pass(struct managed_stage *stage, bool ends_round)
{
	struct stage_context *context = stage->base.context;
	bool was_full = context->full_since;
	bool has_blocked_threads = context->sampling.wall || context->carried_waits.count ||
				   (!stage->last_pass_started && context->sampling.off_cpu);

	TRY(take_carried_waits(stage));
	TRY(intake_empty_inboxes(stage, &was_full));
	TRY(stage_flush(&stage->base));
	TRY(advance(stage, was_full, has_blocked_threads));
	stage->owes_round |= ends_round;
	ends_round = stage->owes_round && (++stage->passes_in_round > 1 || !stage->has_held_in_round);
	if (ends_round) {
		sightings_note(&stage->tracker.sightings, false, &stage->base);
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

static struct error *toggle(void *state)
{
	struct managed_stage *stage = state;

	event_sets_set_sampling(&stage->tracker.sets, !stage->base.context->counters.start_time);
	return NULL;
}

/* The last pass has brought all that will come. */
static struct error *stop(void *state)
{
	struct managed_stage *stage = state;
	struct stage_context *context = stage->base.context;

	readers_stop(&stage->tracker.readers);
	context->ring_alarm_fd = -1;
	if (!context->has_failed)
		TRY(verdict_release(stage, &stage->earlier));
	sightings_note(&stage->tracker.sightings, true, &stage->base);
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
	if (stage->tracker.binaries.known.values.count > MAX_CARRIED_BINARIES)
		map_free(&stage->tracker.binaries.known);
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
	.take = intake_take,
	.end_pass = end_pass,
	.end_round = end_round,
	.forwards_passes = true,
	.timeout = timeout,
	.stop = stop,
	.conclude = conclude,
	.restart = restart,
	.toggle = toggle,
	.destroy = destroy,
};
