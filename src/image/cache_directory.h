/* What the files cache*.c share: the one way into the directories of a cache, and the marks in them. */
#pragma once

#include "image/cache.h"

/* An empty file in each entry that a recorder made. */
#define CACHE_EVICTABLE_MARK ".evictable"
/* What a file's name starts with until it is whole. */
#define CACHE_UNFINISHED ".new-"
/* At the top: a number that is no less than the evictable entries' size, or nothing. */
#define CACHE_TALLY ".evictable-size"

/*
 * Opens the directory at a relative `path` below `top`, following no link and no "..". With `creates` it
 * makes what is missing. Returns -1 with errno set on failure, also that of `top`.
 */
int cache_enter(int top, const char *path, bool creates);

/* Whether an entry has the mark, and nothing that perf or the user added since. Accepts -1. */
bool cache_is_evictable(int directory);

/*
 * Counts `size` more bytes against the limit, evicting entries as needed. Sets `*fits` to whether it could.
 */
MUST_USE struct error *cache_make_room(const char *cache, int top, uint64_t size, struct cache_limit *limit,
				       bool *fits);

static inline const char *cache_links(bool of_stand_ins)
{
	return of_stand_ins ? ".no-build-id" : ".build-id";
}
