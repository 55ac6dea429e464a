/*
 * The kernel reports only what changes. This makes up the records for the threads and mappings that are
 * there already, from /proc. They carry time 0, so any record of the kernel's overrides them.
 *
 * The records are synthesized once the events report changes, so that nothing falls in between.
 */
#pragma once

#include "base/notes.h"
#include "format/encode.h"
#include "record/target/scope.h"

struct synthesizer {
	const struct scope *scope;
	/*
	 * If the events are attached to tasks, this lists all processes from before they were opened. A child
	 * born since then may have inherited events that were still too early to report its birth.
	 */
	u32_vector earlier;
	u32_vector members; /* of the scope at that time: a descendant is none once its parent has exited */
	struct record_stamp stamp;
	bool with_data; /* mappings that are not executable too */
	struct buffer records;
};

/* This must be called before the events are opened. */
MUST_USE struct error *synthesize_prepare(struct synthesizer *synthesizer, const struct scope *scope);

/* Fills `records` for every process of the scope. */
MUST_USE struct error *synthesize_scope(struct synthesizer *synthesizer, struct notes *notes);

/* Appends the name and the mappings of one process, at the stamp's time. */
MUST_USE struct error *synthesize_process(struct synthesizer *synthesizer, uint32_t pid);

void synthesizer_free(struct synthesizer *synthesizer);
