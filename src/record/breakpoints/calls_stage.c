/*
 * The stage that turns hits into calls, where returns are watched. It holds each hit to the end of its pass,
 * puts the hits of all CPUs in order, and passes on only the entries and returns of admitted calls.
 */
#include "arch/frame_convention.h"
#include "base/clock.h"
#include "base/sort.h"
#include "format/sample.h"
#include "format/sample_values.h"
#include "record/breakpoints/hits.h"
#include "record/breakpoints/return_sites.h"
#include "record/breakpoints/state.h"
#include "record/stages/emit.h"

enum {
	GO_REGISTER = 14, /* r14 */
	GO_REGISTER_AARCH64 = 28
};

/* A hit, a switch of a thread that has stops, or the end of some calls. */
struct held {
	uint64_t time;
	size_t offset; /* of the hit's record, or SIZE_MAX */
	int32_t pid, tid; /* otherwise, as for pairing_give_up() */
	bool is_switch;
	uint16_t misc; /* of a switch */
};

/* A thread at a hit that has stopped it. The time until it is switched in again belongs to no call. */
struct stop {
	struct hit hit;
	bool has_left_cpu;
};

struct calls_stage {
	struct stage base;
	struct breakpoints *breakpoints;
	struct buffer records, spare;
	VECTOR(struct held) held;
	VECTOR(struct stop) stops;
	struct hit_sifter sifter;
	struct pairing pairing;
	uint64_t doubt_from, doubt_until; /* hits may have been lost in this time */
};

static struct error *prepare(void *state)
{
	struct calls_stage *stage = state;
	const struct breakpoint_request *request = stage->base.context->plan->breakpoints;

	stage->base.is_unneeded = !request || !request->returns;
	stage->breakpoints = stage_find(&stage->base, &breakpoints_stage);
	return NULL;
}

static const struct event *event_of_hits(const struct calls_stage *stage)
{
	return stage->base.context->metadata.events.items[stage->breakpoints->event];
}

static struct error *hold_if_hit(struct calls_stage *stage, const struct record *record, bool *passes)
{
	const struct event *event = event_of_hits(stage);
	struct sample sample;

	*passes = !slot_context_owns(&stage->breakpoints->tree.context, record, event);
	if (*passes)
		return NULL;
	if (!sample_decode(record, event, &sample))
		return error_new(ERROR_FORMAT, "the kernel's ring buffer holds a damaged sample");

	struct held held = { sample.time, stage->records.size };

	emit_trimmed_sample(&stage->records, record, &sample);
	TRY_ALLOC(!stage->records.failed && vector_push(&stage->held, held));
	return NULL;
}

static struct error *hold_switch(struct calls_stage *stage, const struct record *record)
{
	struct sample_id stamp = record_read_stamp(record, event_of_hits(stage));

	TRY_ALLOC(vector_push(&stage->held, (struct held){ stamp.time, SIZE_MAX, stamp.pid, stamp.tid, true,
							   record->misc }));
	return NULL;
}

static struct error *take_record(void *state, const struct record *record, bool *passes)
{
	struct calls_stage *stage = state;
	const struct breakpoint_tree *tree = &stage->breakpoints->tree;

	if (record->type == PERF_RECORD_SAMPLE)
		return hold_if_hit(stage, record, passes);
	*passes = record->type != PERF_RECORD_SWITCH || !tree->has_stops ||
		  !slot_context_owns(&tree->context, record, event_of_hits(stage));
	if (!*passes)
		return hold_switch(stage, record);

	struct sideband sideband = sideband_decode(&stage->base.context->metadata, record);
	struct held held = { sideband.time, SIZE_MAX, sideband.pid, sideband.tid };

	if (sideband.kind == SIDEBAND_EXEC)
		held.tid = 0;
	else if (sideband.kind != SIDEBAND_EXIT && sideband.kind != SIDEBAND_THREAD_EXIT)
		return NULL;
	TRY_ALLOC(vector_push(&stage->held, held));
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, take_record);
}

