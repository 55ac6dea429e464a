/* What a reader should know to trust a result: what has no name and why, and what was lost or skipped. */
#pragma once

#include "engine/engine.h"

/* The samples in one object that lack a name for one reason. */
struct unnamed_group {
	const struct object *object; /* or NULL */
	enum unnamed reason;
	uint64_t samples;
};

typedef VECTOR(struct unnamed_group) unnamed_groups;

/* Among the samples handled so far, the most first. */
MUST_USE struct error *findings_unnamed(const struct engine *engine, unnamed_groups *groups);

/* Appends the cause and the cure. */
MUST_USE struct error *findings_explain(const struct engine *engine, const struct unnamed_group *group,
					struct buffer *text);

/* Short and stable, for machines: "stripped". */
const char *unnamed_name(enum unnamed reason);

/* Adds all findings that matter to the engine's notes. For the end of the pass. */
MUST_USE struct error *findings_note(struct engine *engine);

/* Sets an empty `notes` to the findings of a pass that may go on, and leaves the engine's own as they are. */
MUST_USE struct error *findings_so_far(struct engine *engine, struct notes *notes);
