/*
 * `--jit=auto`: switches runtimes on, notices them as they start, and cleans up after them.
 *
 *	switches ─ the command's environment
 *	drain ─ runtimes ─ next sink
 *	           └ a JVM's mapping ─ attach
 *	stored files ─ cleanup
 *
 * Only the command's own processes, and those named with -p or -t, are ever touched.
 */
#pragma once

#include "record/jit/follower.h"
#include "record/target/scope.h"

struct runtimes;

/* `command` may be NULL. Attaches to the JVMs that `scope` names. The arguments must outlive the result. */
MUST_USE struct error *runtimes_create(char *const *command, const struct scope *scope, struct notes *notes,
				       struct runtimes **runtimes);

/* For the command; NULL if it is to have sonde's own. */
char *const *runtimes_environment(const struct runtimes *runtimes);

/*
 * Passes everything on. `attr` is any of the events', and `command` the command's pid or 0. `*follower` is
 * the one that `next` leads to at any time.
 */
struct record_sink runtimes_sink(struct runtimes *runtimes, const struct perf_event_attr *attr,
				 int32_t command, struct jit_follower *const *follower,
				 struct record_sink next);

/* For a recording that goes on in a new stream: removes the files of the old one whose writers have ended. */
MUST_USE struct error *runtimes_clean_up(struct runtimes *runtimes, const struct followed_source *sources,
					 size_t count);

/* When sampling has ended: gives runtimes a moment to end, and stops the agent in the JVMs that run on. */
MUST_USE struct error *runtimes_release(struct runtimes *runtimes);

/*
 * Once the recording is safe: removes files, and explains what stayed without names. `*seen` is a list such
 * as "Node.js (3 processes), CPython 3.13" that lasts as long as `runtimes`, or NULL if there were none.
 */
MUST_USE struct error *runtimes_finish(struct runtimes *runtimes, const struct followed_source *sources,
				       size_t count, const char **seen);

/* Accepts NULL. */
void runtimes_destroy(struct runtimes *runtimes);