static struct hit hit_of(const struct sample *sample)
{
	const struct frame_convention *convention = frame_convention(arch_native());
	bool is_x86 = arch_native() == ARCH_X86_64;
	struct cursor stack = cursor_over(sample->user_stack.bytes, sample->user_stack.size, false);
	struct hit hit = { sample->time, sample->pid, sample->tid, sample->ip };

	hit.stack_pointer =
		sample_user_register(sample, convention->perf_register[convention->stack_pointer]);
	hit.return_address =
		is_x86 ? cursor_u64(&stack)
		       : sample_user_register(sample, convention->perf_register[convention->return_column]);
	hit.goroutine = sample_user_register(
		sample, convention->perf_register[is_x86 ? GO_REGISTER : GO_REGISTER_AARCH64]);
	for (unsigned number = 0; number < convention->program_counter; number++)
		if (convention->callee_saved >> number & 1 && number != convention->stack_pointer &&
		    number != convention->return_column)
			hit.saved_registers =
				hash_u64(hit.saved_registers ^
					 sample_user_register(sample, convention->perf_register[number]));
	return hit;
}

/* What becomes of a hit's sample. */
struct verdict {
	bool is_kept;
	bool needs_stack;
};

static struct error *end_call(struct calls_stage *stage, const struct hit *hit, struct open_call *call,
			      struct verdict *verdict)
{
	bool is_admitted = call->is_admitted;
	size_t index = stage->pairing.ended.count;

	TRY(pairing_end(&stage->pairing, hit, call));
	verdict->is_kept |= is_admitted;
	verdict->needs_stack |= is_admitted && call_is_slower(&stage->pairing.ended.items[index],
							      stage->breakpoints->request->slower);
	return NULL;
}

/* The hit is of the slot at `address`, and may come just after a return. */
static struct error *take_return_site(struct calls_stage *stage, const struct hit *hit, uint64_t address,
				      struct verdict *verdict)
{
	uint64_t frame = hit->stack_pointer - return_address_size();
	bool is_sure = true;

	for (struct open_call *call;
	     is_sure && (call = pairing_find(&stage->pairing, hit, frame, hit->ip));) {
		is_sure = call->lacks_exits || call->is_lingering;
		if (is_sure)
			TRY(return_sites_vouch(&stage->breakpoints->tree, call, hit, address, &is_sure));
		if (is_sure && address & SLOT_WATCHES_DATA)
			call->extra_cost += stage->breakpoints->costs.watchpoint_extra;
		if (is_sure)
			TRY(end_call(stage, hit, call, verdict));
		if (!is_sure || call->is_go)
			break;
	}
	return NULL;
}

/* A watchpoint is also hit by the next call from that frame, and by an unwinder from below it. */
static struct error *take_frame_access(struct calls_stage *stage, const struct hit *hit, uint64_t frame,
				       struct verdict *verdict)
{
	if (pairing_repeats_entry(&stage->pairing, hit))
		return NULL;
	if (hit->stack_pointer == frame + return_address_size())
		TRY(take_return_site(stage, hit, frame | SLOT_WATCHES_DATA, verdict));
	return hit->stack_pointer >= frame ? pairing_reuse_frame(&stage->pairing, hit, frame) : NULL;
}

static struct error *take_entry(struct calls_stage *stage, const struct hit *hit,
				const struct breakpoint_place *place, struct verdict *verdict)
{
	struct hit_budget *budget = &stage->breakpoints->budget;
	struct breakpoint_tree *tree = &stage->breakpoints->tree;
	bool is_call;

	if (!budget->is_on || hit->time < tree->opened_at)
		return pairing_reuse_frame(&stage->pairing, hit, hit->stack_pointer);
	budget->is_closing |= budget->credit < 0;

	struct open_call call = { .function = place->function,
				  .entry = hit->ip - place->watched.past_entry,
				  .is_go = place->is_go,
				  .is_admitted = !budget->is_closing && !budget->lead_in,
				  .lacks_exits = place->lacks_exits };

	TRY(pairing_enter(&stage->pairing, hit, call, place->watched.role == WATCHED_LOOP_HEAD, &is_call));
	budget->lead_in -= is_call && budget->lead_in;
	verdict->is_kept |= is_call && call.is_admitted;
	verdict->needs_stack |= is_call && call.is_admitted;
	return NULL;
}

