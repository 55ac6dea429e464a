/*
 * Cures that depend on the recording: on who made it, how, and what code ran.  Each is
 * a clause without a full stop. A cure never asks for what was done already.
 */
#pragma once

#include "engine/engine.h"
#include "image/language.h"

/* By its source file if the frame has one, else by its symbol, else by its binary. */
MUST_USE struct error *frame_language(const struct engine *engine, const struct frame *frame,
				      enum language *language);

/* Accepts a NULL object. */
MUST_USE struct error *object_language(const struct engine *engine, const struct object *object,
				       enum language *language);

struct rate_change {
	bool fewer; /* samples; otherwise more */
	bool by_frequency; /* otherwise the events have a fixed period */
	bool of_calls; /* the samples are those of `values --function`, which has no rate to choose */
	bool for_analysis; /* the user ran an analysis command, and not `record` */
};

/* These complete "record again with", as in "a lower -F". */
const char *cure_spell_rate(struct rate_change change);
const char *cure_for_rate(const struct engine *engine, bool fewer);
const char *cure_for_rings(bool for_analysis, bool lacks_memory);
const char *cure_for_recorded_rings(const struct engine *engine);

/* Follows the other cures for loss. Empty unless the recorder `unwinds`, which takes copies of the stack. */
const char *cure_for_copies(bool for_analysis, bool unwinds);

/* What keeps the copy of the stack small, and how to lift that. Nothing for a limit that is not known. */
void cure_explain_copy_limit(struct copy_limit_chunk chunk, bool for_analysis, struct buffer *text);

/* Why a mapping that must have existed is not in the recording. */
void cure_explain_no_mapping(const struct engine *engine, struct buffer *text);

/* Options of `sonde record`, as the user's own command takes them. */
void cure_append_record_option(const struct engine *engine, const char *option, struct buffer *cure);

/* Why an object's samples have no name, and what would give them one. */
MUST_USE struct error *cure_explain_stripped(const struct engine *engine, const struct object *object,
					     struct buffer *text);
void cure_explain_no_jit_names(const struct engine *engine, const struct object *object, struct buffer *text);

/* For JIT functions of `object` that share addresses, with nothing to tell when each was there. */
void cure_append_for_ambiguity(const struct engine *engine, const struct object *object, struct buffer *cure);

/* For JIT code of `object` that keeps no frame pointers. */
void cure_append_for_jit_frames(const struct engine *engine, const struct object *object,
				struct buffer *cure);
