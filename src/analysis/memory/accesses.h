/*
 * Every access to data that a recording shows, whatever its source, for `mem` and `sharing`.
 *
 *	workers: sample - address - accessor          then, in the order of the file: area, physical page
 *
 * What many accesses have in common (the thread, the instruction, what the hardware said) is an accessor, and
 *what memory lay at the address is an area. An access is then 32 bytes, and the analyses work on numbers.
 */
#pragma once

#include "analysis/memory/data_areas.h"
#include "arch/access.h"

/* In order of preference. */
enum access_source {
	SOURCE_HARDWARE,
	SOURCE_WATCHPOINT,
	SOURCE_DECODED,
	SOURCE_FAULTS,
	SOURCE_ANY
};

/* "hardware", "watchpoint", "decoded" or "faults". */
const char *access_source_name(enum access_source source);

/* Has no padding, so that it can be interned. */
struct accessor_key {
	const struct space *space; /* or NULL */
	uint64_t data_source; /* as perf has it; 0 unless the hardware gave it */
	uint32_t frame; /* of the instruction that made the access */
	uint32_t comm;
	int32_t pid, tid;
	int32_t idle_cpu; /* the idle task of each CPU has tid 0 */
	uint8_t size; /* or 0 */
	uint8_t flags; /* enum access_flags; neither read nor write if that is not known */
	uint8_t page_bits; /* or 0 */
	uint8_t doubt;
};

struct accessor {
	struct accessor_key key;
	uint64_t samples;
	uint32_t task; /* dense */
	bool is_admitted;
};

enum {
	PHYSICAL_PAGE_BITS = 12,
	MAX_LATENCY = (1 << 24) - 1
};

struct access {
	uint64_t time, address;
	uint32_t accessor, area;
	uint64_t physical_page : 40; /* or 0 */
	uint64_t latency : 24; /* in cycles, or 0 */
};

static inline uint64_t access_physical(const struct access *access)
{
	uint64_t page = access->physical_page;

	return page ? page << PHYSICAL_PAGE_BITS | (access->address & ((1U << PHYSICAL_PAGE_BITS) - 1)) : 0;
}

/* Whether only its time and its latency are new. */
static inline bool access_repeats(const struct access *earlier, const struct access *access)
{
	return access->address == earlier->address && access->accessor == earlier->accessor &&
	       access->area == earlier->area && access->physical_page == earlier->physical_page;
}

/* Accesses that follow each other in the file. */
struct access_run {
	struct access *items;
	float *periods; /* of each item; NULL for timer samples, which all stand for as much */
	size_t count;
	uint64_t position;
	unsigned worker;
};

struct accesses {
	bool hides_inlines; /* set by the owner */
	struct engine *engine;
	enum access_source source;
	uint64_t samples; /* of that source, which the filter admits */
	uint64_t count; /* those of them that have an address */
	uint64_t dropped[DOUBT_COUNT]; /* and the others */
	uint64_t unplaced; /* addresses in memory of which nothing is known */
	uint64_t tick; /* nanoseconds between a thread's decoded samples, or 0 if they have no fixed pace */
	bool has_data_mappings, has_periods;
	bool has_physical, has_latency, has_levels;

	VECTOR(struct access_run) runs; /* in the order of the file */
	MAP(struct accessor) accessors;
	VECTOR(int32_t) task_cpus; /* by task: the CPU that took all its samples, or -1 */
	struct data_areas areas;
	VECTOR(struct access *) slabs;
};

/*
 * Runs the engine to the end. `accesses` starts zeroed, and is to be freed also after an error. A recording
 * that cannot give addresses is an ERROR_UNAVAILABLE with the command that would.
 */
MUST_USE struct error *accesses_collect(struct engine *engine, enum access_source wanted,
					struct accesses *accesses);

/* Suits CLEANUP. */
void accesses_free(struct accesses *accesses);

static inline const struct accessor *accessor_of(const struct accesses *accesses, const struct access *access)
{
	return &accesses->accessors.values.items[access->accessor];
}

static inline const struct data_area *access_area(const struct accesses *accesses,
						  const struct access *access)
{
	return accesses->areas.all.values.items[access->area];
}

static inline const struct frame *access_frame(const struct accesses *accesses, const struct access *access)
{
	return engine_frame(accesses->engine, accessor_of(accesses, access)->key.frame);
}

/* The NUMA node of its physical address, or -1. */
int32_t access_node(const struct accesses *accesses, const struct access *access);

/* Whether the line came from another CPU's cache, where it had been changed. */
static inline bool accessor_is_hitm(const struct accessor *accessor)
{
	return accessor->key.data_source >> PERF_MEM_SNOOP_SHIFT & PERF_MEM_SNOOP_HITM;
}

/* Whether it came from another node. */
bool accessor_is_remote(const struct accessor *accessor);

/* Gives the frames with these ids their source lines and inlined calls. */
MUST_USE struct error *accesses_add_lines(const struct accesses *accesses, const u32_vector *frames);

/* The innermost of a frame's functions that is not from a language's own library, as an atomic add is. */
const struct frame_site *frame_own_site(const struct frame *frame);

struct latency {
	uint64_t samples, total;
	uint32_t min, max;
};

static inline void latency_add(struct latency *sum, uint32_t cycles)
{
	if (!cycles)
		return;
	sum->min = sum->samples++ ? min_u64(sum->min, cycles) : cycles;
	sum->max = max_u64(sum->max, cycles);
	sum->total += cycles;
}
