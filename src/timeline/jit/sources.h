/*
 * Enters the functions of jitdumps and perf maps into the address spaces.
 *
 *	chunks ─ jit_stored ─┬─ jit_source ─ changes, by time ─ each space's jit_index
 *	markers ─ jit_disk ──┘
 *
 * sonde's recordings hold these files. For perf's, a dump is announced by a mapping of it, and a map is
 *looked for once a process has memory that JIT code can be in. A source that is missing or damaged is a note,
 *never an error.
 */
#pragma once

#include "timeline/jit/clock.h"
#include "timeline/jit/stored.h"
#include "timeline/tasks.h"

struct thread_exits {
	uint64_t of_main, of_last;
};

struct jit_sources {
	/* Set by the owner, as is `clocks.metadata`; the rest starts zeroed. */
	const struct metadata *metadata;
	struct tasks *tasks;
	struct objects *objects;
	struct notes *notes;
	const char *symfs; /* or NULL */
	bool reads_ahead; /* see timeline_read_dumps_ahead() */
	bool trusts_any_owner; /* of a file, where the recording does not say who the process belonged to */

	struct jit_clocks clocks;
	struct jit_stored stored;
	struct jit_store store;
	uint64_t latest_time;
	MAP(struct thread_exits) exits; /* by pid; only in a recording that is not on CLOCK_MONOTONIC */
	VECTOR(struct jit_source *) sources;
	struct interner known; /* so that no space reads a file twice */
	VECTOR(struct jit_change) changes; /* read, and not yet due */
	uint64_t changes_made, first_due;
	bool has_entered;
	MAP(struct jit_function *) by_code_index;
	VECTOR(int) archived_fds;
	struct arena arena;
};

/* Takes what a record says about JIT code or clocks, if anything. Records come in the order of the file. */
MUST_USE struct error *jit_sources_take_record(struct jit_sources *sources, const struct record *record,
					       uint64_t moment);

/* Takes note of the mapping if it is a dump's marker. Sets `*is_marker` accordingly. */
MUST_USE struct error *jit_sources_add_marker(struct jit_sources *sources, struct space *space,
					      const struct mmap_record *mmap, bool *is_marker);

MUST_USE struct error *jit_sources_add_map(struct jit_sources *sources, struct space *space);

/*
 * Reads what is new in the sources, and enters what happened by `horizon`. While they are `growing`, the
 * next call looks at them again. Sets `*changed` if any function was entered.
 */
MUST_USE struct error *jit_sources_advance(struct jit_sources *sources, uint64_t horizon, bool growing,
					   bool *changed);

void jit_sources_free(struct jit_sources *sources);
