/*
 * The open events of a recording or a count. An event that children inherit can only be mapped per CPU, so
 * a recording has a descriptor for each event, thread and CPU. All those of a CPU share one ring buffer.
 *
 * A command's events start when it calls exec. All others wait for counters_start().
 */
#pragma once

#include "base/notes.h"
#include "record/counters/fd_holder.h"
#include "record/counters/ring.h"
#include "record/events/sampling.h"
#include "record/target/scope.h"

struct descriptor {
	int fd;
	int32_t tid, cpu; /* -1 for any */
	uint32_t holder; /* that holds `fd`, or NO_ID */
	uint64_t lost; /* what has been written of it, or passed by counters_pass_loss() */
};

struct counter {
	struct event_spec event; /* after any fallback */
	struct perf_event_attr attr; /* as the kernel took it */
	VECTOR(struct descriptor) descriptors;
	u64_vector ids; /* of the descriptors */
	u32_vector cpus; /* that its PMU has; none for all */
	bool is_tracker; /* takes no samples, and reports tasks and mappings where the others cannot */
	bool is_unwound; /* by the recorder; see record/unwinding/stage.c */
	uint64_t stored_registers; /* the user registers that the file then keeps */
	uint32_t stored_copy; /* and the bytes of stack */
	bool unsupported; /* left closed, which only a count allows */
};

struct cpu_ring {
	struct ring ring;
	int fd; /* an idle event on sonde itself, which unlike the others never hangs up */
	uint32_t cpu;
};

typedef VECTOR(struct cpu_ring) cpu_rings;

/* The struct starts out zeroed. */
struct counters {
	const u32_vector *cpus; /* all that are online */
	VECTOR(struct counter) events;
	cpu_rings rings;
	VECTOR(struct fd_holder) holders;
	uint64_t start_time; /* on CLOCK_MONOTONIC, while a delayed start is to come; else 0 */
	bool lacks_memory; /* the kernel allowed only smaller ring buffers than were tried */
	bool kernel_barred; /* some event had to be confined to user space */
	size_t late_threads; /* born while the events were being opened; see record/stages/dedup.c */
	size_t denied_threads; /* of the user's, which the kernel would not let sonde monitor */
};

int counters_ioctl(const struct counters *counters, const struct descriptor *descriptor,
		   unsigned long request, int argument);

/* Gives all descriptors so far to a new holder process. */
MUST_USE struct error *counters_move_to_holder(struct counters *counters);

/* Returns the event that reports tasks and mappings. */
const struct counter *counters_tracking(const struct counters *counters);

/* Returns the first event whose stacks the recorder unwinds, or NULL. */
const struct counter *counters_unwound(const struct counters *counters);

/* Returns a generous guess at the bytes a second that a busy CPU writes. See sampling_data_rate(). */
uint64_t counters_data_rate(const struct counters *counters, uint64_t guessed_rate);

void counters_start_tracking(const struct counters *counters);

/* Starts the events. With a `delay` in nanoseconds, a later counters_start_if_due() starts them. */
void counters_start(struct counters *counters, uint64_t delay);
void counters_start_if_due(struct counters *counters);

/* Starts or pauses all events but the tracker. A pause counts as a start that is yet to come. */
void counters_set_sampling(struct counters *counters, bool is_on);

void counters_stop(const struct counters *counters);

/* What the attr's read_format does not ask for is 0, and so is everything for an event in error. */
struct reading {
	uint64_t value;
	uint64_t enabled, running; /* in nanoseconds */
	uint64_t lost; /* records; kernels before 6.0 always say 0 */
};

struct reading counters_read(const struct counters *counters, const struct counter *counter, size_t position);

/* Marks the loss so far in each descriptor as belonging to an earlier file. */
void counters_pass_loss(struct counters *counters);

void counter_free(struct counter *counter);
void cpu_rings_close(cpu_rings *rings);
void counters_close(struct counters *counters);

struct metadata;

/* Adds the events as the kernel has them, so that its records can be decoded. */
MUST_USE struct error *counters_describe(const struct counters *counters, struct metadata *metadata);