static struct error *take_exit(struct calls_stage *stage, const struct hit *hit, struct verdict *verdict)
{
	bool is_go = false;

	for (struct open_call *call; !is_go && (call = pairing_find(&stage->pairing, hit, hit->stack_pointer,
								    hit->return_address));) {
		is_go = call->is_go;
		TRY(end_call(stage, hit, call, verdict));
	}
	return NULL;
}

static struct error *judge(struct calls_stage *stage, const struct sample *sample, struct verdict *verdict)
{
	const struct breakpoint_place *place = map_get(&stage->breakpoints->names.places, &sample->ip);
	struct hit hit = hit_of(sample);
	bool is_call = false;

	hit_budget_charge(&stage->breakpoints->budget, sample->tid);
	TRY(pairing_count(&stage->pairing, &hit));
	if (stage->doubt_from <= hit.time && hit.time <= stage->doubt_until)
		TRY(pairing_give_up(&stage->pairing, 0, 0));
	if (sample->addr && sample->addr != sample->ip)
		return take_frame_access(stage, &hit, sample->addr, verdict);
	TRY(take_return_site(stage, &hit, hit.ip, verdict));
	if (place && place->watched.name)
		TRY(hit_sifter_sift(&stage->sifter, &place->watched, sample, &is_call));
	if (is_call)
		TRY(take_entry(stage, &hit, place, verdict));
	return place && place->is_exit ? take_exit(stage, &hit, verdict) : NULL;
}

/* Only an entry and a slow call's return keep the whole copy of the stack, which tells who called. */
static struct error *pass_on(struct calls_stage *stage, const struct record *record, struct sample *sample,
			     struct verdict verdict)
{
	struct buffer *out = &stage->base.out;
	const struct event *event = sample->event;
	size_t start = out->size;

	if (!verdict.is_kept || stage->breakpoints->request->only_times) {
		stage->base.context->outcome->totals.samples--;
		return NULL;
	}
	if (!verdict.needs_stack && stage->breakpoints->request->slower)
		sample->user_stack.size = min_u64(sample->user_stack.size, SAMPLING_ARGUMENTS_COPY);

	emit_trimmed_sample(out, record, sample);
	TRY_ALLOC(!out->failed);
	/* With several events, the file knows the hits by the id of the dummy that stands for them. */
	if (event->sample_id_word >= 0)
		memcpy(out->bytes + start + RECORD_HEADER_SIZE + event->sample_id_word * sizeof(uint64_t),
		       event->ids.items, sizeof(uint64_t));
	return NULL;
}

static struct stop *find_stop(const struct calls_stage *stage, int32_t tid)
{
	vector_for_each(stop, &stage->stops)
		if (stop->hit.tid == tid)
			return stop;
	return NULL;
}

