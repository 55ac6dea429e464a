/*
 * Copies of binaries that outlast their files, laid out as perf's ~/.debug so that both tools share them:
 *
 *	usr/bin/app/abcdef…/elf
 *	.build-id/ab/cdef… -> ../../usr/bin/app/abcdef…
 *
 * A binary without a build-id, or whose id another build uses, is filed under a substitute key, with its link
 * in .no-build-id/, where perf does not look. A file gets its name only once it is whole, so any number of
 * processes may use one cache. Whoever reads an entry checks it: perf's are hard links, which change with
 * their originals. No link is followed out of the cache.
 *
 * The entries that a recorder makes are marked as evictable. Only those count against its limit, and only
 * those are ever removed automatically.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/image.h"
#include "image/strip.h"

struct cache_key {
	struct build_id id;
	bool is_stand_in;
};

/* Without a build-id, it is made of all that tells this file from others that had its path. */
struct cache_key cache_key_of(const struct image_identity *identity);

/*
 * Where a build may be filed: under cache_key_of(), or under ever more specific substitute keys if other
 * builds have the same build-id. A writer takes the first that is free, and a reader starts with the last.
 */
struct cache_keys {
	struct cache_key items[3];
	size_t count;
};

struct cache_keys cache_keys_of(const struct image_identity *identity);

enum {
	CACHE_NAME_SIZE = 80
};

/* Writes the path of a file of an entry within the cache, as ".build-id/ab/cdef…/elf". Returns `name`. */
char *cache_name(const struct cache_key *key, const char *file, char name[CACHE_NAME_SIZE]);

struct cache_item {
	struct image_identity identity; /* its path is where it ran, or "[vdso]" */
	const char *file; /* "elf", "debug" or "vdso" */
	const void *bytes; /* the contents; if NULL, `fd` has them, as long as its mtime is the identity's */
	int fd;
	const struct strip_plan *strip; /* or NULL for a whole copy */
	uint64_t changed; /* the file's ctime, or 0 */
};

static inline uint64_t cache_item_size(const struct cache_item *item)
{
	return item->strip ? item->strip->size : item->identity.size;
}

enum cache_content {
	CACHE_HAS_NOTHING, /* or nothing valid */
	CACHE_HAS_OTHER_BUILD,
	CACHE_HAS_SMALLER_COPY, /* such as a stripped one */
	CACHE_HAS_HARD_LINK,
	CACHE_HAS_COPY
};

/* What lies under one key, in relation to the item. */
enum cache_content cache_content_at(const char *cache, const struct cache_key *key,
				    const struct cache_item *item);

/* Whether the cache has a file of that build and kind, under any key. */
bool cache_has(const char *cache, const struct cache_item *item);

/* What one recording may add. */
struct cache_limit {
	uint64_t size; /* of all evictable entries together */
	uint64_t since; /* on the files' clock; entries that were used from then on are not evicted */
	uint64_t in_use; /* at least so much of those is known to be there; starts at 0 */
};

/*
 * Makes the cache if need be. A copy that is there already stays, and counts as used just now. With a `limit`
 * the entry is evictable, and others may be evicted for it. Without, it stays until it is removed.
 */
MUST_USE struct error *cache_store(const char *cache, const struct cache_item *item,
				   struct cache_limit *limit);

struct cache_entry {
	struct cache_key key;
	const char *path; /* where it ran, or "" */
	const char *link, *directory; /* within the cache */
	uint64_t size; /* of all its files */
	uint64_t used; /* when it was last stored, in nanoseconds */
	bool is_evictable;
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
