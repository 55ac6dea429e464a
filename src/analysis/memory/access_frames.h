/* The source lines of the instructions that made accesses. */
#pragma once

#include "engine/engine.h"

/* Gives the frames with these ids their source lines, and with `inlines` their inlined calls. */
MUST_USE struct error *access_frames_add_lines(struct engine *engine, const u32_vector *frames, bool inlines);

/* The innermost of a frame's functions that is not from a language's own library, as an atomic add is. */
const struct source_location *frame_own_location(const struct frame *frame);
