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
