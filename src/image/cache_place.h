/*
 * Where the cache is: in $PERF_BUILDID_DIR, or else ~/.debug. `sudo -E` leaves HOME at another user's
 * directory, where root's files would lock that user out of the cache, and a service has no HOME at all. In
 * both cases the account's own home takes its place.
 */
#pragma once

#include "base/error.h"

#define CACHE_VARIABLE "PERF_BUILDID_DIR"
#define CACHE_LIMIT_VARIABLE "SONDE_CACHE_LIMIT"

/*
 * Sets `*directory` to a path that the caller frees, or to NULL if there is no place. Whoever has no home of
 * their own still reads the cache in HOME, but gets none that `is_written`. `lookup` is getenv or
 * secure_getenv.
 */
MUST_USE struct error *cache_place(char *(*lookup)(const char *), bool is_written, char **directory);

/* Reads a size such as 500M or 2G. `what` is the flag or variable that gave it. */
MUST_USE struct error *cache_parse_size(const char *what, const char *text, uint64_t *size);

/* How much recordings may add to the cache. */
MUST_USE struct error *cache_size_limit(uint64_t *size);
