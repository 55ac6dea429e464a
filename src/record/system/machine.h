/* Facts about the running machine. Where /proc or /sys is missing, each has a fallback. */
#pragma once

#include <sys/utsname.h>
#include <time.h>

#include "base/vector.h"
#include "format/writer.h"

enum {
	MACHINE_DEFAULT_LOCKED_KB = 516 /* of kernel.perf_event_mlock_kb */
};

struct machine {
	struct utsname names;
	char cpu_description[128];
	u32_vector online_cpus;
};

MUST_USE struct error *machine_read(struct machine *machine);

/* The result points into `machine`. */
struct writer_machine machine_describe(const struct machine *machine);

void machine_free(struct machine *machine);

/* Lists all online CPUs, not only those that sonde may run on: a target can move to another cpuset. */
MUST_USE struct error *machine_online_cpus(u32_vector *cpus);

/* Appends the CPUs of a list such as "0-3,8". */
MUST_USE struct error *cpu_list_parse(u32_vector *cpus, const char *text);

/* Returns where sysfs is. As in perf, the variable SYSFS_PATH names another place than /sys. */
const char *machine_sysfs(void);

/* Returns the number in /proc/sys/kernel/NAME. */
long machine_setting(const char *name, long fallback);

/* Whether a time namespace shifts that clock for sonde. The kernel's stamps are never shifted. */
bool machine_shifts_clock(clockid_t clock);

uint64_t machine_memory_size(void);

/* Returns whether this process has a capability such as CAP_PERFMON. */
bool machine_grants(int capability);

/* Returns the bytes that it may lock for each CPU if the user has no other ring buffers, or UINT64_MAX. */
uint64_t machine_ring_limit(void);
