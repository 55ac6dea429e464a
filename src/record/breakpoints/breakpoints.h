/*
 * Records the entries of named functions, by hardware execute breakpoints.
 *
 *	drain - watch - next sink
 *	          '- process tree -+- processes: mappings - names - entries - addresses
 *	                     |- slots
 *	                     '- tracer
 *
 * The recording's one event is a dummy, whose records tell the stage of new processes and mappings. Each
 * process then gets breakpoints, which write samples of the dummy's layout into the same ring buffers.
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
	BREAKPOINT_SLOTS = 4
};

struct breakpoint_request {
	const char *const *names;
	size_t count;
	bool every_call;
};

struct breakpoints;

/* Makes the sampling fit for the dummy event, or refuses it. */
MUST_USE struct error *breakpoints_adapt(const event_list *events, const struct scope *scope,
					 bool switches_files, struct sampling *sampling);

/* The arguments must outlive the stage, which is to be destroyed also after an error. */
MUST_USE struct error *breakpoints_create(const struct breakpoint_request *request,
					  const struct counters *counters, struct target *target,
					  struct notes *notes, struct breakpoints **stage);

/* Turns the dummy into the event that readers should see. */
void breakpoints_describe(const struct breakpoints *stage, struct writer_event *event);

/* Just before the command starts. */
MUST_USE struct error *breakpoints_start(struct breakpoints *stage, const u32_vector *cpus);

/* It must be the one that the drain calls. */
struct record_sink breakpoints_sink(struct breakpoints *stage, struct record_sink next);

/* After the drain: lets the target go. An error if no name was found. */
MUST_USE struct error *breakpoints_finish(struct breakpoints *stage);

/* Accepts NULL. */
void breakpoints_destroy(struct breakpoints *stage);
