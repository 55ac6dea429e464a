/* Turns the bursts of a contended line into what analysis/memory/sharing.h describes. */
#pragma once

#include "analysis/memory/overlap.h"
#include "analysis/memory/sharing.h"

/* Adds the line that `overlap` has just found contended. Its accesses are still one for each instruction. */
MUST_USE struct error *sharing_add_line(struct sharing *sharing, const struct overlap *overlap);

/* After the last line: gives names and advice, and puts all in order. */
MUST_USE struct error *sharing_describe(struct sharing *sharing, struct accesses *accesses);

/* Sets a line's fields, and those of its accesses. */
MUST_USE struct error *sharing_name_fields(struct sharing *sharing, struct accesses *accesses,
					   struct contended_line *line);

/* Sets the advice of a line whose accesses and fields are described. */
MUST_USE struct error *sharing_advise(struct sharing *sharing, const struct engine *engine,
				      struct contended_line *line);
