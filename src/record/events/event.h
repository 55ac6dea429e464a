/*
 * perf's syntax for events:
 *
 *	cycles:u   r1a8   sched:sched_*   mem:0x601040/8:w   cpu/event=0x3c,period=9999/pp {cycles,branches}:S
 *
 * One word can stand for several events: a pattern of tracepoints, a PMU that the machine has several of,
 * or a generic event on a CPU with two kinds of core.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "format/perf_abi.h"

enum {
	EVENT_NAME_SIZE = 256,
	EVENT_MAX_PRECISE = 3
};

enum stack_method {
	STACKS_NONE,
	STACKS_FRAME_POINTERS,
	STACKS_DWARF,
	STACKS_AUTO, /* sampled much as for STACKS_DWARF, and unwound by the recorder */
	STACKS_LBR
};

/* The events that only `stat` knows, and the kernel does not count. */
enum tool_event {
	TOOL_NONE,
	TOOL_DURATION,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
	TOOL_END
};

/* The events of record/resident/events.h. */
enum resident_role {
	RESIDENT_NONE,
	RESIDENT_STACKS,
	RESIDENT_FAULTS
};

struct event_spec {
	char name[EVENT_NAME_SIZE]; /* as the user wrote it */
	struct perf_event_attr attr; /* only what the name, its terms and its modifiers say */
	bool levels_given; /* by :u, :k or :h */
	bool best_precision; /* :P */
	bool takes_colon; /* before a further modifier in `name` */
	bool is_member; /* of the group that the nearest earlier non-member leads */
	bool is_weak; /* :W, may leave its group */
	bool reads_values; /* :S; members then take no samples of their own */
	bool leads_group;
	bool is_off_cpu; /* see record/waits/off_cpu.h */
	bool is_wall, serves_wall; /* the timer and the tracepoints of record/waits/wall_events.h */
	bool is_heap; /* see record/heap/events.h */
	bool is_for_calls; /* the dummy of record/breakpoints/breakpoints.h, beside other events */
	enum resident_role resident_role; /* `attr` then has the fields that its samples need */
	bool is_more_of_word; /* the event before it came from the same word */

	/* The event's terms set these. */
	bool stacks_given, no_inherit;
	enum stack_method stacks;
	uint32_t stack_copy_size;

	/* These come from sysfs. */
	char cpus[EVENT_NAME_SIZE]; /* a list, or "" for all */
	bool is_uncore; /* belongs to no task */
	bool is_hybrid; /* belongs to one of several kinds of core */
	bool ignores_precision; /* its PMU takes any level, and has none */
	/* The bit of config2 without which its PMU cannot leave out a level; or 0. */
	uint64_t privilege_filter;
	uint64_t native_config; /* of a generic event on one kind of core: that PMU's own code for it; or 0 */
	double scale; /* or 0 */
	char unit[32];

	char tracepoint[EVENT_NAME_SIZE / 2]; /* its own name, or "" */
	enum tool_event tool;
	const char *filter; /* or NULL */
	const char *cgroup; /* up to a comma; or NULL */
};

typedef VECTOR(struct event_spec) event_list;

static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* A clock does, and so do cycles that are read with their running time. */
static inline bool attr_measures_cpu_time(const struct perf_event_attr *attr)
{
	return attr_is_clock(attr) ||
	       (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES &&
		attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

/* Appends the events of a comma-separated list. */
MUST_USE struct error *event_list_parse(event_list *events, const char *text);

/* The same for a list whose events have libpfm4's syntax: INST_RETIRED:ANY_P:c=1:u. */
MUST_USE struct error *event_list_parse_pfm(event_list *events, const char *text);

/* Confines the event to user space, and says so in its name as perf does. */
void event_limit_to_user(struct event_spec *event);

const char *tool_event_name(enum tool_event tool);
