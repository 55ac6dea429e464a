/*
 * What `report --summary` says of one recording. Its events fall into topics, each of which ranks functions:
 *
 *	work       the first sampled event; of wall-time, the running state
 *	waits      the blocked state of wall-time, or else offcpu-time
 *	heap       one topic for each of the three events of --heap, or else for the two of resident memory
 */
#pragma once

#include "analysis/stacks/admitted.h"
#include "analysis/summary/hot_path.h"

enum topic_kind {
	TOPIC_WORK,
	TOPIC_WAITS,
	TOPIC_ALLOCATED,
	TOPIC_PEAK,
	TOPIC_LIVE,
	TOPIC_GROWTH,
	TOPIC_RESIDENT,
	TOPIC_COUNT
};

struct topic {
	const struct event *event; /* NULL if the recording has none */
	struct ranking ranking;
	struct hot_path path;
	uint64_t samples;
};

/* The work of the processes with one command line; on a critical path, all their time there. */
struct command_cost {
	const char *line;
	uint64_t period;
	uint32_t processes;
};

struct summary {
	struct engine *engine;
	const struct admitted *admitted;
	enum kept_frames frames;

	/* Of the whole recording, whatever the filters; in nanoseconds, and 0 if not known. */
	uint64_t elapsed, cpu, unsampled_system;
	bool measured_elapsed, measured_cpu; /* the recorder did; otherwise the samples gave them */

	struct name_table names;
	struct topic topics[TOPIC_COUNT];
	const struct topic *leading; /* which says most, and has the hottest path; NULL without samples */
	uint64_t owners[OWNER_COUNT]; /* periods of the work */
	uint64_t runnable; /* of wall-time */
	MAP(struct command_cost) commands; /* only its values count, the heaviest first */
	uint64_t commands_period;
	struct interner threads, processes, command_processes; /* that have samples */
};

/* What the profile must have been collected with, besides whole stacks, threads, lines and inlined calls. */
struct column_list summary_columns(const struct metadata *metadata);

/* Set the first three members, and zero the rest. It is to be freed also after an error. */
MUST_USE struct error *summary_build(struct summary *summary);

/* Whether the work is spread over several programs, as that of a build is. */
bool summary_has_many_commands(const struct summary *summary);

/* Whether those say more than the functions: not if most of the work is one program's, and that has lines. */
bool summary_commands_lead(const struct summary *summary);

/* Whether the run used less than half of one CPU. */
static inline bool summary_mostly_waits(const struct summary *summary)
{
	return summary->cpu && summary->cpu < summary->elapsed / 2;
}

void summary_free(struct summary *summary);
