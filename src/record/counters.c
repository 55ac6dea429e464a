#include "record/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/interner.h"
#include "record/counter_open.h"
#include "record/machine.h"
#include "record/refusal.h"

enum {
	/* A process that starts threads all the time never shows the same list twice. */
	MOST_LOOKS = 16
};

struct opening {
	struct counters *counters;
	const struct counter_request *request;
	struct interner seen; /* thread ids */
	bool has_tracker;
};

static struct event_role role_of(const struct opening *opening, const struct counter *counter)
{
	const struct counter_request *request = opening->request;

	return (struct event_role){
		.tracks = counter == counters_tracking(opening->counters),
		.only_tracks = counter->is_tracker,
		.is_named = opening->counters->events.count > 1 ||
			    (scope_attaches(request->scope) && !request->sampling->no_inherit),
		.starts_at_exec = request->scope->kind == SCOPE_COMMAND &&
				  (counter->is_tracker || !request->sampling->delay),
	};
}

/* Returns 0 or an errno. */
static int open_at(struct opening *opening, struct counter *counter, int32_t tid, int32_t cpu)
{
	struct open_site site = { tid, cpu, -1, -1 };
	size_t count = counter->ids.count;

	if (!vector_reserve(&counter->descriptors, count + 1) || !vector_reserve(&counter->ids, count + 1))
		return ENOMEM;

	int fd = count ? counter_open_attr(&counter->attr, site)
		       : counter_open_first(counter, opening->request->sampling, role_of(opening, counter),
					    site, &opening->counters->kernel_barred);

	if (fd < 0)
		return -fd;
	counter->descriptors.items[counter->descriptors.count++] = (struct descriptor){ fd, tid, cpu };
	return ioctl(fd, PERF_EVENT_IOC_ID, &counter->ids.items[counter->ids.count++]) ? errno : 0;
}

static bool runs_on(const struct opening *opening, const struct counter *counter, uint32_t cpu)
{
	const u32_vector *chosen = &opening->request->scope->cpus;

	/* A task may map its code on one CPU and run it on another. */
	return counter->is_tracker || !chosen->count || u32_vector_has(chosen, cpu);
}

static int open_on_cpus(struct opening *opening, struct counter *counter, int32_t tid)
{
	int errnum = 0;

	vector_for_each(cpu, opening->counters->cpus)
		if (!errnum && runs_on(opening, counter, *cpu))
			errnum = open_at(opening, counter, tid, (int32_t)*cpu);
	return errnum;
}

/* Whether to go on without this thread. */
static bool can_skip(struct opening *opening, int errnum)
{
	const struct scope *scope = opening->request->scope;

	if (scope->kind == SCOPE_USER && errnum == EACCES && machine_setting("perf_event_paranoid", 2) <= 2) {
		opening->counters->barred_threads++;
		return true;
	}
	/* A late thread with no room for a breakpoint has inherited it. */
	return scope_attaches(scope) &&
	       (errnum == ESRCH || (errnum == ENOSPC && opening->counters->late_threads));
}

static struct error *open_thread(struct opening *opening, int32_t tid)
{
	vector_for_each(counter, &opening->counters->events) {
		int errnum = open_on_cpus(opening, counter, tid);

		if (errnum && can_skip(opening, errnum))
			return NULL;
		if (errnum)
			return refusal_explain(errnum, counter->event.name, &counter->attr,
					       machine_setting("perf_event_paranoid", 2));
	}
	return NULL;
}

/* Sets `*found` if there was a thread that no earlier look has shown. */
static struct error *look_for_threads(struct opening *opening, bool is_late, bool *found)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };

	*found = false;
	TRY(scope_list_threads(opening->request->scope, &tids));
	vector_for_each(tid, &tids) {
		uint32_t known = interner_count(&opening->seen),
			 id = interner_add(&opening->seen, tid, sizeof(*tid));

		TRY_ALLOC(id != NO_ID);
		if (id < known)
			continue;
		opening->counters->late_threads += is_late && !opening->request->sampling->no_inherit;
		if (is_late && opening->request->skips_late_threads)
			continue;
		*found = true;
		TRY(open_thread(opening, (int32_t)*tid));
	}
	return NULL;
}

