/* What a reader should know to trust a result: what has no name and why, and what was lost or skipped. */
#pragma once

#include "engine/engine.h"
#include "profile/unnamed.h"

/* Appends why the group's samples have no name, and the cure. */
MUST_USE struct error *findings_explain(const struct engine *engine, const struct unnamed_group *group,
					struct buffer *text);

/* Points to --frames managed, if most samples are in an interpreter whose managed frames were recorded. */
MUST_USE struct error *findings_suggest_frames(const struct engine *engine, struct notes *notes);

/* Adds all findings that matter among the samples so far. */
MUST_USE struct error *findings_add(const struct engine *engine, struct notes *notes);
