/*
 * Copies of binaries that outlast their files, laid out as perf's ~/.debug so that both tools share them:
 *
 *	usr/bin/app/abcdef…/elf
 *	.build-id/ab/cdef… -> ../../usr/bin/app/abcdef…
 *
 * A binary without a build-id is filed under a stand-in, with its link in .no-build-id/, where perf does not
 * look. An entry gets its name only once it is whole, so any number of processes may use one cache. Whoever
 * reads an entry checks it: a hard link changes with its original. No link is followed out of the cache.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/image.h"

struct cache_key {
	struct build_id id;
	bool is_stand_in;
};

/* Without a build-id, it is made of all that tells this file from others that had its path. */
struct cache_key cache_key_of(const struct image_identity *identity);

/* The stand-in for a build whose build-id is taken by one with other names. */
struct cache_key cache_key_of_variant(const struct image_identity *identity);

enum {
	CACHE_NAME_SIZE = 80
};

/* Writes the path of a file of an entry within the cache, as ".build-id/ab/cdef…/elf". Returns `name`. */
char *cache_name(const struct cache_key *key, const char *file, char name[CACHE_NAME_SIZE]);

struct cache_item {
	struct cache_key key;
	const char *path; /* where it ran, or "[vdso]" */
	const char *file; /* "elf", "debug" or "vdso" */
	uint64_t size, modified;
	const void *bytes; /* the contents; if NULL, `fd` has them, as long as its size and mtime are those
			      above */
	int fd;
	uint64_t names_hash; /* or 0 */
};

/* Whether the cache has a file of that key and kind that is sound, and no smaller than the item. */
bool cache_has(const char *cache, const struct cache_item *item);

/* Makes the cache if need be. A sound entry that is no smaller stays, and counts as used just now. */
MUST_USE struct error *cache_store(const char *cache, const struct cache_item *item);

struct cache_entry {
	struct cache_key key;
	const char *path; /* where it ran, or "" */
	const char *link, *folder; /* within the cache */
	uint64_t size; /* of all its files */
	uint64_t used; /* when it was last stored, in nanoseconds */
};

/* Zeroed, it is empty and ready. */
struct cache_listing {
	VECTOR(struct cache_entry) entries;
	struct arena arena;
};

/* In order of path, then of id. A cache that does not exist is empty. */
MUST_USE struct error *cache_list(const char *cache, struct cache_listing *listing);

void cache_listing_free(struct cache_listing *listing);

MUST_USE struct error *cache_remove(const char *cache, const struct cache_entry *entry);