static struct error *attach(struct opening *opening)
{
	bool found = true;

	for (int look = 0; found && look < MOST_LOOKS; look++)
		TRY(look_for_threads(opening, look > 0, &found));
	vector_for_each(counter, &opening->counters->events) {
		if (counter->ids.count || counter->unsupported)
			continue;
		if (opening->request->scope->kind == SCOPE_TASKS)
			return error_new(ERROR_UNAVAILABLE,
					 "the target ended before sonde could attach to it");
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "user %u has no process that you may watch",
						 opening->request->scope->uid),
				       "start one first; another user's processes take root");
	}
	return NULL;
}

static struct error *list_counters(struct counters *counters, const struct counter_request *request)
{
	struct counter tracker = {
		.event = { "dummy:u",
			   { .type = PERF_TYPE_SOFTWARE,
			     .config = PERF_COUNT_SW_DUMMY,
			     .exclude_kernel = true,
			     .exclude_hv = true },
			   .levels_given = true },
		.is_tracker = true,
	};

	vector_for_each(event, request->events)
		TRY_ALLOC(vector_push(&counters->events, (struct counter){ .event = *event }));
	if (request->sampling->delay || request->scope->kind == SCOPE_CPUS)
		TRY_ALLOC(vector_push(&counters->events, tracker));
	return NULL;
}

struct error *counters_open(struct counters *counters, const struct counter_request *request)
{
	struct opening opening = { counters, request };

	*counters = (struct counters){ .cpus = request->cpus };
	TRY(list_counters(counters, request));
	if (!scope_attaches(request->scope))
		return open_thread(&opening, request->scope->kind == SCOPE_CPUS ? -1 : request->command);

	struct error *error = attach(&opening);

	interner_free(&opening.seen);
	return error;
}

const struct counter *counters_tracking(const struct counters *counters)
{
	return vector_last(&counters->events)->is_tracker ? vector_last(&counters->events)
							  : counters->events.items;
}

static void tell(const struct counter *counter, unsigned long order)
{
	vector_for_each(descriptor, &counter->descriptors)
		ioctl(descriptor->fd, order, 0);
}

void counters_start_tracking(const struct counters *counters)
{
	if (!counters_tracking(counters)->attr.enable_on_exec)
		tell(counters_tracking(counters), PERF_EVENT_IOC_ENABLE);
}

void counters_start(struct counters *counters, uint64_t delay)
{
	counters->start_time = clock_now(CLOCK_MONOTONIC) + delay;
	counters_start_if_due(counters);
}

void counters_start_if_due(struct counters *counters)
{
	if (!counters->start_time || clock_now(CLOCK_MONOTONIC) < counters->start_time)
		return;
	counters->start_time = 0;
	vector_for_each(counter, &counters->events)
		if (!counter->attr.enable_on_exec)
			tell(counter, PERF_EVENT_IOC_ENABLE);
}

void counters_stop(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		tell(counter, PERF_EVENT_IOC_DISABLE);
}

uint64_t counter_lost(const struct counter *counter, size_t position)
{
	struct {
		uint64_t value, id, lost;
	} reading;

	return read(counter->descriptors.items[position].fd, &reading, sizeof(reading)) == sizeof(reading)
		       ? reading.lost
		       : 0;
}

void counters_close(struct counters *counters)
{
	vector_for_each(counter, &counters->events) {
		vector_for_each(descriptor, &counter->descriptors)
			close(descriptor->fd);
		vector_free(&counter->descriptors);
		vector_free(&counter->ids);
	}
	vector_for_each(ring, &counters->rings) {
		ring_unmap(&ring->ring);
		close(ring->fd);
	}
	vector_free(&counters->rings);
	vector_free(&counters->events);
}
