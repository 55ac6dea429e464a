#include "record/counters.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/machine.h"
#include "record/refusal.h"

enum {
	SMALLEST_CHOSEN_RING = 512 << 10, /* what any user may lock for each CPU */
	LARGEST_CHOSEN_RING = 32 << 20,
	MEMORY_SHARE_DIVISOR = 64 /* all rings together take no more of the machine's memory */
};

struct opening {
	struct counters *counters;
	const struct sampling *sampling;
	pid_t pid;
	size_t event_count;
};

static bool raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur == limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

static void close_descriptors(struct counter *counter)
{
	vector_for_each(fd, &counter->fds)
		close(*fd);
	counter->fds.count = 0;
}

/* These return 0 or an errno. This one opens the attr on every CPU or on none. */
static int open_everywhere(const struct opening *opening, struct counter *counter)
{
	const u32_vector *cpus = opening->counters->cpus;

	while (counter->fds.count < cpus->count) {
		size_t position = counter->fds.count;
		struct perf_event_attr attr = counter->attr; /* the kernel may write to it */
		int fd = (int)syscall(SYS_perf_event_open, &attr, opening->pid, cpus->items[position], -1,
				      PERF_FLAG_FD_CLOEXEC);
		int errnum = fd < 0 ? errno : 0;

		if (fd >= 0) {
			counter->fds.items[counter->fds.count++] = fd;
			errnum = ioctl(fd, PERF_EVENT_IOC_ID, &counter->ids.items[position]) ? errno : 0;
		}
		if (errnum && !(errnum == EMFILE && raise_descriptor_limit())) {
			close_descriptors(counter);
			return errnum;
		}
	}
	return 0;
}

static int open_at_best_precision(const struct opening *opening, struct counter *counter)
{
	if (!counter->event.best_precision)
		return open_everywhere(opening, counter);
	for (counter->attr.precise_ip = EVENT_MOST_PRECISE;; counter->attr.precise_ip--) {
		int errnum = open_everywhere(opening, counter);

		if (!errnum || !counter->attr.precise_ip)
			return errnum;
	}
}

/* Gives up the newest thing that an older kernel or a simple PMU may not know. */
static bool drop_a_nicety(struct perf_event_attr *attr)
{
	if (attr->read_format & FORMAT_LOST)
		attr->read_format &= ~(uint64_t)FORMAT_LOST;
	else if (attr->ksymbol)
		attr->ksymbol = false;
	else if (attr->exclude_guest)
		attr->exclude_guest = false;
	else
		return false;
	return true;
}

/* Recent kernels refuse an ordinary user even the empty kernel part of a user-only event's stacks. */
static bool drop_kernel_frames(struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	    attr->exclude_callchain_kernel)
		return false;
	attr->exclude_callchain_kernel = true;
	return true;
}

static bool ask_for_less(struct perf_event_attr *attr, int errnum)
{
	if (errnum == EACCES || errnum == EPERM)
		return drop_kernel_frames(attr);
	return (errnum == EINVAL || errnum == EOPNOTSUPP) && drop_a_nicety(attr);
}

static int open_as_supported(const struct opening *opening, struct counter *counter)
{
	int errnum;

	counter->attr = sampling_attr(opening->sampling, &counter->event,
				      counter - opening->counters->events.items, opening->event_count);
	do
		errnum = open_at_best_precision(opening, counter);
	while (ask_for_less(&counter->attr, errnum));
	return errnum;
}

static int open_as_permitted(const struct opening *opening, struct counter *counter,
			     const struct event_spec *event)
{
	counter->event = *event;

	int errnum = open_as_supported(opening, counter);

	if ((errnum != EACCES && errnum != EPERM) || event->levels_given || opening->sampling->kernel_only)
		return errnum;
	event_limit_to_user(&counter->event);
	errnum = open_as_supported(opening, counter);
	opening->counters->kernel_barred |= !errnum;
	return errnum;
}

