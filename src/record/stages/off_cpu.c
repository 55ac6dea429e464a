#include "record/stages/off_cpu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/privilege.h"
#include "format/metadata.h"
#include "format/sample.h"
#include "record/counters/open.h"
#include "record/stages/first_waits.h"
#include "record/system/machine.h"

enum {
	/* Every sample starts: header, identifier, ip, tid, time, and then perhaps addr, cpu, period. */
	IP_AT = RECORD_HEADER_SIZE + 8,
	TIME_AT = IP_AT + 16
};

/* In the order in which they happen at one instant. */
enum mark_kind {
	MARK_BIRTH,
	MARK_FOUND_BLOCKED,
	MARK_SAMPLE,
	MARK_BLOCKS,
	MARK_PREEMPTED,
	MARK_RUNS,
	MARK_EXIT,
	MARK_LOSS
};

struct mark {
	uint64_t time;
	int32_t tid;
	enum mark_kind kind;
	uint8_t *sample; /* owned; only for MARK_SAMPLE and MARK_FOUND_BLOCKED */
};

struct waiter {
	uint8_t *sample; /* of its latest switch, or NULL */
	uint64_t since; /* 0 unless it is blocked */
	bool has_piece; /* a part of this wait is written */
	bool has_switched;
	bool has_exited; /* its last switch has no end */
};

struct off_cpu {
	struct metadata metadata; /* only its events */
	struct record_sink next;
	bool keeps_switches;
	size_t period_at;
	VECTOR(struct mark) marks;
	MAP(struct waiter) waiters; /* by tid */
	uint64_t latest, horizon; /* the latest time seen, now and at the end of the last round */
	uint64_t taken, written, uncertain;
	uint64_t first_start, last_end; /* of the waits written; 0 before the first */
	struct buffer out;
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

struct error *off_cpu_check(const struct scope *scope, const struct sampling *sampling)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attr),
					      .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					      .disabled = true };

	if (scope->cpus.count)
		return error_with_cure(error_new(ERROR_USAGE, "--off-cpu must see a thread wake on any CPU"),
				       "leave out -C");
	if (sampling->stacks == STACKS_LBR || sampling->fields.branches)
		return error_with_cure(error_new(ERROR_USAGE, "--off-cpu has no branch records"),
				       "use --call-graph auto, fp or dwarf, without -b or -j");

	int fd = counter_open_attr(&attr, (struct open_args){ .cpu = -1, .leader_fd = -1, .cgroup_fd = -1 });

	if (fd >= 0)
		close(fd);
	if (fd != -EACCES)
		return NULL;
	return error_with_cure(
		error_new(ERROR_UNAVAILABLE,
			  "--off-cpu samples context switches, which happen in the kernel, and "
			  "kernel.perf_event_paranoid is %ld",
			  machine_setting("perf_event_paranoid", 2)),
		"run `sudo sysctl kernel.perf_event_paranoid=1`, or %s", privilege_cure(PRIVILEGE_PERFMON));
}

struct error *off_cpu_create(const struct writer_header *header, bool keeps_switches, struct off_cpu **stage)
{
	*stage = calloc(1, sizeof(**stage));
	TRY_ALLOC(*stage);
	(*stage)->metadata.path = "the recording";
	(*stage)->keeps_switches = keeps_switches;
	(*stage)->period_at = TIME_AT + (header->events->attr.sample_type & PERF_SAMPLE_ADDR ? 24 : 16);
	for (const struct writer_event *event = header->events; event < header->events + header->event_count;
	     event++)
		TRY(metadata_add_event(&(*stage)->metadata,
				       cursor_over(&event->attr, event->attr.size, false),
				       cursor_over(event->ids, event->id_count * sizeof(uint64_t), false)));
	return NULL;
}

static void put_word(uint8_t *at, uint64_t word)
{
	memcpy(at, &word, sizeof(word));
}

/* Where the thread entered the kernel; 0 for a kernel thread. Sets `*kernel_entries` of the callchain. */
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

/* The idle task has tid 0, and a thread that is as good as gone has -1. */
static struct error *add_mark(struct off_cpu *stage, enum mark_kind kind, int32_t tid, uint64_t time)
{
	if (tid > 0 || kind == MARK_LOSS)
		TRY_ALLOC(vector_push(&stage->marks, (struct mark){ time, tid, kind }));
	return NULL;
}

static struct error *hold_sample(struct off_cpu *stage, const struct record *record,
				 const struct event *event)
{
	struct sample sample;

	stage->taken++;
	if (!sample_decode(record, event, &sample) || sample.tid <= 0)
		return NULL;
	TRY(add_mark(stage, sample.period == FIRST_WAIT_PERIOD ? MARK_FOUND_BLOCKED : MARK_SAMPLE, sample.tid,
		     sample.time));
	vector_last(&stage->marks)->sample = copy_as_user_sample(record, &sample);
	TRY_ALLOC(vector_last(&stage->marks)->sample);
	return NULL;
}

