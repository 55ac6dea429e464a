/*
 * Keeps the evictable entries within a limit. Listing a cache is slow, so a tally adds up what is stored, and
 * the entries are measured only when that passes the limit. Its lock makes recorders take turns.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/cache_directory.h"

enum {
	/* About what an entry's directories take. It also bounds the number of entries. */
	ENTRY_OVERHEAD = 32 << 10,
	/* Evicting this part of the limit more than is needed spares the next copies a listing. */
	SLACK_DIVISOR = 16,
	TALLY_DIGITS = 20
};

static int compare_use(const void *a, const void *b)
{
	return COMPARE(((const struct cache_entry *)a)->used, ((const struct cache_entry *)b)->used);
}

/* Sets `*total` to the size of what is left. Nothing is evicted for a copy that still would not fit. */
static struct error *evict(const char *cache, uint64_t size, struct cache_limit *limit, uint64_t *total)
{
	CLEANUP(cache_listing_free) struct cache_listing listing = { 0 };

	TRY(cache_list(cache, &listing));
	vector_sort(&listing.entries, compare_use);
	*total = limit->in_use = 0;
	vector_for_each(entry, &listing.entries) {
		if (!entry->is_evictable)
			continue;
		*total += entry->size + ENTRY_OVERHEAD;
		limit->in_use += entry->used >= limit->since ? entry->size + ENTRY_OVERHEAD : 0;
	}
	if (*total + size <= limit->size || limit->in_use + size > limit->size)
		return NULL;
	vector_for_each(entry, &listing.entries) {
		if (*total + size <= limit->size - limit->size / SLACK_DIVISOR || entry->used >= limit->since)
			break;
		if (!entry->is_evictable)
			continue;
		TRY(cache_remove(cache, entry));
		*total -= entry->size + ENTRY_OVERHEAD;
	}
	return NULL;
}

struct error *cache_make_room(const char *cache, int top, uint64_t size, struct cache_limit *limit,
			      bool *fits)
{
	char text[TALLY_DIGITS + 1] = "";
	uint64_t total;

	size += ENTRY_OVERHEAD;
	*fits = limit->in_use + size <= limit->size;
	if (!*fits)
		return NULL;

	CLEANUP(file_close)
	int tally = openat(top, CACHE_TALLY, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (tally < 0 || TEMP_FAILURE_RETRY(flock(tally, LOCK_EX)) || pread(tally, text, TALLY_DIGITS, 0) < 0)
		return error_system(errno, "cannot use %s/%s", cache, CACHE_TALLY);
	if (!text_to_u64(text, &total) || total > limit->size - size)
		TRY(evict(cache, size, limit, &total));
	*fits = total + size <= limit->size;
	snprintf(text, sizeof(text), "%0*" PRIu64, TALLY_DIGITS, total + (*fits ? size : 0));
	return file_write(tally, CACHE_TALLY, text, TALLY_DIGITS);
}