/* The thread may be preempted on its way to the stop. */
static void take_switch(struct calls_stage *stage, const struct held *held)
{
	struct stop *stop = find_stop(stage, held->tid);

	if (stop && held->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		stop->has_left_cpu |= !(held->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	} else if (stop && stop->has_left_cpu) {
		pairing_resume(&stage->pairing, &stop->hit, held->time);
		*stop = stage->stops.items[--stage->stops.count];
	}
}

/* If the end of a thread's last stop was not seen, the calls around it have no known duration. */
static struct error *forget_stop(struct calls_stage *stage, int32_t pid, int32_t tid)
{
	struct stop *stop = find_stop(stage, tid);

	if (!stop)
		return NULL;
	*stop = stage->stops.items[--stage->stops.count];
	return pairing_give_up(&stage->pairing, pid, tid);
}

static struct error *take_held(struct calls_stage *stage, const struct held *held)
{
	if (held->is_switch) {
		take_switch(stage, held);
		return NULL;
	}
	if (held->offset == SIZE_MAX) {
		stage->pairing.now = held->time;
		TRY(forget_stop(stage, held->pid, held->tid));
		return pairing_give_up(&stage->pairing, held->pid, held->tid);
	}

	struct record record = record_at((const uint8_t *)stage->records.bytes + held->offset, false);
	struct verdict verdict = { 0 };
	struct sample sample;

	if (!sample_decode(&record, event_of_hits(stage), &sample))
		return error_new(ERROR_FORMAT, "the kernel's ring buffer holds a damaged sample");
	TRY(forget_stop(stage, sample.pid, sample.tid));
	TRY(judge(stage, &sample, &verdict));
	TRY_ALLOC(!sample.capture.count || vector_push(&stage->stops, (struct stop){ hit_of(&sample) }));
	return pass_on(stage, &record, &sample, verdict);
}

/* A thread's earlier hits are all there only for a hit from before the pass began. */
static struct error *take_until(struct calls_stage *stage, uint64_t horizon)
{
	struct buffer waiting = stage->spare;
	size_t kept = 0;

	TRY_ALLOC(vector_sort_by_key(&stage->held));
	vector_for_each(held, &stage->held)
		if (held->time < horizon)
			TRY(take_held(stage, held));
	waiting.size = 0;
	vector_for_each(held, &stage->held) {
		if (held->time < horizon)
			continue;
		stage->held.items[kept++] = *held;
		if (held->offset == SIZE_MAX)
			continue;

		struct record record = record_at((const uint8_t *)stage->records.bytes + held->offset, false);

		stage->held.items[kept - 1].offset = waiting.size;
		buffer_append(&waiting, record.bytes, record.size);
	}
	stage->held.count = kept;
	stage->spare = stage->records;
	stage->records = waiting;
	TRY_ALLOC(!waiting.failed);
	return NULL;
}

static void write_ended(struct calls_stage *stage)
{
	struct pairing *pairing = &stage->pairing;

	calls_chunk_encode(&stage->base.out, pairing->ended.items, pairing->ended.count);
	stage->base.context->needs_round |= pairing->ended.count != 0;
	pairing->ended.count = 0;
}

/* A window lasts until its calls have returned, or have watchpoints to wait for them. */
static struct error *end_window_if_due(struct calls_stage *stage, uint64_t now)
{
	struct hit_budget *budget = &stage->breakpoints->budget;
	struct breakpoint_tree *tree = &stage->breakpoints->tree;
	bool is_ready = false;

	budget->is_closing |=
		budget->credit < 0 || (now >= budget->turn_end && breakpoint_tree_takes_turns(tree));
	if (budget->is_on && budget->is_closing)
		TRY(return_sites_linger(tree, &stage->pairing, hit_budget_is_overdrawn(budget), &is_ready));
	if (!is_ready)
		return NULL;
	hit_budget_close(budget, now);
	return pairing_close_window(&stage->pairing);
}

static struct error *end_pass(void *state)
{
	struct calls_stage *stage = state;
	const struct stage_context *context = stage->base.context;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (context->full_since) {
		stage->doubt_from = context->full_since;
		stage->doubt_until = now;
	}
	stage->pairing.hit_cost = stage->breakpoints->costs.breakpoint;
	TRY(take_until(stage, context->pass_started));
	if (context->full_since)
		TRY(pairing_give_up(&stage->pairing, 0, 0));
	TRY(end_window_if_due(stage, now));
	TRY(return_sites_choose(&stage->breakpoints->tree, &stage->pairing));
	write_ended(stage);
	return pairing_compact(&stage->pairing);
}

static struct error *stop(void *state)
{
	struct calls_stage *stage = state;

	TRY(take_until(stage, UINT64_MAX));
	TRY(pairing_give_up(&stage->pairing, 0, 0));
	write_ended(stage);
	return NULL;
}

static void destroy(void *state)
{
	struct calls_stage *stage = state;

	buffer_free(&stage->records);
	buffer_free(&stage->spare);
	vector_free(&stage->held);
	vector_free(&stage->stops);
	hit_sifter_free(&stage->sifter);
	pairing_free(&stage->pairing);
}

const struct stage_ops calls_stage = {
	sizeof(struct calls_stage), .prepare = prepare, .take = take,
	.end_pass = end_pass,	    .stop = stop,	.destroy = destroy,
};
