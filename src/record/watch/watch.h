/*
 * Records the entries of named functions, by hardware execute breakpoints.
 *
 *	drain - watch - next sink
 *	          '- family -+- processes: mappings - names - entries - addresses
 *	                     |- slots
 *	                     '- tracer
 *
 * The recording's one event is a dummy, whose records tell the watch of new processes and mappings. Each
 * process then gets breakpoints, which write samples of the dummy's layout into the same rings.
 * The target's memory is never changed. Uprobes would do that, trap while disabled, and break fork.
 *
 * A hit costs microseconds. So the breakpoints are switched off whenever hits exceed a fixed rate, for as
 * long as it takes to make up for them, plus or minus a random time.
 */
#pragma once

#include "format/writer.h"
#include "record/counters/counters.h"
#include "record/sink.h"
#include "record/target/target.h"

enum {
	WATCH_SLOTS = 4
};

struct watch_request {
	const char *const *names;
	size_t count;
	bool every_call;
};

struct watch;

/* Makes the sampling fit for the dummy event, or refuses it. */
MUST_USE struct error *watch_adapt(const event_list *events, const struct scope *scope, bool switches_files,
				   struct sampling *sampling);

/* The arguments must outlive the watch, which is to be destroyed also after an error. */
MUST_USE struct error *watch_create(const struct watch_request *request, const struct counters *counters,
				    struct target *target, struct notes *notes, struct watch **watch);

/* Turns the dummy into the event that readers should see. */
void watch_describe(const struct watch *watch, struct writer_event *event);

/* Just before the command starts. */
MUST_USE struct error *watch_start(struct watch *watch, const u32_vector *cpus);

/* It must be the one that the drain calls. */
struct record_sink watch_sink(struct watch *watch, struct record_sink next);

/* After the drain: lets the target go. An error if no name was found. */
MUST_USE struct error *watch_finish(struct watch *watch);

/* Accepts NULL. */
void watch_destroy(struct watch *watch);
