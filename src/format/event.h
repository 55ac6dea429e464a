/* One event of a recording: its attr in this machine's byte order, and what follows from it. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "format/perf_abi.h"

/* perf's name for a group that was given none. */
#define ANONYMOUS_GROUP "{anon_group}"

/* What a sample of an event stands for. */
enum sample_meaning {
	SAMPLE_IS_COUNT,
	SAMPLE_IS_WAIT, /* a stretch off the CPU, which ends at the sample's time */
	SAMPLE_IS_WALL, /* a share of a thread's elapsed time; see format/wall.h */
	SAMPLE_IS_CALL, /* an entry into a function, for `values --function` */
	SAMPLE_IS_BLOCK /* an allocation (format/heap.h), or pages that became resident */
};

/* What an event's periods count. */
enum unit {
	UNIT_EVENTS,
	UNIT_NANOSECONDS,
	UNIT_BYTES
};

struct event {
	uint32_t index; /* among the recording's events */
	const char *name; /* set by event_set_name(), with the next four */
	enum sample_meaning meaning;
	enum unit unit;
	bool counts_cycles;
	bool is_ibs; /* AMD's instruction-based sampling */
	struct perf_event_attr attr; /* the fields that this build knows; those that the file lacks are 0 */
	uint32_t attr_size; /* in the file */
	u64_vector ids;
	uint32_t leader; /* the index of its group's leader, or its own */
	const char *group_name; /* or NULL */
	/*
	 * The event that this one is merged into, and the next event merged into that; or NULL. See
	 * engine/hybrid.h.
	 */
	const struct event *merged_into, *next_merged;
	bool defers_callchains;
	bool is_unwound; /* by its recorder; see CHUNK_UNWOUND_STACKS */
	bool has_managed_frames; /* some of its samples may; see format/managed.h */
	bool swapped;

	/* Where to peek without decoding, in 8-byte words; -1 if the field is not there. */
	int8_t sample_time_word, sample_id_word; /* from the start of a sample's body */
	int8_t stamp_time_word, stamp_id_word; /* back from the end of any other record: 1 is the last word */
	uint8_t stamp_words;
};

/* Fills a zeroed event from an attr of any size. */
void event_read_attr(struct event *event, struct cursor attr);

/* Followed by its id, the name of a tracepoint until the recording gives it one. */
#define UNNAMED_TRACEPOINT "tracepoint:"

/* The name that perf gives an event that the file does not name, such as "cycles:u". NULL without memory. */
const char *event_default_name(const struct perf_event_attr *attr, struct arena *arena);

/* A recording has no field for an event's meaning, so these names mark it. */
#define OFF_CPU_EVENT "offcpu-time"
#define WALL_EVENT "wall-time"
#define CRITICAL_PATH_EVENT "critical-path" /* what a reader calls the part of WALL_EVENT on that path */
#define HEAP_ALLOCATED_EVENT "heap-allocated"
#define HEAP_PEAK_EVENT "heap-peak"
#define HEAP_LIVE_EVENT "heap-live"
#define RESIDENT_GROWTH_EVENT "resident-growth" /* see record/resident/events.h */
#define RESIDENT_KEPT_EVENT "resident-kept"
#define CALL_EVENT "function-entries"
#define WEIGHED_CALL_EVENT CALL_EVENT ":" /* what a reader calls it, followed by the name of the weight */
#define CALL_DURATION "duration" /* such a name */

/* Also sets the event's meaning and unit, from the name and the attr. The name is not copied. */
void event_set_name(struct event *event, const char *name);

/* A wait is written in pieces of at least so many nanoseconds, which bounds what a killed recorder loses. */
#define OFF_CPU_PIECE 1000000000ULL

/* The name of what its periods are, if they are values of calls; else NULL. */
const char *event_call_weight(const struct event *event);

static inline bool event_is_off_cpu(const struct event *event)
{
	return event->meaning == SAMPLE_IS_WAIT;
}

static inline bool event_is_wall(const struct event *event)
{
	return event->meaning == SAMPLE_IS_WALL;
}

static inline bool event_is_heap(const struct event *event)
{
	return event->meaning == SAMPLE_IS_BLOCK;
}

/* The event that the samples of this one are shown under. */
static inline const struct event *event_merged(const struct event *event)
{
	return event->merged_into ? event->merged_into : event;
}

/* Recorders add such an event only to carry the sideband records. */
static inline bool event_is_dummy(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY &&
	       !event_is_heap(event);
}

static inline bool event_samples(const struct event *event, uint64_t fields)
{
	return (event->attr.sample_type & fields) == fields;
}

static inline bool event_counts_cpu_time(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
							  event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Whether its periods are nanoseconds, on a CPU or off it. */
static inline bool event_counts_time(const struct event *event)
{
	return event->unit == UNIT_NANOSECONDS;
}

/* "nanoseconds" or "bytes"; NULL for a count of events. */
const char *event_unit_name(const struct event *event);

/* Whether its branch stacks are call stacks (--call-graph lbr). */
static inline bool event_has_branch_call_stacks(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_BRANCH_STACK) &&
	       (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* Whether its samples carry the native callers in some form. */
static inline bool event_has_native_stacks(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_CALLCHAIN) || event_has_branch_call_stacks(event) ||
	       event_samples(event, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
}

static inline bool event_has_stacks(const struct event *event)
{
	return event_has_native_stacks(event) || event->has_managed_frames;
}