static enum mark_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return MARK_RUNS;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? MARK_PREEMPTED : MARK_BLOCKS;
}

static struct error *observe(struct off_cpu *stage, const struct record *record, bool *passes)
{
	const struct event *event = metadata_event_of(&stage->metadata, record);
	struct task_record task;
	uint64_t time;

	*passes = true;
	if (!record_time(record, event, &time))
		return NULL;
	stage->latest = max_u64(stage->latest, time);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		*passes = event->index != 0;
		return *passes ? NULL : hold_sample(stage, record, event);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		*passes = stage->keeps_switches;
		return add_mark(stage, kind_of_switch(record->misc), record_read_stamp(record, event).tid,
				time);
	case PERF_RECORD_COMM: /* a thread that calls exec takes over the tid of the dead main thread */
		return add_mark(stage, MARK_BIRTH, record_read_stamp(record, event).tid, time);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return record_read_task(record, &task)
			       ? add_mark(stage, record->type == PERF_RECORD_FORK ? MARK_BIRTH : MARK_EXIT,
					  task.tid, time)
			       : NULL;
	case PERF_RECORD_LOST:
		return add_mark(stage, MARK_LOSS, 0, time);
	default:
		return NULL;
	}
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct off_cpu *stage = context;
	bool passes;

	for (struct record record = { 0 }; records_next(records, size, &record);) {
		TRY(observe(stage, &record, &passes));
		if (passes)
			buffer_append(&stage->out, record.bytes, record.size);
	}
	return sink_flush(&stage->next, &stage->out);
}

/* The sample gets the time at which the wait ends, since an older one would break the order of rounds. */
static void write_wait(struct off_cpu *stage, struct waiter *waiter, uint64_t until)
{
	if (!waiter->since || until <= waiter->since)
		return;
	put_word(waiter->sample + TIME_AT, until);
	put_word(waiter->sample + stage->period_at, until - waiter->since);
	buffer_append(&stage->out, waiter->sample, record_at(waiter->sample, false).size);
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
	waiter->has_piece = false;
}

static struct error *apply(struct off_cpu *stage, struct mark *mark)
{
	if (mark->kind == MARK_LOSS) {
		vector_for_each(waiter, &stage->waiters.values)
			forget_wait(stage, waiter);
		return NULL;
	}

	struct waiter *waiter = map_put(&stage->waiters, &mark->tid);

	TRY_ALLOC(waiter);
	if (mark->kind == MARK_BIRTH) {
		waiter->has_exited = false;
	} else if (mark->kind == MARK_FOUND_BLOCKED) {
		/* What the kernel has reported since the start is better. */
		if (!waiter->has_switched && !waiter->sample) {
			waiter->since = mark->time;
			waiter->sample = mark->sample;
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
		/* Without an earlier switch, it was found blocked only a moment before it did block. */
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
	vector_for_each(waiter, &stage->waiters.values)
		if (waiter->since + min <= until)
			write_wait(stage, waiter, until);
	return sink_flush(&stage->next, &stage->out);
}

static struct error *end_round(void *context)
{
	struct off_cpu *stage = context;

	TRY(advance(stage, stage->horizon, OFF_CPU_PIECE));
	stage->horizon = stage->latest;
	return sink_end_round(&stage->next);
}

struct record_sink off_cpu_sink(struct off_cpu *stage, struct record_sink next)
{
	stage->next = next;
	return (struct record_sink){ take, end_round, stage };
}

struct error *off_cpu_flush(struct off_cpu *stage, uint64_t now, struct drain_totals *totals,
			    struct notes *notes)
{
	TRY(advance(stage, max_u64(now, stage->latest), 0));
	totals->samples += stage->written - stage->taken;
	if (stage->last_end) {
		drain_totals_cover(totals, stage->first_start);
		drain_totals_cover(totals, stage->last_end);
	}
	/* What follows goes to another file. */
	vector_for_each(waiter, &stage->waiters.values)
		waiter->has_piece = false;
	if (stage->uncertain)
		notes_add(notes,
			  "left out %" PRIu64 " of the waits, since records were lost while they lasted; "
			  "enlarge the ring buffers with -m, or use --call-graph fp",
			  stage->uncertain);
	stage->written = stage->taken = stage->uncertain = stage->first_start = stage->last_end = 0;
	return NULL;
}

void off_cpu_destroy(struct off_cpu *stage)
{
	if (!stage)
		return;
	vector_for_each(mark, &stage->marks)
		free(mark->sample);
	vector_for_each(waiter, &stage->waiters.values)
		free(waiter->sample);
	vector_free(&stage->marks);
	map_free(&stage->waiters);
	metadata_free(&stage->metadata);
	buffer_free(&stage->out);
	free(stage);
}
