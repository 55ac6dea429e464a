/* The one way into the folders of a cache, for cache.c and cache_list.c. */
#pragma once

#include "base/common.h"

/*
 * Opens the folder at a relative `path` below `top`, following no link and no "..". With `creates` it makes
 * what is missing. Returns -1 with errno set on failure, also that of `top`.
 */
int cache_enter(int top, const char *path, bool creates);

static inline const char *cache_links(bool of_stand_ins)
{
	return of_stand_ins ? ".no-build-id" : ".build-id";
}
