/*
 * Several recordings as one. Each is read and symbolized by an engine of its own, so by its own build-ids,
 * JIT code and kernel. Its frames and stacks are then copied into a combined engine, which reads nothing,
 * and which analyses and views use like any other.
 *
 * What recordings have in common is stored once, and only the first few stay open, to annotate code that
 * nothing else has. So memory grows with what is distinct, and not with the number of files.
 *
 * Events of one name are one event. The combined clock is the wall clock.
 */
#pragma once

#include "engine/profile.h"

/* Uses the options' jobs, search, progress and filter, which must outlive the engine. */
MUST_USE struct error *combined_create(const struct engine_options *options, struct engine **engine);

/*
 * Adds up all of `part`, which is fresh from engine_open() and becomes the engine's, also after an error.
 * It is symbolized as `engine->symbolize` says. Its samples get the label `host`, or if that is NULL the
 * recorded host's name, or else the path. `profile` starts zeroed, and is the same for every call.
 */
MUST_USE struct error *combined_add(struct engine *engine, struct engine *part, const char *host,
				    const struct profile_options *options, struct profile *profile);

/* For findings_note(). Notes what is still untold about the parts. */
void combined_note(struct engine *engine);

/* For engine_close(). Accepts NULL. */
void combined_destroy(struct combined *combined);

/* The rest take any engine. Hosts are numbered in the order of their first recordings. */
uint32_t engine_host_count(const struct engine *engine);
const char *engine_host(const struct engine *engine, uint32_t host);

/* Returns the engine that has the frame's code at hand, and sets `*frame` to the same place in that one. */
const struct engine *engine_origin(const struct engine *engine, const struct frame **frame);

/* A recording that does not relate its clock to the wall is taken to end when its file was last written. */
uint64_t engine_wall_time(const struct engine *engine, uint64_t time);
