/*
 * The recordings behind a profile. Each is read by an engine of its own, so by its own build-ids, JIT code
 * and kernel. Several are added up by profile/merge.h, and then only the first few stay open, to annotate
 * code that nothing else has.
 */
#pragma once

#include "engine/collector.h"

struct recordings;

/* Uses the options' `search`, `progress` and `keep_mangled`, which must outlive the recordings. */
MUST_USE struct error *recordings_create(const struct engine_options *options, bool several,
					 struct recordings **recordings);

/* Accepts NULL. */
void recordings_destroy(struct recordings *recordings);

/*
 * Opens the next recording. Its engine belongs to `recordings`. If there are several, it may be used only
 * until recordings_add().
 */
MUST_USE struct error *recordings_open(struct recordings *recordings, const struct engine_options *options,
				       struct engine **engine);

/*
 * Only for several. Frees `part`, the profile of the recording that was opened last, and adds it to `sum`.
 * That starts zeroed, and is the same for every call.
 */
MUST_USE struct error *recordings_add(struct recordings *recordings, struct profile *part,
				      struct profile *sum);

/* After the last recordings_add(), also after an error. */
void recordings_finish(struct recordings *recordings);

/* Where to leave a warning about the result. */
struct notes *recordings_notes(struct recordings *recordings);

/* Adds to `notes` what engine/findings.h says of the recordings so far. */
MUST_USE struct error *recordings_findings(struct recordings *recordings, struct notes *notes);

/*
 * Gives the frames their source lines. Those of several recordings have them only if they were collected so.
 */
MUST_USE struct error *recordings_add_lines(struct recordings *recordings);

/* The engine of the first recording, which always stays open. */
const struct engine *recordings_first(const struct recordings *recordings);

/* The engine of the only recording; NULL if there are several. */
struct engine *recordings_only(struct recordings *recordings);

/* Where the code of a frame is to be had. */
struct code_source {
	/* NULL if its recording is closed, and only build-ids lead to the code */
	const struct engine *engine;
	const struct binaries *binaries;
	bool keep_mangled;
};

/* Also sets `*frame` to the same place as that source knows it. */
struct code_source recordings_locate(const struct recordings *recordings, const struct frame **frame);
