/*
 * What explains elapsed time, and is known only from a whole recording: who woke whom, the critical path, and
 * how many threads ran at once. An engine that is asked for any of it reads to the end as it opens.
 *
 * The path is a filter. It admits a thread's samples while that thread is on it, and WALL_EVENT is then
 * called CRITICAL_PATH_EVENT. So nothing behind the engine needs to know of it.
 */
#pragma once

#include "engine/within.h"
#include "timeline/critical_path.h"
#include "timeline/parallelism.h"

struct engine;

struct elapsed_options {
	/* Or NULL. The id or name of the thread whose path it is, or "" for the command's. */
	const char *critical_path;
	bool wakers, parallelism;
	bool only_running; /* admit only the samples of a thread on a CPU; implies `parallelism` */
	const char *within; /* or NULL; see engine/within.h */
	uint64_t slower;
};

static inline bool elapsed_is_wanted(const struct elapsed_options *options)
{
	return options->critical_path || options->wakers || options->parallelism || options->only_running ||
	       options->within;
}

/* Each is NULL unless the engine was asked for it. The path comes with the wakers. */
const struct wakers *engine_wakers(const struct engine *engine);
const struct critical_path *engine_critical_path(const struct engine *engine);
const struct parallelism *engine_parallelism(const struct engine *engine);

/* For an engine with `keeps_states` that has read to the end: makes engine_wakers() give them. */
MUST_USE struct error *engine_find_wakers(struct engine *engine);

/* The thread's name at that time, or at the nearest one of its life; NULL if the recording does not say. */
const char *engine_thread_name(const struct engine *engine, const struct thread_life *life, uint64_t time);

/* The rest is for engine/ alone. */
struct elapsed {
	struct elapsed_options options;
	struct wakers wakers;
	struct critical_path path;
	struct parallelism parallelism;
	call_spans within;
};

MUST_USE struct error *elapsed_prepare(struct engine *engine);

/* Clips the sample, and returns whether anything is left. */
bool elapsed_admits(const struct engine *engine, struct sample *sample);

/* In switches.c. */
MUST_USE struct error *elapsed_read_switches(struct engine *engine);

void elapsed_free(struct elapsed *elapsed);
