/*
 * What lay where in the JVM's code cache, and since when each place has been free.
 *
 * The JVM reports a compiled method some time after it starts to run. But it reports loads and unloads in
 * order, so whatever ran in a place since it was last reported free is the method reported next:
 *
 *	old method runs | unloaded | new method runs ... | reported
 *	                           ^ the new method counts from here
 *
 * One thread at a time.
 */
#pragma once

#include "base/common.h"

struct code_cache {
	uint64_t watched_since; /* set by the owner; the rest starts zeroed */
	void *places; /* a tree of tsearch() */
	bool lost_track;
};

struct occupant {
	uint64_t start, end;
	const void *method; /* NULL for a stub */
};

/* Whether the JVM repeats itself: the method is there already, or the stub is, or stubs within it are. */
bool code_cache_knows(const struct code_cache *cache, struct occupant code);

/* Returns since when nothing else can have run there, or 0 if that is not known. */
uint64_t code_cache_load(struct code_cache *cache, struct occupant code);

void code_cache_unload(struct code_cache *cache, uint64_t start, uint64_t now);

/* Leaves it zeroed. */
void code_cache_free(struct code_cache *cache);