/* Opens the first of `choices` that works. */
static struct error *add_counter(const struct opening *opening, const struct event_spec *choices,
				 size_t count)
{
	struct counters *counters = opening->counters;

	TRY_ALLOC(vector_push(&counters->events, (struct counter){ 0 }));

	struct counter *counter = vector_last(&counters->events);

	TRY_ALLOC(vector_reserve(&counter->fds, counters->cpus->count));
	TRY_ALLOC(vector_resize(&counter->ids, counters->cpus->count));
	for (size_t i = 0;; i++) {
		int errnum = open_as_permitted(opening, counter, &choices[i]);

		if (!errnum)
			return NULL;
		if (i + 1 == count)
			return refusal_explain(errnum, choices[i].name, &counter->attr,
					       machine_setting("perf_event_paranoid", 2));
	}
}

struct error *counters_open(struct counters *counters, const event_list *events,
			    const struct sampling *sampling, pid_t pid, const u32_vector *cpus)
{
	struct opening opening = { counters, sampling, pid, max_u64(events->count, 1) };
	CLEANUP(vector_cleanup) event_list defaults = { 0 };

	counters->cpus = cpus;
	vector_for_each(event, events)
		TRY(add_counter(&opening, event, 1));
	if (events->count)
		return NULL;
	TRY(event_list_parse(&defaults, "cycles,cpu-clock"));
	defaults.items[0].best_precision = true;
	return add_counter(&opening, defaults.items, defaults.count);
}

/* Half a second of samples: the kernel wakes the reader at half full, and the rest covers a stall. */
static uint64_t choose_ring_size(const struct counters *counters)
{
	uint64_t most = min_u64(machine_memory_size() / MEMORY_SHARE_DIVISOR / counters->cpus->count,
				LARGEST_CHOSEN_RING);
	uint64_t rate = 0, size = SMALLEST_CHOSEN_RING;

	vector_for_each(counter, &counters->events)
		rate += sampling_data_rate(&counter->attr);
	while (size < rate / 2 && size * 2 <= most)
		size *= 2;
	return size;
}

static int map_all(struct counters *counters, uint64_t size)
{
	int errnum = 0;

	for (size_t i = 0; i < counters->rings.count && !errnum; i++)
		errnum = ring_map(&counters->rings.items[i], counters->events.items[0].fds.items[i], size);
	for (size_t i = 0; i < counters->rings.count && errnum; i++)
		ring_unmap(&counters->rings.items[i]);
	return errnum;
}

static struct error *share_rings(const struct counters *counters)
{
	const struct counter *owner = counters->events.items;

	for (const struct counter *other = owner + 1; other < owner + counters->events.count; other++)
		for (size_t i = 0; i < other->fds.count; i++)
			if (ioctl(other->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, owner->fds.items[i]))
				return error_system(errno, "cannot record %s together with %s",
						    other->event.name, owner->event.name);
	return NULL;
}

struct error *counters_map_rings(struct counters *counters, uint64_t size, struct notes *notes)
{
	static const char cure[] = "raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb";
	uint64_t trying = size ? size : choose_ring_size(counters);

	TRY_ALLOC(vector_resize(&counters->rings, counters->cpus->count));
	for (int errnum; (errnum = map_all(counters, trying)); trying /= 2)
		if ((errnum != EPERM && errnum != ENOMEM) || trying <= (uint64_t)sysconf(_SC_PAGESIZE))
			return error_with_cure(
				error_system(errnum, "cannot lock memory for the ring buffers"),
				"end your other recordings, or %s", cure);
	if (trying < size)
		notes_add(notes, "the rings have %" PRIu64 " KB each, not %" PRIu64 " KB; for more, %s",
			  trying >> 10, size >> 10, cure);
	return share_rings(counters);
}

void counters_stop(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		vector_for_each(fd, &counter->fds)
			ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t counter_lost(const struct counter *counter, size_t position)
{
	struct {
		uint64_t value, id, lost;
	} reading;

	return read(counter->fds.items[position], &reading, sizeof(reading)) == sizeof(reading) ? reading.lost
												: 0;
}

void counters_close(struct counters *counters)
{
	vector_for_each(ring, &counters->rings)
		ring_unmap(ring);
	vector_for_each(counter, &counters->events) {
		close_descriptors(counter);
		vector_free(&counter->fds);
		vector_free(&counter->ids);
	}
	vector_free(&counters->rings);
	vector_free(&counters->events);
}
