/* Opens the events of a request on every thread or CPU of its scope. */
#pragma once

#include "record/counters/counters.h"

struct counter_request {
	const event_list *events; /* only a count may have none */
	const struct sampling *sampling;
	const struct scope *scope;
	pid_t command;
	const u32_vector *cpus; /* all that are online; must outlive the counters */
	bool skips_late_threads; /* they are still counted in `late_threads` */
	const cpu_rings *rings; /* of other counters, which these events are to write to; or NULL */
};

/* counters_close() is needed even after an error. */
MUST_USE struct error *counters_open(struct counters *counters, const struct counter_request *request);

/* Adds a note for whatever was opened with less than was asked for. */
void counters_note_compromises(const struct counters *counters, struct notes *notes);
