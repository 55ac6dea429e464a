/* Names what a sample of wall-time waits for. */
#pragma once

#include "engine/engine.h"
#include "format/wall.h"

/*
 * Appends the file, socket or the like. A lock is the global variable that holds it, or else its address.
 * Appends nothing if the wait has no object. Any thread may call it while the timeline is frozen.
 */
void wall_object_append(struct buffer *out, const struct engine *engine, const struct sample *sample,
			const struct wall_sample *wall);
