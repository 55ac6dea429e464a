/*
 * The open events of a recording or a count. An event that children inherit can only be mapped per CPU, so
 * a recording has a descriptor for each event, thread and CPU. All those of a CPU share one ring.
 *
 * A command's events start when it calls exec. All others wait for counters_start().
 */
#pragma once

#include "base/notes.h"
#include "record/ring.h"
#include "record/sampling.h"
#include "record/scope.h"

struct descriptor {
	int fd;
	int32_t tid, cpu; /* -1 for any */
};

struct counter {
	struct event_spec event; /* after any fallback */
	struct perf_event_attr attr; /* as the kernel took it */
	VECTOR(struct descriptor) descriptors;
	u64_vector ids; /* of the descriptors */
	bool is_tracker; /* takes no samples, and reports tasks and mappings where the others cannot */
	bool unsupported; /* left closed, which only a count allows */
};

struct cpu_ring {
	struct ring ring;
	int fd; /* an idle event on sonde itself, which unlike the others never hangs up */
	uint32_t cpu;
};

/* Starts out zeroed. */
struct counters {
	const u32_vector *cpus; /* all that are online */
	VECTOR(struct counter) events;
	VECTOR(struct cpu_ring) rings;
	uint64_t start_time; /* on CLOCK_MONOTONIC, while a delayed start is to come; else 0 */
	bool kernel_barred; /* some event had to be confined to user space */
	size_t late_threads; /* born while the events were being opened; see twins.h */
	size_t barred_threads; /* of the user's, which the kernel would not let sonde watch */
};

struct counter_request {
	const event_list *events; /* not empty */
	const struct sampling *sampling;
	const struct scope *scope;
	pid_t command;
	const u32_vector *cpus; /* all that are online; must outlive the counters */
	bool skips_late_threads; /* they are still counted in `late_threads` */
};

/* counters_close() is needed even after an error. */
MUST_USE struct error *counters_open(struct counters *counters, const struct counter_request *request);

/* `size` is in bytes for each CPU, or 0 to choose by the rate. Takes less if the kernel allows no more. */
MUST_USE struct error *counters_map_rings(struct counters *counters, uint64_t size, struct notes *notes);

/* The event that reports tasks and mappings. */
const struct counter *counters_tracking(const struct counters *counters);

void counters_start_tracking(const struct counters *counters);

/* With a `delay` in nanoseconds, a later counters_start_if_due() does it. */
void counters_start(struct counters *counters, uint64_t delay);
void counters_start_if_due(struct counters *counters);

void counters_stop(const struct counters *counters);

/* How many records of one descriptor the kernel has lost. Kernels before 6.0 always say 0. */
uint64_t counter_lost(const struct counter *counter, size_t position);

void counters_close(struct counters *counters);
