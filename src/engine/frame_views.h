/*
 * The three views of a profile: all frames, the managed ones, and the user's own. engine/frame_filter.h says
 * what each keeps.
 *
 * Whoever shows one view has the engine filter as it collects. Whoever lets the user change the view collects
 * all frames, with whole stacks, and makes the others from that. The frames then get their lines and inlined
 * calls, by which they are judged.
 */
#pragma once

#include "engine/frame_filter.h"

/* As --frames takes it. */
const char *frame_view_name(enum kept_frames frames);

/*
 * For the collector: replaces each stack of the profile by at most `max_depth` of the frames that the
 * engine's filter keeps; 0 for all.
 */
MUST_USE struct error *frame_view_replace(struct engine *engine, uint32_t max_depth, struct profile *profile);

/*
 * Makes `view` anew, which starts zeroed and is to be freed also after an error. Unless `numbers` is NULL, it
 * gets the place in `view` of each entry of `whole`.
 */
MUST_USE struct error *frame_view_make(struct engine *engine, enum kept_frames frames,
				       const struct profile *whole, struct profile *view,
				       u32_vector *numbers);

/* Whether the view keeps a function of any stack. */
MUST_USE struct error *frame_view_has_functions(struct engine *engine, enum kept_frames frames,
						const struct profile *whole, bool *has);

/*
 * The view to open on. The work of collectors and compilers counts for none. It is
 *
 *	all      if two thirds of the event are in the user's own functions, so that the first rows are too;
 *	own      else if half of it has a function of the user's, with a name, in its stack;
 *	managed  else if half of it has a managed function there;
 *	all      otherwise.
 */
MUST_USE struct error *frame_view_that_suits(struct engine *engine, const struct profile *whole,
					     uint32_t event, enum kept_frames *frames);

/* For whoever else filters the stacks of `whole`: readies its frames. */
MUST_USE struct error *frame_views_prepare(struct engine *engine, const struct profile *whole);

/* Replaces `stack` by the entry's frames. */
MUST_USE struct error *frame_views_stack(const struct profile *whole, const struct profile_entry *entry,
					 located_vector *stack);
