#include "record/counters/counters.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "format/metadata.h"

enum {
	MAX_READING_SIZE = 16384
};

const struct counter *counters_tracking(const struct counters *counters)
{
	return vector_last(&counters->events)->is_tracker ? vector_last(&counters->events)
							  : counters->events.items;
}

int counters_ioctl(const struct counters *counters, const struct descriptor *descriptor,
		   unsigned long request, int argument)
{
	return descriptor->holder == NO_ID ? ioctl(descriptor->fd, request, argument)
					   : fd_holder_ioctl(&counters->holders.items[descriptor->holder],
							     descriptor->fd, request, argument);
}

struct error *counters_move_to_holder(struct counters *counters)
{
	CLEANUP(vector_cleanup) u32_vector fds = { 0 };

	vector_for_each(ring, &counters->rings)
		TRY_ALLOC(vector_push(&fds, ring->fd));
	vector_for_each(counter, &counters->events)
		vector_for_each(descriptor, &counter->descriptors)
			TRY_ALLOC(descriptor->holder != NO_ID || vector_push(&fds, descriptor->fd));
	TRY_ALLOC(vector_reserve(&counters->holders, counters->holders.count + 1));
	TRY(fd_holder_start(&counters->holders.items[counters->holders.count], &fds));
	vector_for_each(counter, &counters->events) {
		vector_for_each(descriptor, &counter->descriptors) {
			if (descriptor->holder == NO_ID) {
				close(descriptor->fd);
				descriptor->holder = counters->holders.count;
			}
		}
	}
	counters->holders.count++;
	return NULL;
}

/* Members are never disabled themselves, and follow their leader. */
static void tell(const struct counters *counters, const struct counter *counter, unsigned long order)
{
	vector_for_each(descriptor, &counter->descriptors)
		if (counter->attr.disabled)
			counters_ioctl(counters, descriptor, order, 0);
}

const struct counter *counters_unwound(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		if (counter->is_unwound)
			return counter;
	return NULL;
}

uint64_t counters_data_rate(const struct counters *counters, uint64_t guessed_rate)
{
	uint64_t rate = 0;

	vector_for_each(counter, &counters->events)
		rate += counter->is_tracker ? 0 : sampling_data_rate(&counter->attr, guessed_rate);
	return rate;
}

void counters_start_tracking(const struct counters *counters)
{
	if (!counters_tracking(counters)->attr.enable_on_exec)
		tell(counters, counters_tracking(counters), PERF_EVENT_IOC_ENABLE);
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
			tell(counters, counter, PERF_EVENT_IOC_ENABLE);
}

void counters_set_sampling(struct counters *counters, bool is_on)
{
	counters->start_time = is_on ? 0 : DELAY_UNTIL_ENABLED;
	vector_for_each(counter, &counters->events)
		if (!counter->is_tracker)
			tell(counters, counter, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

void counters_stop(const struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		tell(counters, counter, PERF_EVENT_IOC_DISABLE);
}

/* An event reads as "value, times, id, lost"; a group as "count, times", then "value, id, lost" for each. */
static struct reading parse_reading(struct cursor words, uint64_t format, uint64_t id)
{
	struct reading reading = { .value = cursor_u64(&words) };
	bool is_group = format & PERF_FORMAT_GROUP;

	reading.enabled = format & PERF_FORMAT_TOTAL_TIME_ENABLED ? cursor_u64(&words) : 0;
	reading.running = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? cursor_u64(&words) : 0;
	while (!words.overrun) {
		if (is_group)
			reading.value = cursor_u64(&words);

		bool is_own = !(format & PERF_FORMAT_ID) || cursor_u64(&words) == id;

		reading.lost = format & FORMAT_LOST ? cursor_u64(&words) : 0;
		if (is_own && !words.overrun)
			return reading;
	}
	return (struct reading){ 0 };
}

struct reading counters_read(const struct counters *counters, const struct counter *counter, size_t position)
{
	const struct descriptor *descriptor = &counter->descriptors.items[position];
	uint8_t bytes[MAX_READING_SIZE];
	ssize_t size = descriptor->holder == NO_ID
			       ? read(descriptor->fd, bytes, sizeof(bytes))
			       : fd_holder_read(&counters->holders.items[descriptor->holder], descriptor->fd,
						bytes, sizeof(bytes));

	return parse_reading(cursor_over(bytes, size < 0 ? 0 : size, false), counter->attr.read_format,
			     counter->ids.items[position]);
}

void counters_pass_loss(struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		for (size_t i = 0; i < counter->descriptors.count; i++)
			counter->descriptors.items[i].lost = counters_read(counters, counter, i).lost;
}

void counter_free(struct counter *counter)
{
	vector_for_each(descriptor, &counter->descriptors)
		if (descriptor->holder == NO_ID)
			close(descriptor->fd);
	vector_free(&counter->descriptors);
	vector_free(&counter->ids);
	vector_free(&counter->cpus);
}

void cpu_rings_close(cpu_rings *rings)
{
	vector_for_each(ring, rings) {
		ring_unmap(&ring->ring);
		close(ring->fd);
	}
	vector_free(rings);
}

void counters_close(struct counters *counters)
{
	vector_for_each(counter, &counters->events)
		counter_free(counter);
	vector_for_each(holder, &counters->holders)
		fd_holder_stop(holder);
	cpu_rings_close(&counters->rings);
	vector_free(&counters->holders);
	vector_free(&counters->events);
}

struct error *counters_describe(const struct counters *counters, struct metadata *metadata)
{
	metadata->path = "the recording";
	vector_for_each(counter, &counters->events)
		TRY(metadata_add_event(
			metadata, cursor_over(&counter->attr, counter->attr.size, false),
			cursor_over(counter->ids.items, counter->ids.count * sizeof(uint64_t), false)));
	return NULL;
}
