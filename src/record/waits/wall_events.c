#include "record/waits/wall_events.h"

#include <stdio.h>
#include <sys/stat.h>

#include "format/sample.h"
#include "record/counters/open.h"
#include "record/system/tracefs.h"

#define WAKING "sched:sched_waking"
#define NEW_TASK "task:task_newtask"
#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, which the kernel fixes */

enum {
	/* The offsets of fields in the tracepoints' data. All tracepoints have the first two. */
	FLAGS_AT = 2,
	CURRENT_AT = 4,
	NEW_TASK_AT = 8,
	WOKEN_AT = 24,

	IN_HARDIRQ = 0x08,
	IN_SOFTIRQ = 0x10,
	IN_NMI = 0x40
};

struct error *wall_add_timer(event_list *events)
{
	TRY(event_list_parse(events, "cpu-clock"));
	snprintf(vector_last(events)->name, EVENT_NAME_SIZE, WALL_EVENT);
	vector_last(events)->is_wall = true;
	return NULL;
}

bool wall_has_own_thread_ids(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}

/* A real-time kernel has more fields ahead of the ones that are read here. */
static struct error *add_tracepoint(event_list *events, const char *name)
{
	size_t count = events->count;

	TRY(error_tolerate(event_list_parse(events, name)));
	if (events->count == count)
		return NULL;

	struct event_spec *event = vector_last(events);
	struct perf_event_attr attr = { event->attr.type, sizeof(attr), event->attr.config,
					.sample_type = PERF_SAMPLE_RAW, .disabled = true };

	event->attr.sample_period = 1;
	event->levels_given = event->stacks_given = event->serves_wall = true;
	event->stacks = STACKS_NONE;
	if (counter_probe(&attr) || tracefs_has_field(name, "common_preempt_lazy_count"))
		events->count = count;
	return NULL;
}

struct error *wall_add_tracepoints(event_list *events)
{
	size_t count = events->count;

	TRY(add_tracepoint(events, WAKING));
	return events->count > count && wall_has_own_thread_ids() ? add_tracepoint(events, NEW_TASK) : NULL;
}

bool mark_of_tracepoint(const struct event_spec *event, const struct sample *sample, struct mark *mark)
{
	bool is_waking = !strcmp(event->tracepoint, WAKING);
	size_t other_at = is_waking ? WOKEN_AT : NEW_TASK_AT;
	const uint8_t *data = sample->raw.bytes;

	if (sample->raw.size < other_at + sizeof(uint32_t) || sample->tid <= 0)
		return false;
	*mark = (struct mark){ sample->time,
			       sample->pid,
			       sample->tid,
			       (int32_t)load_u32(data + other_at, false),
			       sample->cpu,
			       is_waking ? MARK_WAKE : MARK_NEW_TASK,
			       data[FLAGS_AT] & (IN_HARDIRQ | IN_NMI) ? MARK_IN_INTERRUPT
			       : data[FLAGS_AT] & IN_SOFTIRQ	      ? MARK_IN_SOFTIRQ
								      : MARK_IN_TASK,
			       .value = load_u32(data + CURRENT_AT, false) };
	return true;
}
