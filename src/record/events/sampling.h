/* How to sample: the choices that all events of a recording share, and the attr that follows from them. */
#pragma once

#include <time.h>

#include "record/events/event.h"
#include "record/events/sample_fields.h"

enum {
	/* Near perf's 4000, but far out of step with loops that run at round rates, from 50 Hz to 20 kHz. */
	SAMPLING_DEFAULT_FREQUENCY = 3919,
	/* A sample with managed frames costs four to ten times as much. This rate is out of step too. */
	SAMPLING_RUNTIME_FREQUENCY = 233,
	/* With --wall, samples only divide the running time, and the switches have a cost of their own. */
	SAMPLING_WALL_FREQUENCY = 977,
	SAMPLING_MAX_STACK_COPY = 65528,
	/* What the hit of a breakpoint keeps of its stack after unwinding, for the arguments there. */
	SAMPLING_ARGUMENTS_COPY = 192
};

/* What is sampled if no event is named. Each of the first two falls back on the timer. */
enum default_event {
	DEFAULT_CYCLES,
	DEFAULT_PEBS, /* at its first level, where the address is the one that the registers go with */
	DEFAULT_TIMER,
	DEFAULT_DUMMY
};

#define DELAY_UNTIL_ENABLED (UINT64_C(1) << 62)

struct sampling {
	enum default_event default_event;
	bool replaces_cycles; /* a named `cycles` falls back on the timer too */
	bool only_counts; /* for `stat`: there are no samples and no ring buffers */
	uint64_t frequency; /* samples a second, or 0 if `period` counts */
	uint64_t period;
	bool rate_given; /* if not, breakpoints and tracepoints sample every hit */
	enum stack_method stacks;
	uint32_t stack_copy_size; /* for STACKS_DWARF and STACKS_AUTO; 0 is the latter's default */
	bool lacks_stack_copies; /* the kernel refuses them, so STACKS_AUTO follows frame pointers */
	uint16_t max_frames; /* 0 leaves it to the kernel */
	clockid_t clock;
	uint64_t ring_size; /* bytes for each CPU, a power of two; 0 chooses by the rate */
	bool spares_locked_memory; /* where that is scarce, the ring buffers leave half for others */
	struct sample_fields fields;
	uint64_t delay; /* nanoseconds until the events start, or DELAY_UNTIL_ENABLED */
	bool can_pause; /* by --control, so tasks and mappings need an event of their own */
	bool no_inherit;
	bool user_only, kernel_only;
	bool user_stacks_only, kernel_stacks_only;
	bool switch_events, namespaces;
	bool thread_counts; /* an inherited event reports its value when its thread ends */
	bool off_cpu; /* adds its event before the others */
	bool wall; /* likewise, and in place of the default event */
	bool heap; /* adds its events after the others, and needs no other */
	uint32_t call_copy_size; /* unless 0, adds an event for the hits of breakpoints, with such stack
				    copies */
	/*
	 * Unless 0, there are no samples but the hits of breakpoints, and a ring buffer is to hold so many.
	 */
	uint32_t hits_in_ring;
	uint32_t max_hit_copy; /* the most stack that such a hit copies */
	bool identifier; /* samples name their event even if there is only one */
	bool wakes_readers; /* see record/managed/event_set.h */
};

static inline bool sampling_is_of_hits(const struct sampling *sampling, const struct event_spec *event)
{
	return event->is_for_calls || sampling->hits_in_ring;
}

/* Whether the file needs the mappings that hold no code. */
static inline bool sampling_stores_data_mappings(const struct sampling *sampling)
{
	return sampling->fields.data_address || sampling->stacks == STACKS_DWARF || sampling->hits_in_ring ||
	       sampling->call_copy_size > sizeof(uint64_t);
}

/* These parse the values of --call-graph, -k and -m. */
MUST_USE struct error *sampling_parse_stacks(struct sampling *sampling, const char *text);
MUST_USE struct error *sampling_parse_clock(struct sampling *sampling, const char *text);
MUST_USE struct error *sampling_parse_ring_size(struct sampling *sampling, const char *text);

/* Returns the method of taking stacks that the event ends up with. */
enum stack_method sampling_stacks_of(const struct sampling *sampling, const struct event_spec *event);

/* Returns the bytes of stack that the event is meant to copy, if it copies any. */
uint32_t sampling_wanted_copy(const struct sampling *sampling, const struct event_spec *event);

/*
 * Returns the bytes of stack that the event can copy. The default shrinks so that no samples are lost to the
 * rate in `attr` or to small ring buffers. A size that was given shrinks only if no sample would fit. A
 * `ring_size` of 0 stands for ample ring buffers.
 */
uint32_t sampling_fit_copy(const struct sampling *sampling, const struct event_spec *event,
			   const struct perf_event_attr *attr, uint64_t ring_size);

/* What an event has to do because of the others and the target. */
struct event_role {
	bool tracks; /* it reports tasks and mappings */
	bool only_tracks;
	bool is_named; /* its samples carry the id of their descriptor */
	bool starts_at_exec;
	const struct perf_event_attr *leader; /* of its group, or NULL */
};

struct perf_event_attr sampling_attr(const struct sampling *sampling, const struct event_spec *event,
				     struct event_role role);

/*
 * Returns a generous guess at the bytes a second that an event writes on a busy CPU. `guessed_rate` stands
 * for its samples a second if they depend on the program.
 */
uint64_t sampling_data_rate(const struct perf_event_attr *attr, uint64_t guessed_rate);

/* Returns a frequency just below a round `limit` that, like the default, is out of step with round rates. */
uint64_t sampling_frequency_below(uint64_t limit);

/* Lowers a default frequency to that of runtimes. Data addresses keep theirs, since sharing needs them close
 * in time. */
static inline void sampling_slow_for_runtime(struct sampling *sampling)
{
	if (!sampling->rate_given && !sampling->fields.data_address)
		sampling->frequency = min_u64(sampling->frequency, SAMPLING_RUNTIME_FREQUENCY);
}
