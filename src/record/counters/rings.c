#include "record/counters/rings.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "record/counters/open.h"
#include "record/system/machine.h"

enum {
	MIN_CHOSEN_RING = 512 << 10, /* what any user may lock for each CPU */
	MAX_CHOSEN_RING = 32 << 20,
	SMALL_RING_FREQUENCY = 1957, /* out of step with round rates, like the default */
	/* All ring buffers together take no more than either. The kernel clears them before the start. */
	MAX_CHOSEN_TOTAL = 256 << 20,
	MEMORY_SHARE_DIVISOR = 64,
	GUESSED_SAMPLE_RATE = 50000 /* of an event with a fixed period that is not a clock */
};

/*
 * Makes room for half a second of samples. The kernel wakes the reader at half full; the rest covers a stall.
 */
static uint64_t choose_ring_size(const struct counters *counters)
{
	uint64_t total = min_u64(machine_memory_size() / MEMORY_SHARE_DIVISOR, MAX_CHOSEN_TOTAL);
	uint64_t max = min_u64(total / counters->cpus->count, MAX_CHOSEN_RING);
	uint64_t rate = counters_data_rate(counters, GUESSED_SAMPLE_RATE), size = MIN_CHOSEN_RING;

	while (size < rate / 2 && size * 2 <= max)
		size *= 2;
	return size;
}

/* Each ring buffer has one more page, for its head and tail. */
static uint64_t largest_lockable_ring(void)
{
	uint64_t page = sysconf(_SC_PAGESIZE), limit = max_u64(machine_ring_limit(), 2 * page);

	return 1ULL << (63 - __builtin_clzll(limit - page));
}

/*
 * Without privilege, a thread that wakes on a busy CPU can have to wait for the scheduler's next tick, which
 * is up to 4 ms away. At the default rate the smallest ring buffer is full of stack copies sooner than that.
 * Fewer samples only add noise, where smaller copies would cut deep stacks short.
 */
void counters_slow_for_rings(struct sampling *sampling)
{
	if (sampling->stacks == STACKS_AUTO && !sampling->kernel_stacks_only && !sampling->stack_copy_size &&
	    !sampling->ring_size && !sampling->rate_given && sampling->frequency > SMALL_RING_FREQUENCY &&
	    largest_lockable_ring() <= MIN_CHOSEN_RING)
		sampling->frequency = SMALL_RING_FREQUENCY;
}

static struct error *open_rings(const struct counters *counters, cpu_rings *rings)
{
	const struct perf_event_attr *first = &counters->events.items[0].attr;
	struct perf_event_attr idle = { .type = PERF_TYPE_SOFTWARE,
					.size = first->size,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true,
					.exclude_hv = true,
					.use_clockid = true,
					.clockid = first->clockid };

	TRY_ALLOC(vector_reserve(rings, counters->cpus->count));
	vector_for_each(cpu, counters->cpus) {
		int fd = counter_open_attr(&idle, (struct open_args){ 0, (int32_t)*cpu, -1, -1 });

		if (fd < 0)
			return error_with_cure(
				error_system(-fd, "cannot open a ring buffer for CPU %u", *cpu),
				"raise the hard limit `ulimit -Hn`, or record fewer events");
		rings->items[rings->count++] = (struct cpu_ring){ .fd = fd, .cpu = *cpu };
	}
	return NULL;
}

struct error *counters_open_rings(struct counters *counters)
{
	return counters->rings.count ? NULL : open_rings(counters, &counters->rings);
}

static void unmap_all(cpu_rings *rings)
{
	vector_for_each(ring, rings)
		ring_unmap(&ring->ring);
}

static int map_all(cpu_rings *rings, uint64_t size)
{
	int errnum = 0;

	for (size_t i = 0; i < rings->count && !errnum; i++)
		errnum = ring_map(&rings->items[i].ring, rings->items[i].fd, size);
	if (errnum)
		unmap_all(rings);
	return errnum;
}

bool counters_add_rings(const struct counters *counters, uint64_t size, cpu_rings *rings)
{
	struct error *error = open_rings(counters, rings);
	bool is_mapped = !error && !map_all(rings, size);

	error_destroy(error);
	if (!is_mapped)
		cpu_rings_close(rings);
	return is_mapped;
}

struct error *counters_set_output(const struct counters *counters, const struct counter *counter,
				  const struct descriptor *descriptor, const struct cpu_ring *rings)
{
	int owner = -1;

	for (size_t i = 0; i < counters->cpus->count && owner < 0; i++)
		owner = rings[i].cpu == (uint32_t)descriptor->cpu ? rings[i].fd : -1;
	if (counters_ioctl(counters, descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner))
		return error_system(errno, "cannot record %s on CPU %d", counter->event.name,
				    descriptor->cpu);
	return NULL;
}

static struct error *share_rings(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		vector_for_each(descriptor, &counter->descriptors)
			TRY(counters_set_output(counters, counter, descriptor, counters->rings.items));
	return NULL;
}

struct error *counters_map_rings(struct counters *counters, const struct sampling *sampling,
				 struct notes *notes)
{
	static const char cure[] = "raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb";
	uint64_t size = sampling->ring_size, wanted = size ? size : choose_ring_size(counters),
		 trying = wanted;

	TRY(counters_open_rings(counters));
	/* An attempt fails only once the kernel has cleared all the memory that it allows. */
	if (wanted > MIN_CHOSEN_RING)
		trying = min_u64(wanted, max_u64(largest_lockable_ring(), MIN_CHOSEN_RING));
	for (int errnum; (errnum = map_all(&counters->rings, trying)); trying /= 2)
		if ((errnum != EPERM && errnum != ENOMEM) || trying <= (uint64_t)sysconf(_SC_PAGESIZE))
			return error_with_cure(
				error_system(errnum, "cannot lock memory for the ring buffers"),
				"end your other recordings, or %s", cure);
	counters->lacks_memory = trying < wanted;
	if (counters->lacks_memory && sampling->spares_locked_memory && !size && trying > MIN_CHOSEN_RING) {
		unmap_all(&counters->rings);
		errno = map_all(&counters->rings, trying / 2);
		if (errno)
			return error_with_cure(error_system(errno, "cannot lock memory for the ring buffers"),
					       "end your other recordings, or %s", cure);
	}
	if (trying < size)
		notes_add(notes,
			  "the ring buffers have %" PRIu64 " KB each, not %" PRIu64 " KB; for more, %s",
			  trying >> 10, size >> 10, cure);
	return share_rings(counters);
}
