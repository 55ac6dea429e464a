/* Which symbols a name that a user typed can mean. */
#pragma once

#include "base/common.h"

enum {
	NAME_GENERIC_SIZE = 1024
};

/*
 * Whether `word` is `name`, or names the same function without its scope, its parameters, the arguments of
 * its templates or a runtime's marks.
 */
bool name_has_word(const char *name, const char *word);

/*
 * The name that all instances of a template or generic function share: "Cache::find" for "Cache<int>::find"
 * and
 * "<Cache<T> as Find>::find", "main.Cache.Find" for "main.(*Cache[int]).Find". False if it is too long.
 */
bool name_make_generic(const char *name, char generic[NAME_GENERIC_SIZE]);

/* Whether `symbol` is `name`, or one of its parts, clones or versions. */
bool name_is_variant(const char *symbol, const char *name);

/* How far a name is from the one sought: 0 if it contains it, and UINT32_MAX if it is nothing like it. */
uint32_t name_distance(const char *name, const char *sought);
