/*
 * Interpreted functions have lines and no instructions. A line's own samples are those in which its function
 * is the innermost managed one, whatever native code runs for it. Its total also has those of its callees.
 */
#pragma once

#include "analysis/annotation/annotation.h"

/* The part of sampled_functions_collect() that adds them. It needs stacks. `with_compiled` lists
 * compiled functions so too, for which a frame filter must have given each its own frame. */
MUST_USE struct error *interpreted_collect(const struct recordings *recordings, const struct profile *profile,
					   const struct where *where, bool with_compiled,
					   sampled_functions *functions);

/* The part of annotation_build() for one of them: its sampled lines, and those around them. */
MUST_USE struct error *interpreted_list_lines(struct annotation *annotation,
					      const struct annotation_options *options);
