/* Sorts the records that come to the stage. */
#include "record/managed/state.h"
#include "record/stages/emit.h"

/* The recorder's unwinder drops the room that a stack copy leaves empty, so that need not be held either. */
static bool hold_shrunk(const struct managed_stage *stage, const struct record *record, struct buffer *out)
{
	const struct event_sets *sets = &stage->tracker.sets;
	uint64_t id = load_u64(record->bytes + RECORD_HEADER_SIZE, false);
	const struct set_source *source = event_sets_find(sets, id);
	const struct event *event = source && source->event != NO_ID ? &sets->layouts.items[source->event]
								     : event_sets_own_event(sets, id);
	struct sample sample;

	if (!event || !stage->base.context->counters.events.items[event->index].is_unwound ||
	    !sample_decode(record, event, &sample) || !sample.user_stack_capacity)
		return false;

	emit_trimmed_sample(out, record, &sample);
	return true;
}

static struct error *hold(struct managed_stage *stage, const struct record *record)
{
	struct held_samples *held = &stage->latest;
	uint64_t time = 0;

	record_time(record, stage->base.context->metadata.events.items[0], &time);
	held->first_time = held->records.size ? min_u64(held->first_time, time) : time;
	if (!hold_shrunk(stage, record, &held->records))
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
	       stage->earlier.records.size || stage->tracker.sets.timer_ids.values.count ||
	       (!stage->last_pass_started && stage->base.context->plan->scope.kind != SCOPE_COMMAND);
}

/*
 * Whether nothing is to be decided about a sample, because its process has no runtime. A fork may have
 * inherited one, so the tracker must have seen the process's birth. Holding a stack copy costs more than all
 * else that the drain does with it, and one script must not make a large machine's other samples pay that.
 */
static bool is_native(const struct managed_stage *stage, const struct record *record)
{
	const struct stage_context *context = stage->base.context;
	const struct event_sets *sets = &stage->tracker.sets;
	const struct event *event =
		event_sets_own_event(sets, load_u64(record->bytes + RECORD_HEADER_SIZE, false));

	/* The stage of faults follows all mappings up to the latest fault, so none may overtake another. */
	if (!event || sets->only_finds_code ||
	    context->counters.events.items[event->index].event.resident_role)
		return false;

	struct sample_head sample = stage_sample_head(context, record);
	const struct tracked_task *task = processes_find(&context->processes, sample.pid);
	uint64_t born = task && task->pid ? max_u64(task->forked, task->last_exec) : UINT64_MAX;

	if (born >= stage->last_pass_started || task->exited > born)
		return false;

	const struct managed_process *process = tracker_find(&stage->tracker, sample.pid);
	struct phase phase = managed_process_phase(process, sample.time);

	return !process || (!process->runtime_count && !phase.set && !phase.has_frames);
}

struct error *intake_take(void *state, const void *records, size_t size)
{
	struct managed_stage *stage = state;
	const uint8_t *kept = records;
	bool holds = holds_samples(stage);

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		bool passes = true;

		if (record.type != PERF_RECORD_SAMPLE)
			TRY(take_other(stage, &record, &passes));
		else if (holds && !(passes = is_native(stage, &record)))
			TRY(hold(stage, &record));
		if (passes)
			continue;
		TRY(stage_send(&stage->base, kept, record.bytes - kept));
		kept = record.bytes + record.size;
	}
	return stage_send(&stage->base, kept, (const uint8_t *)records + size - kept);
}

struct error *intake_empty_inboxes(struct managed_stage *stage, bool *was_full)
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
	return intake_take(stage, inbox->bytes, inbox->size);
}
