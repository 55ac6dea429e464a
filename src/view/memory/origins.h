/* Where blocks were allocated, for `mem` and `sharing`. */
#pragma once

#include "analysis/memory/sharing.h"
#include "view/json.h"

/* Each of the first two does nothing for a recording without --heap. */
void origins_heading(struct buffer *out, const struct access_summary *summary);
void origins_summary_json(struct json *json, const struct access_summary *summary);

/* Writes "allocated_at" with so many of its innermost frames, unless there are none. `allocation` may be
 * NULL. */
void allocation_json(struct json *json, const struct allocation *allocation, uint32_t depth);

/* Likewise with all frames, and with "allocation_site". */
void whole_allocation_json(struct json *json, const struct allocation *allocation);

/* Appends a line for each of the places where the blocks in a cache line were allocated. */
void line_origins_text(struct buffer *out, const struct contended_line *line,
		       const struct access_summary *summary);
