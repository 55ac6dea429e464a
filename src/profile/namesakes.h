/*
 * Which function an inlined call is a copy of, where a frame filter has given it a frame. Two functions may
 * have one name, as static ones of two files do, so the name alone does not say.
 */
#pragma once

#include "profile/dictionary.h"

/*
 * Sets `inlined_start` of the native frames that are inlined: to the start of the one function of that object
 * which has their name and source file, or else to a number that stands for the file.
 */
MUST_USE struct error *namesakes_join(struct dictionary *dictionary);

/* What tells a native function from others of its name in its object, after that; 0 for any other frame. */
static inline uint64_t namesake_start(const struct frame *frame)
{
	if (!frame->function || frame->kind != CODE_NATIVE || frame->language)
		return 0;
	return frame->is_inlined ? frame->inlined_start : frame->symbol_start;
}
