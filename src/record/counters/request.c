#include "record/counters/request.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/interner.h"
#include "base/privilege.h"
#include "record/counters/open.h"
#include "record/counters/refusal.h"
#include "record/counters/rings.h"
#include "record/system/cgroup.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

enum {
	/* A process that starts threads all the time never shows the same list twice. */
	MAX_THREAD_SCANS = 16,
	SPARE_DESCRIPTORS = 128 /* for all else that a recording opens */
};

struct opening {
	struct counters *counters;
	const struct counter_request *request;
	struct interner seen; /* thread ids */
	int last_fd;
};

/* Returns the event's group leader, or NULL for an event that stands alone or leads. */
static const struct counter *leader_of(const struct counter *counter)
{
	if (!counter->event.is_member)
		return NULL;
	while (counter->event.is_member)
		counter--;
	return counter->unsupported ? NULL : counter;
}

/* The leader's descriptors for a thread are opened just before its members'. */
static int leader_fd(const struct counter *counter, struct open_args args)
{
	const struct counter *leader = leader_of(counter);

	for (size_t i = leader ? leader->descriptors.count : 0; i-- > 0;)
		if (leader->descriptors.items[i].tid == args.tid &&
		    leader->descriptors.items[i].cpu == args.cpu)
			return leader->descriptors.items[i].fd;
	return -1;
}

static struct event_role role_of(const struct opening *opening, const struct counter *counter)
{
	const struct counter_request *request = opening->request;
	const struct counter *leader = leader_of(counter);

	return (struct event_role){
		.tracks = counter == counters_tracking(opening->counters),
		.only_tracks = counter->is_tracker,
		.is_named = opening->counters->events.count > 1 ||
			    (scope_attaches(request->scope) && !request->sampling->no_inherit),
		.starts_at_exec = request->scope->kind == SCOPE_COMMAND && !counter->event.is_uncore &&
				  (counter->is_tracker || !request->sampling->delay),
		.leader = leader ? &leader->attr : NULL,
	};
}

static int open_first(struct opening *opening, struct counter *counter, struct open_args args)
{
	for (;;) {
		int fd = counter_open_first(counter, opening->request->sampling, role_of(opening, counter),
					    args, &opening->counters->kernel_barred);

		if (fd != -EINVAL || !counter->event.is_weak || args.leader_fd < 0)
			return fd;
		counter->event.is_member = counter->event.reads_values = false;
		args.leader_fd = -1;
	}
}

/* Returns 0 or an errno. */
static int open_at(struct opening *opening, struct counter *counter, struct open_args args)
{
	size_t count = counter->ids.count;

	if (!vector_reserve(&counter->descriptors, count + 1) || !vector_reserve(&counter->ids, count + 1))
		return ENOMEM;
	args.leader_fd = leader_fd(counter, args);

	int fd = count ? counter_open_attr(&counter->attr, args) : open_first(opening, counter, args);

	if (fd < 0)
		return -fd;
	opening->last_fd = fd;
	counter->descriptors.items[counter->descriptors.count++] =
		(struct descriptor){ fd, args.tid, args.cpu, NO_ID };
	return ioctl(fd, PERF_EVENT_IOC_ID, &counter->ids.items[counter->ids.count++]) ? errno : 0;
}

static bool runs_on(const struct opening *opening, const struct counter *counter, uint32_t cpu)
{
	const u32_vector *chosen = &opening->request->scope->cpus;

	if (counter->cpus.count && !u32_vector_has(&counter->cpus, cpu))
		return false;
	/* A task may map its code on one CPU and run it on another. */
	return counter->is_tracker || counter->event.is_uncore || !chosen->count ||
	       u32_vector_has(chosen, cpu);
}

static int open_on_cpus(struct opening *opening, struct counter *counter, struct open_args args)
{
	int errnum = 0;

	if (args.tid >= 0 && opening->request->sampling->only_counts)
		return open_at(opening, counter, args);
	vector_for_each(cpu, opening->counters->cpus) {
		args.cpu = (int32_t)*cpu;
		if (!errnum && runs_on(opening, counter, *cpu))
			errnum = open_at(opening, counter, args);
	}
	return errnum;
}

static bool is_named(const struct scope *scope, int32_t tid)
{
	struct proc_status status;

	return u32_vector_has(&scope->tids, tid) ||
	       (proc_read_status(tid, &status) && u32_vector_has(&scope->pids, status.pid));
}

