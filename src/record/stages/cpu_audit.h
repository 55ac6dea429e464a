/*
 * Holds the samples against the CPU time that the kernel accounted, and says where they cannot be right.
 *
 * - Each new thread starts a whole sampling period, and what it has used of one ends with it. When a CPU
 *   switches between two threads that inherited the same events, the kernel also swaps their events instead
 *   of reloading them. A short thread then takes over its parent's part of a period, and so its sample.
 *   Nothing lets a thread start within a period, and only events on whole CPUs are free of both faults.
 * - The kernel takes all events from a process that gains privilege by exec.
 * - An ordinary user may have no samples in the kernel.
 */
#pragma once

#include "record/drain.h"

struct cpu_audit;

/* Leaves `*audit` NULL where neither can happen, or no event measures CPU time. The others accept NULL. */
MUST_USE struct error *cpu_audit_create(const struct counters *counters, const struct target *target,
					const struct sampling *sampling, struct cpu_audit **audit);

struct record_sink cpu_audit_sink(struct cpu_audit *audit, struct record_sink next);

/* After the last record, before a command that still runs is ended. Adds its warnings to the stream too. */
MUST_USE struct error *cpu_audit_finish(struct cpu_audit *audit, const struct drain_totals *totals,
					struct notes *warnings);

void cpu_audit_destroy(struct cpu_audit *audit);
