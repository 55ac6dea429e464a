/*
 * Every access to data that a recording shows, whatever its source, for `mem` and `sharing`.
 *
 *	workers: sample - address - accessor          then, in the order of the file: area, physical page
 *
 * What many accesses have in common (the thread, the instruction, what the hardware said) is an accessor, and
 * what memory lay at the address is an area. An access is then 32 bytes, and the analyses work on numbers.
 */
#pragma once

#include "analysis/memory/access_sources.h"
#include "analysis/memory/data_areas.h"
#include "analysis/memory/origins.h"
#include "analysis/types/verdict.h"
#include "engine/visit.h"
#include "format/data_source.h"
#include "profile/profile.h"

/* Has no padding, so that it can be interned. */
struct accessor_key {
	const struct space *space; /* or NULL */
	uint64_t data_source; /* as perf has it; 0 unless the hardware gave it */
	uint64_t labels; /* the sample's label set plus 1, or 0 */
	uint64_t instruction; /* the frame of the one that made the access, plus 1; 0 if that is in doubt */
	uint32_t frame; /* that the access is charged to */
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
	uint64_t outside_globals; /* those of its accesses whose type only code can tell */
	const struct access_type *type; /* of those; see analysis/memory/access_types.h */
	uint32_t type_id; /* equal for equal names; 0 for none */
	uint32_t task; /* dense */
	bool is_admitted;
};

enum {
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

union access_extra {
	float period; /* with `labelled`, except for timer samples that all have one rate */
	uint32_t sample_number; /* with `is_for_labels` */
};

/* Accesses that follow each other in the file. */
struct access_run {
	struct access *items;
	union access_extra *extras; /* of each item, or NULL */
	size_t count;
	uint64_t position;
	unsigned worker;
};

struct access_options {
	enum access_source source; /* that is wanted */
	bool hides_inlines;
	bool is_beside_collector; /* which then counts the samples of frames */
	bool is_for_labels; /* of the collector's samples, so no filter on tasks and frames applies */
	const struct profile *labelled; /* or NULL. Its labels about samples keep accessors apart */
	struct label_input input; /* for those labels, apart from the sample */
};

struct accesses {
	struct access_options options;
	struct engine *engine;
	struct access_summary summary;

	VECTOR(struct access_run) runs; /* in the order of the file */
	MAP(struct accessor) accessors;
	VECTOR(int32_t) task_cpus; /* by task: the CPU that took all its samples, or -1 */
	struct data_areas areas;
	struct origins origins;
	struct interner types; /* gives their ids, and holds them */
	VECTOR(struct gathering *) parts; /* by worker; they hold the accesses */
};

/* `accesses` starts zeroed, and is to be freed also after an error. The caller then runs the visitor. */
MUST_USE struct error *accesses_start(struct engine *engine, const struct access_options *options,
				      struct accesses *accesses, struct visitor *visitor);
MUST_USE struct error *accesses_finish(struct accesses *accesses);

/* Both steps with no other visitor, and then access_summary_judge(). */
MUST_USE struct error *accesses_collect(struct engine *engine, const struct access_options *options,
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
static inline bool accessor_is_remote(const struct accessor *accessor)
{
	struct data_source source = data_source_of(accessor->key.data_source);

	return data_source_is_remote(&source);
}