/* Returns whether to go on without this thread. */
static bool can_skip(struct opening *opening, const struct counter *counter, int32_t tid, int errnum)
{
	const struct scope *scope = opening->request->scope;

	if (errnum == EACCES &&
	    (scope->kind == SCOPE_USER || (scope->has_descendants && !is_named(scope, tid))) &&
	    refusal_is_about_task(&counter->attr, machine_setting("perf_event_paranoid", 2))) {
		opening->counters->denied_threads++;
		return true;
	}
	/* A late thread with no room for a breakpoint has inherited it. */
	return scope_attaches(scope) &&
	       (errnum == ESRCH || (errnum == ENOSPC && opening->counters->late_threads));
}

static bool is_lacking(const struct counter *counter, int errnum)
{
	if (counter->ids.count || counter->attr.type == PERF_TYPE_BREAKPOINT ||
	    (counter->event.cgroup && counter->attr.type == PERF_TYPE_SOFTWARE))
		return false;
	/* A member that the PMU knows but has no room for is refused with EINVAL. */
	return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV || errnum == ENXIO ||
	       (errnum == EINVAL && !leader_of(counter));
}

static struct error *set_filter(const struct counter *counter, size_t from)
{
	for (size_t i = from; counter->event.filter && i < counter->descriptors.count; i++)
		if (ioctl(counter->descriptors.items[i].fd, PERF_EVENT_IOC_SET_FILTER, counter->event.filter))
			return error_with_cure(error_system(errno,
							    "the kernel refuses the filter '%s' for %s",
							    counter->event.filter, counter->event.name),
					       "compare fields with values, as in 'fd == 1 && count > 100'; "
					       "`sonde list --details %s` names the fields",
					       counter->event.tracepoint);
	return NULL;
}

static struct error *open_counter(struct opening *opening, struct counter *counter, int32_t tid,
				  bool *skipped)
{
	CLEANUP(file_close) int cgroup_fd = -1;
	size_t before = counter->ids.count;

	if (counter->unsupported || counter->event.tool || (counter->event.is_uncore && before))
		return NULL;
	if (counter->event.cgroup)
		TRY(cgroup_open(counter->event.cgroup, &cgroup_fd));

	struct open_args args = { counter->event.is_uncore ? -1 : tid, -1, -1, cgroup_fd };
	int errnum = open_on_cpus(opening, counter, args);

	*skipped = errnum && can_skip(opening, counter, tid, errnum);
	counter->unsupported =
		errnum && opening->request->sampling->only_counts && is_lacking(counter, errnum);
	if (!errnum || *skipped || counter->unsupported)
		return set_filter(counter, before);
	return refusal_explain(
		&(struct refusal){ errnum, counter->event.name, &counter->attr,
				   machine_setting("perf_event_paranoid", 2), .whole_cpu = args.tid < 0,
				   .attached_thread = scope_attaches(opening->request->scope) ? tid : 0,
				   .in_group = leader_of(counter), .in_cgroup = cgroup_fd >= 0 });
}

static struct error *open_thread(struct opening *opening, int32_t tid)
{
	bool skipped = false;

	vector_for_each(counter, &opening->counters->events)
		if (!skipped)
			TRY(open_counter(opening, counter, tid, &skipped));
	return NULL;
}

static struct error *make_room_for_thread(struct opening *opening)
{
	struct counters *counters = opening->counters;
	bool only_counts = opening->request->sampling->only_counts;
	size_t needed = (counters->events.count + 1) * (only_counts ? 1 : counters->cpus->count);

	if (!opening->last_fd || descriptor_limit_allows(opening->last_fd + needed + SPARE_DESCRIPTORS))
		return NULL;
	opening->last_fd = 0;
	if (!only_counts)
		TRY(counters_open_rings(counters));
	return counters_move_to_holder(counters);
}

/* Sets `*found` if there was a thread that no earlier scan has shown. */
static struct error *scan_threads(struct opening *opening, bool is_late, bool *found)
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
		TRY(make_room_for_thread(opening));
		TRY(open_thread(opening, (int32_t)*tid));
	}
	return NULL;
}

static struct error *attach(struct opening *opening)
{
	bool found = true;

