/*
 * The open events of a recording. An event that children inherit can only be mapped per CPU, so there is a
 * descriptor for each event on each CPU, and all events of a CPU share one ring. They start when the
 * process calls exec.
 */
#pragma once

#include <sys/types.h>

#include "base/notes.h"
#include "record/ring.h"
#include "record/sampling.h"

struct counter {
	struct event_spec event; /* after any fallback */
	struct perf_event_attr attr; /* as the kernel took it */
	VECTOR(int) fds; /* by position in `cpus`, like `ids` */
	u64_vector ids;
};

/* Starts out zeroed. */
struct counters {
	const u32_vector *cpus;
	VECTOR(struct counter) events;
	VECTOR(struct ring) rings; /* by position in `cpus`; mapped through the first event's descriptors */
	bool kernel_barred; /* some event had to be confined to user space */
};

/* No `events` means cycles, or else cpu-clock. counters_close() is needed even after an error. */
MUST_USE struct error *counters_open(struct counters *counters, const event_list *events,
				     const struct sampling *sampling, pid_t pid, const u32_vector *cpus);

/* `size` is in bytes for each CPU, or 0 to choose by the rate. Takes less if the kernel allows no more. */
MUST_USE struct error *counters_map_rings(struct counters *counters, uint64_t size, struct notes *notes);

void counters_stop(const struct counters *counters);

/* How many records of one descriptor the kernel has lost. Kernels before 6.0 always say 0. */
uint64_t counter_lost(const struct counter *counter, size_t position);

void counters_close(struct counters *counters);
