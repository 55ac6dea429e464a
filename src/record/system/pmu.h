/*
 * The sources of events that the kernel describes in /sys/bus/event_source/devices. As in perf, the
 * variable SYSFS_PATH names another place for /sys.
 */
#pragma once

#include "base/buffer.h"
#include "record/events/event.h"
#include "record/system/names.h"

struct pmu {
	const char *name, *directory;
	uint32_t type;
	bool is_core; /* the CPU's own counters */
	bool is_uncore; /* counts for a whole package or device, through any one CPU of `cpus` */
	char cpus[EVENT_NAME_SIZE]; /* a list, or "" for all */
};

/* The struct starts out zeroed. */
struct pmus {
	VECTOR(struct pmu) list; /* by name */
	bool is_hybrid; /* more than one is a core */
	struct names names;
};

MUST_USE struct error *pmus_read(struct pmus *pmus);
void pmus_free(struct pmus *pmus);

/* Returns the first core PMU for NULL, and NULL after the last. */
const struct pmu *pmu_next_core(const struct pmus *pmus, const struct pmu *after);

/* Returns whether the CPU's driver takes any precise_ip and does nothing about it, as Arm's does. */
bool pmus_ignore_precision(const struct pmus *pmus);

/* uncore_imc_0 also answers to uncore_imc, imc_0 and imc. */
bool pmu_answers_to(const struct pmu *pmu, const char *name);

/* Sets `text` to the line in KIND/NAME with its SUFFIX, ended by a NUL. Returns false if there is none. */
bool pmu_read_entry(const struct pmu *pmu, const char *kind, const char *name, const char *suffix,
		    struct buffer *text);

/* KIND is "events" or "format". */
MUST_USE struct error *pmu_list_entries(const struct pmu *pmu, const char *kind, struct names *names);

bool pmu_has_event(const struct pmu *pmu, const char *name);

/* Returns the bits of a list such as "0-7,32-35", or 0. */
uint64_t pmu_format_mask(const char *bits);