	for (int scan = 0; found && scan < MAX_THREAD_SCANS; scan++)
		TRY(scan_threads(opening, scan > 0, &found));
	vector_for_each(counter, &opening->counters->events) {
		if (counter->ids.count || counter->unsupported || counter->event.tool)
			continue;
		if (opening->request->scope->kind == SCOPE_TASKS)
			return error_new(ERROR_UNAVAILABLE,
					 "the target ended before sonde could attach to it");
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "user %u has no process that you may monitor",
						 opening->request->scope->uid),
				       "start one first; another user's processes need root");
	}
	return NULL;
}

/* Returns whether the first event cannot be trusted to see every task and mapping from the start. */
static bool needs_tracker(const struct counter_request *request)
{
	const struct event_spec *first = request->events->items;

	return !request->sampling->only_counts &&
	       (request->sampling->delay || request->sampling->can_pause ||
		request->scope->kind == SCOPE_CPUS || first->is_hybrid || first->is_uncore ||
		(request->sampling->wakes_readers && request->scope->cpus.count) ||
		((first->no_inherit || first->reads_values) && !request->sampling->no_inherit));
}

static struct error *list_counters(struct counters *counters, const struct counter_request *request)
{
	struct counter tracker = {
		.event = { "dummy:u",
			   { .type = PERF_TYPE_SOFTWARE,
			     .config = PERF_COUNT_SW_DUMMY,
			     .sample_period = 1,
			     .exclude_kernel = true,
			     .exclude_hv = true },
			   .levels_given = true },
		.is_tracker = true,
	};

	vector_for_each(event, request->events) {
		struct counter counter = {
			.event = *event,
			.is_unwound = !request->sampling->only_counts &&
				      sampling_stacks_of(request->sampling, event) == STACKS_AUTO,
			.stored_registers = event->is_heap ? 0 : request->sampling->fields.user_registers,
		};

		if (sampling_is_of_hits(request->sampling, event)) {
			counter.stored_registers |= sample_fields_general_registers();
			counter.stored_copy = SAMPLING_ARGUMENTS_COPY;
		}
		TRY_ALLOC(vector_push(&counters->events, counter));
		TRY(cpu_list_parse(&vector_last(&counters->events)->cpus, event->cpus));
	}
	if (needs_tracker(request))
		TRY_ALLOC(vector_push(&counters->events, tracker));
	return NULL;
}

/* -C can leave out a whole kind of core. */
static struct error *drop_unopened(struct counters *counters)
{
	bool had_some = counters->events.count;
	size_t kept = 0;

	vector_for_each(counter, &counters->events) {
		if (counter->ids.count || counter->unsupported || counter->event.tool)
			counters->events.items[kept++] = *counter;
		else
			counter_free(counter);
	}
	counters->events.count = kept;
	if (kept ? counters->events.items[0].is_tracker : had_some)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "none of the events exists on these CPUs"),
			"choose others with -C, or leave the PMU out of the event's name");
	return NULL;
}

struct error *counters_open(struct counters *counters, const struct counter_request *request)
{
	struct opening opening = { counters, request };

	*counters = (struct counters){ .cpus = request->cpus };
	TRY(list_counters(counters, request));
	/* A holder process needs the descriptors of the ring buffers. */
	counters->rings = request->rings ? *request->rings : counters->rings;

	struct error *error =
		scope_attaches(request->scope)
			? attach(&opening)
			: open_thread(&opening, request->scope->kind == SCOPE_CPUS ? -1 : request->command);

	counters->rings = request->rings ? (cpu_rings){ 0 } : counters->rings;
	interner_free(&opening.seen);
	return error ? error : drop_unopened(counters);
}

void counters_note_compromises(const struct counters *counters, struct notes *notes)
{
	vector_for_each(counter, &counters->events) {
		if (counter->ids.count && counter->attr.precise_ip < counter->event.attr.precise_ip)
			notes_add(notes,
				  "%s has precision %u here, not %u, so samples may land some instructions "
				  "late; :P takes the best without this warning",
				  counter->event.name, (unsigned)counter->attr.precise_ip,
				  (unsigned)counter->event.attr.precise_ip);
	}
	if (counters->denied_threads)
		notes_add(notes, "%zu of the user's threads may not be monitored and are left out; %s",
			  counters->denied_threads, privilege_cure(PRIVILEGE_PTRACE));
}
