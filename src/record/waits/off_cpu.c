#include "record/waits/off_cpu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/privilege.h"
#include "engine/waits.h"
#include "format/managed.h"
#include "record/counters/open.h"
#include "record/stages/stage.h"
#include "record/waits/first_waits.h"
#include "record/waits/marks.h"
#include "record/waits/thread_table.h"

enum {
	IP_AT = RECORD_HEADER_SIZE + 8 /* every sample starts with its identifier */
};

/* A thread that is not waiting is forgotten after so long. An exited one has had its last switch by then. */
#define FORGET_NANOSECONDS (2 * SECOND)

struct waiter {
	int32_t tid;
	uint64_t last_time; /* of its latest mark */
	uint8_t *sample; /* of its latest switch, or NULL */
	uint64_t since; /* 0 unless it is blocked */
	bool has_piece; /* a part of this wait is written */
	bool has_switched;
	bool lost_frames; /* its sample is from an earlier segment, and had managed frames */
	bool has_exited; /* its last switch has no end */
};

struct off_cpu {
	struct stage base;
	struct metadata metadata; /* the events as the file has them */
	mark_list marks;
	struct thread_table waiters; /* which it owns */
	uint64_t latest, horizon; /* the latest time seen, now and at the end of the last round */
	uint64_t taken, written, uncertain;
	uint64_t first_start, last_end; /* of the waits written; 0 before the first */
};

struct error *off_cpu_add_event(event_list *events)
{
	TRY(event_list_parse(events, "context-switches"));

	struct event_spec *event = vector_last(events);

	snprintf(event->name, sizeof(event->name), OFF_CPU_EVENT);
	event->attr.sample_period = 1;
	event->levels_given = event->is_off_cpu = true;
	return NULL;
}

/* Says what is needed if this user cannot sample context switches, or not all that matter. */
static struct error *prepare(void *state)
{
	struct stage *stage = state;
	const struct sampling *sampling = &stage->context->sampling;
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attr),
					      .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					      .disabled = true };

	stage->is_unneeded = !sampling->off_cpu;
	if (stage->is_unneeded)
		return NULL;
	if (stage->context->plan->scope.cpus.count)
		return error_with_cure(error_new(ERROR_USAGE, "--off-cpu must see a thread wake on any CPU"),
				       "leave out -C");
	if (sampling->stacks == STACKS_LBR || sampling->fields.branches)
		return error_with_cure(error_new(ERROR_USAGE, "--off-cpu has no branch records"),
				       "use --call-graph auto, fp or dwarf, without -b or -j");
	if (counter_probe(&attr) != EACCES)
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE,
			  "--off-cpu samples context switches, which happen in the kernel, and "
			  "kernel.perf_event_paranoid is %ld",
			  machine_setting("perf_event_paranoid", 2)),
		"use --wall, which needs no privilege; or run `sudo sysctl kernel.perf_event_paranoid=1`, or "
		"%s",
		privilege_cure(PRIVILEGE_PERFMON));
}

static struct error *open_stage(void *state)
{
	struct off_cpu *stage = state;
	return stage_describe_stored_events(&stage->base, &stage->metadata);
}

static struct error *arm(void *state)
{
	struct stage_context *context = ((struct stage *)state)->context;

	if (!scope_attaches(&context->plan->scope) || context->sampling.delay)
		return NULL;
	return first_waits_take(context->counters.events.items, &context->plan->scope,
				&context->synthesizer.records, context->notes);
}

static void put_word(uint8_t *at, uint64_t word)
{
	memcpy(at, &word, sizeof(word));
}

/*
 * Returns where the thread entered the kernel, or 0 for a kernel thread. Counts the chain's kernel entries.
 */
static uint64_t user_address(const struct sample *sample, size_t *kernel_entries)
{
	const struct sample_registers *registers = &sample->user_registers;

	for (size_t i = 0; i + 1 < sample->callchain.count; i++) {
		*kernel_entries = i;
		if (words_get(sample->callchain, i) == PERF_CONTEXT_USER)
			return words_get(sample->callchain, i + 1);
	}
	*kernel_entries = sample->callchain.count;
	for (unsigned bit = 0, index = 0; bit < 64 && index < registers->values.count; bit++) {
		const char *name = arch_register_name(arch_native(), bit);

		if (!(registers->mask >> bit & 1))
			continue;
		if (name && (!strcmp(name, "ip") || !strcmp(name, "pc")))
			return words_get(registers->values, index);
		index++;
	}
	return 0;
}

