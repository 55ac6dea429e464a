#include "record/counters/event_choice.h"

#include <errno.h>
#include <stdio.h>

#include "record/counters/open.h"
#include "record/heap/events.h"
#include "record/resident/events.h"
#include "record/waits/off_cpu.h"
#include "record/waits/wall_events.h"

static struct error *add_call_event(event_list *events, uint32_t copy_size)
{
	TRY(event_list_parse(events, "dummy:u"));

	struct event_spec *event = vector_last(events);

	event->attr.sample_period = 1;
	event->is_for_calls = event->stacks_given = true;
	event->stacks = copy_size > SAMPLING_ARGUMENTS_COPY ? STACKS_AUTO : STACKS_DWARF;
	event->stack_copy_size = copy_size;
	return NULL;
}

static struct error *open_listed(struct counters *counters, struct counter_request request)
{
	CLEANUP(vector_cleanup) event_list events = { 0 };

	if (request.sampling->off_cpu || request.sampling->wall)
		TRY(request.sampling->wall ? wall_add_timer(&events) : off_cpu_add_event(&events));
	vector_for_each(event, request.events) {
		TRY_ALLOC(vector_push(&events, *event));
		if (event == request.events->items)
			events.items->cgroup = event->cgroup;
	}
	if (request.sampling->call_copy_size)
		TRY(add_call_event(&events, request.sampling->call_copy_size));
	TRY(request.sampling->heap && request.scope->kind == SCOPE_COMMAND ? heap_events_add(&events) : NULL);
	TRY(request.sampling->heap ? resident_add_events(&events, !request.sampling->lacks_stack_copies)
				   : NULL);
	/* The file leaves these out, so they come last, and the others keep their indexes. */
	TRY(request.sampling->wall ? wall_add_tracepoints(&events) : NULL);
	request.events = &events;
	return counters_open(counters, &request);
}

static struct error *open_default(struct counters *counters, struct counter_request request, const char *name,
				  const char *cgroup)
{
	CLEANUP(vector_cleanup) event_list events = { 0 };

	TRY(event_list_parse(&events, name));
	vector_for_each(event, &events) {
		/* A precise address is from an earlier instant than the registers and the callchain. */
		event->best_precision = event->attr.type == PERF_TYPE_HARDWARE && !event->attr.precise_ip &&
					request.sampling->stacks == STACKS_NONE;
		event->cgroup = cgroup;
	}
	request.events = &events;
	counters_close(counters);
	return open_listed(counters, request);
}

static struct error *open_events(struct counters *counters, struct counter_request request,
				 const char *cgroup)
{
	/* Samples of CPU time would cost as much again as --heap does. */
	bool is_heap_alone = request.sampling->heap && !request.sampling->rate_given &&
			     request.sampling->default_event == DEFAULT_CYCLES;

	if (request.events->count || request.sampling->wall || is_heap_alone)
		return open_listed(counters, request);

	static const char *const names[] = { "cycles", "cycles:p", "cpu-clock", "dummy:u" };
	enum default_event choice = request.sampling->default_event;
	struct error *error = open_default(counters, request, names[choice], cgroup);

	if (!error || choice >= DEFAULT_TIMER || request.sampling->fields.branches ||
	    request.sampling->stacks == STACKS_LBR)
		return error;
	error_destroy(error);
	return open_default(counters, request, "cpu-clock", cgroup);
}

static bool lacks_cycles(const struct event_spec *event)
{
	struct perf_event_attr attr = { PERF_TYPE_HARDWARE, sizeof(attr), PERF_COUNT_HW_CPU_CYCLES,
					.disabled = true, .exclude_kernel = true };

	return event->attr.type == attr.type && event->attr.config == attr.config &&
	       counter_probe(&attr) == ENOENT;
}

/* The timer keeps the event's terms and levels. Its name must not pass it off as cycles. */
static struct error *replace_cycles(const event_list *named, event_list *events, struct notes *notes)
{
	vector_for_each(original, named) {
		TRY_ALLOC(vector_push(events, *original));
		if (!lacks_cycles(original))
			continue;

		struct event_spec *event = vector_last(events);

		event->attr.type = PERF_TYPE_SOFTWARE;
		event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
		event->attr.precise_ip = event->best_precision = false;
		event->takes_colon = event->attr.exclude_kernel == event->attr.exclude_user;
		snprintf(event->name, sizeof(event->name), "cpu-clock%s",
			 event->takes_colon	      ? ""
			 : event->attr.exclude_kernel ? ":u"
						      : ":k");
		notes_add(notes, "this machine has no hardware counter for %s, so %s is sampled instead",
			  original->name, event->name);
	}
	return NULL;
}

struct error *counters_open_best(struct counters *counters, struct counter_request request,
				 const char *cgroup, struct notes *notes)
{
	CLEANUP(vector_cleanup) event_list events = { 0 };

	if (request.sampling->replaces_cycles && !request.sampling->fields.branches) {
		TRY(replace_cycles(request.events, &events, notes));
		request.events = &events;
	}

	struct sampling plainer = *request.sampling;
	struct error *error = open_events(counters, request, cgroup);

	if (!error || !counters_unwound(counters))
		return error;
	error_destroy(error);
	counters_close(counters);
	plainer.lacks_stack_copies = true;
	request.sampling = &plainer;
	TRY(open_events(counters, request, cgroup));
	notes_add(notes,
		  "the kernel does not sample stack memory here, so stacks follow frame pointers; for those, "
		  "build C and C++ with -fno-omit-frame-pointer, and Rust with -C force-frame-pointers=yes");
	return NULL;
}
