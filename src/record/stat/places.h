/*
 * The places by which `stat` adds up the counts of whole CPUs: each CPU, or its core, die, socket or NUMA
 * node. They come from sysfs, or from $SYSFS_PATH. A level that sysfs does not describe has the one member 0.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum count_split {
	SPLIT_NONE,
	SPLIT_BY_THREAD,
	SPLIT_BY_CPU,
	SPLIT_BY_CORE,
	SPLIT_BY_DIE,
	SPLIT_BY_SOCKET,
	SPLIT_BY_NODE
};

struct count_label {
	char text[40];
};

struct cpu_place {
	uint32_t numbers[3]; /* outermost first, as in the label */
	struct count_label label; /* as in perf: "CPU3", "S0-D0-C1", "N1" */
};

/* The struct starts out zeroed. */
struct cpu_places {
	VECTOR(struct cpu_place) list; /* in rising order */
	u32_vector of_cpu; /* by CPU: an index into `list`, or NO_ID */
};

MUST_USE struct error *cpu_places_read(struct cpu_places *places, const u32_vector *cpus,
				       enum count_split split);

void cpu_places_free(struct cpu_places *places);