/* Every switch is in the kernel's scheduler, so the copy stands at the user's call instead, as in perf. */
static uint8_t *copy_as_user_sample(const struct record *record, const struct sample *sample)
{
	size_t entries, cut_at = record->size;
	uint64_t address = user_address(sample, &entries);
	size_t cut = address ? entries * sizeof(uint64_t) : 0;
	struct perf_event_header header = { record->type, record->misc, record->size - cut };
	uint8_t *copy = malloc(record->size);

	if (!copy)
		return NULL;
	if (cut)
		cut_at = sample->callchain.bytes - record->bytes;
	memcpy(mempcpy(copy, record->bytes, cut_at), record->bytes + cut_at + cut, header.size - cut_at);
	if (cut)
		put_word(copy + cut_at - sizeof(uint64_t), sample->callchain.count - entries);
	if (address) {
		header.misc = (header.misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
		put_word(copy + IP_AT, address);
	}
	memcpy(copy, &header, sizeof(header));
	return copy;
}

static struct error *hold_sample(struct off_cpu *stage, const struct record *record,
				 const struct event *event)
{
	struct sample sample;

	stage->taken++;
	if (!sample_decode(record, event, &sample) || sample.tid <= 0)
		return NULL;
	TRY_ALLOC(vector_push(&stage->marks, (struct mark){ sample.time, sample.pid, sample.tid,
							    .kind = sample.period == BLOCKED_THREAD_PERIOD
									    ? MARK_FOUND_BLOCKED
									    : MARK_SAMPLE }));
	vector_last(&stage->marks)->sample = copy_as_user_sample(record, &sample);
	TRY_ALLOC(vector_last(&stage->marks)->sample);
	return NULL;
}

static struct error *mark_record(void *state, const struct record *record, bool *passes)
{
	struct off_cpu *stage = state;
	const struct event *event = metadata_event_of(&stage->metadata, record);
	struct mark mark;
	uint64_t time;

	*passes = true;
	if (!record_time(record, event, &time))
		return NULL;
	stage->latest = max_u64(stage->latest, time);
	if (record->type == PERF_RECORD_SAMPLE) {
		*passes = event->index != 0;
		return *passes ? NULL : hold_sample(stage, record, event);
	}
	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		*passes = stage->base.context->sampling.switch_events;
	TRY_ALLOC(!mark_of_record(&stage->metadata, record, &mark) || vector_push(&stage->marks, mark));
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return stage_sift(state, records, size, mark_record);
}

/* The sample gets the time at which the wait ends, since an older one would break the order of rounds. */
static void write_wait(struct off_cpu *stage, struct waiter *waiter, uint64_t until)
{
	if (!waiter->since || until <= waiter->since)
		return;
	wait_store(waiter->sample, &(struct sample){ stage->metadata.events.items[0], .time = until,
						     .period = until - waiter->since });
	buffer_append(&stage->base.out, waiter->sample, record_at(waiter->sample, false).size);
	stage->first_start = stage->first_start ? min_u64(stage->first_start, waiter->since) : waiter->since;
	stage->last_end = max_u64(stage->last_end, until);
	stage->written += !waiter->has_piece;
	waiter->has_piece = true;
	waiter->since = until;
}

static void forget_wait(struct off_cpu *stage, struct waiter *waiter)
{
	stage->uncertain += waiter->since != 0;
	free(waiter->sample);
	waiter->sample = NULL;
	waiter->since = 0;
	waiter->has_piece = waiter->lost_frames = false;
}

static struct error *find_waiter(struct off_cpu *stage, int32_t tid, struct waiter **waiter)
{
	if ((*waiter = thread_table_find(&stage->waiters, tid)))
		return NULL;
	TRY_ALLOC(*waiter = calloc(1, sizeof(**waiter)));
	(*waiter)->tid = tid;

	struct error *error = thread_table_set(&stage->waiters, tid, *waiter);

	if (error)
		free(*waiter);
	return error;
}

static void remove_waiter(struct off_cpu *stage, struct waiter *waiter)
{
	thread_table_remove(&stage->waiters, waiter->tid, waiter);
	free(waiter->sample);
	free(waiter);
}

static struct error *apply(struct off_cpu *stage, struct mark *mark)
{
	struct waiter *waiter;

	if (mark->kind == MARK_LOSS) {
		vector_for_each(entry, &stage->waiters.entries.values)
			if (*entry)
				forget_wait(stage, *entry);
		return NULL;
	}
	TRY(find_waiter(stage, mark->tid, &waiter));
	waiter->last_time = mark->time;
	/* A thread that calls exec takes over the tid of the dead main thread. */
	if (mark->kind == MARK_BIRTH || mark->kind == MARK_EXEC || mark->kind == MARK_RENAME) {
		waiter->has_exited = false;
	} else if (mark->kind == MARK_FOUND_BLOCKED) {
		/* What the kernel has reported since the start is better. */
		if (!waiter->has_switched && !waiter->sample) {
			waiter->since = mark->time;
			waiter->sample = mark->sample;
		} else if (waiter->lost_frames) {
			free(waiter->sample);
			waiter->sample = mark->sample;
			waiter->lost_frames = false;
		} else {
			free(mark->sample);
		}
		mark->sample = NULL;
	} else if (mark->kind == MARK_BLOCKS && !waiter->since) {
		waiter->since = waiter->sample && !waiter->has_exited ? mark->time : 0;
	} else {
		if (mark->kind == MARK_RUNS) {
			write_wait(stage, waiter, mark->time);
			waiter->since = 0;
		}
		/* A thread with no earlier switch was found blocked only a moment before it did block. */
		if (!waiter->has_switched)
			waiter->since = 0;
		forget_wait(stage, waiter);
		waiter->has_switched = true;
		waiter->has_exited |= mark->kind == MARK_EXIT;
		waiter->sample = mark->sample;
		mark->sample = NULL;
	}
	return NULL;
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

/* Applies the marks up to `until`, and writes the waits that have by then lasted at least `min`. */
static struct error *advance(struct off_cpu *stage, uint64_t until, uint64_t min)
{
	size_t done = 0;

	vector_sort(&stage->marks, compare_marks);
	for (; done < stage->marks.count && stage->marks.items[done].time <= until; done++)
		TRY(apply(stage, &stage->marks.items[done]));
	vector_drop_first(&stage->marks, done);
	vector_for_each(entry, &stage->waiters.entries.values) {
		struct waiter *waiter = *entry;

		if (waiter && waiter->since && waiter->since + min <= until)
			write_wait(stage, waiter, until);
		else if (waiter && !waiter->since && waiter->last_time + FORGET_NANOSECONDS < until)
			remove_waiter(stage, waiter);
	}
	return thread_table_shrink(&stage->waiters);
}

static struct error *end_round(void *state)
{
	struct off_cpu *stage = state;

	TRY(advance(stage, stage->horizon, OFF_CPU_PIECE));
	stage->horizon = stage->latest;
	return NULL;
}

/*
 * Writes all waits up to the end of the segment. Those that go on continue in the next one. The totals count
 * what the kernel delivered, and are corrected to the waits that were written.
 */
static struct error *finish(void *state)
{
	struct off_cpu *stage = state;
	struct stage_context *context = stage->base.context;
	struct drain_totals *totals = &context->outcome->totals;

	if (context->has_failed)
		return NULL;
	TRY(advance(stage, max_u64(context->stopped, stage->latest), 0));
	totals->samples += stage->written - stage->taken;
	if (stage->last_end) {
		drain_totals_cover(totals, stage->first_start);
		drain_totals_cover(totals, stage->last_end);
	}
	/* What follows goes to another file. */
	vector_for_each(entry, &stage->waiters.entries.values)
		if (*entry)
			((struct waiter *)*entry)->has_piece = false;
	if (stage->uncertain)
		notes_add(context->notes,
			  "left out %" PRIu64 " of the waits, since records were lost while they lasted; "
			  "enlarge the ring buffers with -m, or use --call-graph fp",
			  stage->uncertain);
	stage->written = stage->taken = stage->uncertain = stage->first_start = stage->last_end = 0;
	return NULL;
}

/* Returns whether the sample had any. */
static bool drop_managed_frames(const struct off_cpu *stage, uint8_t *bytes)
{
	struct record record = record_at(bytes, false);
	struct sample sample;

	if (!sample_decode(&record, stage->metadata.events.items[0], &sample) || !sample.managed.count)
		return false;

	size_t head_at = sample.managed.bytes - bytes;
	struct perf_event_header header = { record.type, record.misc, head_at + sizeof(uint64_t) };

	put_word(bytes + head_at, managed_head(MANAGED_UNVERIFIED));
	memcpy(bytes, &header, sizeof(header));
	return true;
}

/* The next segment gives the numbers of managed functions to others, so waits that go on are read again. */
static struct error *restart(void *state)
{
	struct off_cpu *stage = state;

	vector_for_each(mark, &stage->marks)
		if (mark->sample)
			drop_managed_frames(stage, mark->sample);
	vector_for_each(entry, &stage->waiters.entries.values) {
		struct waiter *waiter = *entry;

		if (waiter && waiter->sample &&
		    (waiter->lost_frames = drop_managed_frames(stage, waiter->sample)))
			TRY_ALLOC(vector_push(&stage->base.context->carried_waits, waiter->tid));
	}
	return NULL;
}

static void destroy(void *state)
{
	struct off_cpu *stage = state;

	vector_for_each(mark, &stage->marks)
		free(mark->sample);
	vector_for_each(entry, &stage->waiters.entries.values)
		if (*entry)
			remove_waiter(stage, *entry);
	vector_free(&stage->marks);
	thread_table_free(&stage->waiters);
	metadata_free(&stage->metadata);
}

const struct stage_ops off_cpu_stage = {
	sizeof(struct off_cpu), .prepare = prepare, .open = open_stage, .arm = arm,	    .take = take,
	.end_round = end_round, .finish = finish,   .restart = restart, .destroy = destroy,
};
