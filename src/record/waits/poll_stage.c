/*
 * The first of the two stages of --wall. It turns switches and wake-ups into marks, and adds what the poller
 * reads. The stacks then get managed frames and are unwound like any other, on their way to wall_stage.c.
 */
#include "arch/frame_convention.h"
#include "base/clock.h"
#include "base/privilege.h"
#include "record/stages/emit.h"
#include "record/system/priority.h"
#include "record/waits/poller.h"
#include "record/waits/wall_events.h"

enum {
	ROOM_BESIDE_COPY = 4096 /* in a sample, for its registers and the kernel's callchain */
};

struct poll_stage {
	struct stage base;
	struct poller poller;
	uint64_t begun; /* when the timer started; 0 before */
	uint64_t last_pass_started;
	bool has_warned;
};

static struct error *prepare(void *state)
{
	struct stage *stage = state;
	struct sampling *sampling = &stage->context->sampling;
	const struct scope *scope = &stage->context->plan->scope;

	stage->is_unneeded = !sampling->wall;
	if (stage->is_unneeded)
		return NULL;
	if (scope->kind == SCOPE_CPUS || scope->cpus.count)
		return error_with_cure(
			error_new(ERROR_USAGE, "--wall follows threads from CPU to CPU"),
			"name a command, or processes with -p or -u, and leave out -a, -C and -G");
	if (sampling->off_cpu)
		return error_with_cure(error_new(ERROR_USAGE, "--wall has all the time that --off-cpu has"),
				       "leave out --off-cpu");
	if ((sampling->stacks != STACKS_AUTO && sampling->stacks != STACKS_DWARF) ||
	    sampling->fields.branches || sampling->kernel_stacks_only || sampling->kernel_only)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--wall unwinds the stacks of blocked threads from their memory"),
			"use --call-graph auto or dwarf, without -b, -j, --all-kernel or "
			"--kernel-callchains");
	if (!sampling->rate_given)
		sampling->frequency = min_u64(sampling->frequency, SAMPLING_WALL_FREQUENCY);
	return NULL;
}

static struct error *open_stage(void *state)
{
	struct poll_stage *stage = state;
	struct counters *counters = &stage->base.context->counters;
	struct counter *timer = counters->events.items;

	stage->poller = (struct poller){ stage->base.context, &stage->base.out };
	vector_for_each(ring, &counters->rings)
		ring->ring.largest_record = timer->attr.sample_stack_user + ROOM_BESIDE_COPY;
	if (timer->attr.exclude_kernel && arch_native() == ARCH_X86_64)
		timer->stored_registers |= 1ULL << WALL_X86_CX;
	return NULL;
}

static struct error *begin_if_due(struct poll_stage *stage)
{
	struct stage_context *context = stage->base.context;

	if (stage->begun || context->counters.start_time)
		return NULL;
	stage->begun = clock_now(context->sampling.clock);
	return poller_visit_all(&stage->poller, stage->begun);
}

static struct error *take_mark(struct poll_stage *stage, const struct mark *mark)
{
	if (mark->kind == MARK_LOSS || mark->kind == MARK_RENAME)
		return NULL;
	if (mark->kind != MARK_WAKE && mark->kind != MARK_NEW_TASK)
		TRY(poller_observe(&stage->poller, mark));
	TRY_ALLOC(!stage->begun || mark->time < stage->begun || vector_push(&stage->poller.marks, *mark));
	return NULL;
}

/* The switches of a runtime's event set repeat the recording's own, and are for record/managed/. */
static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct poll_stage *stage = state;
	struct stage_context *context = stage->base.context;
	const struct metadata *metadata = &context->metadata;
	struct sample sample;
	struct mark mark;

	*passes = true;
	if (record->type == PERF_RECORD_SAMPLE) {
		uint64_t id = load_u64(record->bytes + RECORD_HEADER_SIZE, false);
		const uint32_t *index = map_get(&metadata->event_of_id, &id);
		const struct event_spec *spec = index ? &context->counters.events.items[*index].event : NULL;

		if (!spec || !spec->serves_wall)
			return NULL;
		*passes = false;
		context->outcome->totals.samples--;
		return sample_decode(record, metadata->events.items[*index], &sample) &&
				       mark_of_tracepoint(spec, &sample, &mark)
			       ? take_mark(stage, &mark)
			       : NULL;
	}
	if (record->type == PERF_RECORD_SWITCH) {
		uint64_t id = load_u64(record->bytes + record->size - sizeof(id), false);

		if (!map_get(&metadata->event_of_id, &id))
			return NULL;
		*passes = context->sampling.switch_events;
	}
	return mark_of_record(metadata, record, &mark) ? take_mark(stage, &mark) : NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static struct error *mark_loss(struct poll_stage *stage)
{
	const struct stage_context *context = stage->base.context;
	uint64_t end = clock_now(context->sampling.clock);
	mark_list *marks = &stage->poller.marks;

	TRY_ALLOC(vector_push(marks, (struct mark){ min_u64(context->full_since, end), .kind = MARK_LOSS }) &&
		  vector_push(marks, (struct mark){ end, .kind = MARK_LOSS_END }));
	return poller_visit_all(&stage->poller, end);
}

/* Time passes for a program that writes no record, so rounds must go on. */
static struct error *end_pass(void *state)
{
	struct poll_stage *stage = state;
	struct stage_context *context = stage->base.context;
	struct poller *poller = &stage->poller;

	/* The poller must get a busy CPU soon, or it would catch only the waits that leave one idle. */
	if (!stage->last_pass_started)
		priority_shorten_slice();
	TRY(begin_if_due(stage));
	TRY(stage->begun && context->full_since ? mark_loss(stage) : NULL);
	TRY(poller_revisit(poller, &context->newly_managed));
	context->newly_managed.count = 0;
	TRY(stage->begun ? poller_poll(poller) : NULL);
	if (poller->denied && !stage->has_warned)
		stage_warn(&stage->base, CHUNK_RUNTIME_NOTE,
			   "sonde may not read some of the threads, so their waits have their times but no "
			   "stacks; %s, or let sonde start the program",
			   privilege_cure(PRIVILEGE_PTRACE));
	stage->has_warned = poller->denied;
	TRY_ALLOC(vector_push(&poller->marks, (struct mark){ context->pass_started, .kind = MARK_PASS,
							     .value = stage->last_pass_started }));
	emit_list(&stage->base.out, CHUNK_RECORDER_MARKS, &poller->marks);
	poller->marks.count = 0;
	stage->last_pass_started = context->pass_started;
	context->needs_round = true;
	return NULL;
}

static struct error *arm(void *state)
{
	return begin_if_due(state);
}

static uint64_t timeout(void *state)
{
	return poller_timeout(&((struct poll_stage *)state)->poller);
}

/* A stack can refer to managed functions and generated code that only the last segment has. */
static struct error *restart(void *state)
{
	struct poll_stage *stage = state;

	stage->has_warned = false;
	stage->poller.denied = 0;
	return poller_visit_all(&stage->poller, 0);
}

static void destroy(void *state)
{
	poller_free(&((struct poll_stage *)state)->poller);
}

const struct stage_ops poll_stage = {
	sizeof(struct poll_stage), .prepare = prepare, .open = open_stage, .arm = arm,	       .take = take,
	.end_pass = end_pass,	   .timeout = timeout, .restart = restart, .destroy = destroy,
};
