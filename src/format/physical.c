#include "format/physical.h"

#include "base/search.h"

enum {
	MIN_PAGE_BITS = 12,
	MAX_PAGE_BITS = 30
};

struct page_key {
	int64_t pid;
	uint64_t page;
};

struct error *physical_pages_add(struct physical_pages *pages, struct cursor payload)
{
	uint32_t bits = cursor_u32(&payload), count = cursor_u32(&payload);

	if (bits < MIN_PAGE_BITS || bits > MAX_PAGE_BITS || (pages->page_bits && bits != pages->page_bits))
		return NULL;
	pages->page_bits = bits;
	for (; count && payload.left >= sizeof(struct page_sighting); count--) {
		struct page_sighting sighting;

		sighting.time = cursor_u64(&payload);
		sighting.address = cursor_u64(&payload);
		sighting.physical = cursor_u64(&payload);
		sighting.pid = (int32_t)cursor_u32(&payload);
		sighting.reserved = cursor_u32(&payload);

		struct page_key key = { sighting.pid, sighting.address >> bits };
		page_sightings *sightings = map_put(&pages->pages, &key);

		TRY_ALLOC(sightings);
		if (sightings->count)
			sighting.time = max_u64(sighting.time, vector_last(sightings)->time);
		TRY_ALLOC(vector_push(sightings, sighting));
	}
	return NULL;
}

uint64_t physical_pages_find(const struct physical_pages *pages, int32_t pid, uint64_t address,
			     uint64_t since, uint64_t time)
{
	struct page_key key = { pid, address >> pages->page_bits };
	const page_sightings *sightings = map_get(&pages->pages, &key);
	size_t seen =
		search_boundary(i, 0, sightings ? sightings->count : 0, sightings->items[i].time <= time);
	const struct page_sighting *sighting = seen ? &sightings->items[seen - 1] : NULL;

	if (!sighting || sighting->time < since || !sighting->physical)
		return 0;
	return sighting->physical + (address & ((1ULL << pages->page_bits) - 1));
}

void physical_pages_free(struct physical_pages *pages)
{
	vector_for_each(sightings, &pages->pages.values)
		vector_free(sightings);
	map_free(&pages->pages);
}

/* After a version and the size of a block, each node has its number and a bitmap of its blocks. */
int32_t physical_node(struct cursor topology, uint64_t address)
{
	uint64_t version = cursor_u64(&topology), block_size = cursor_u64(&topology);

	if (version != MEMORY_TOPOLOGY_VERSION || !block_size)
		return -1;

	uint64_t block = address / block_size;

	for (uint64_t count = cursor_u64(&topology); count && !topology.overrun; count--) {
		uint64_t node = cursor_u64(&topology);

		cursor_u64(&topology); /* the number of bits, which the bitmap repeats */

		uint64_t bits = cursor_u64(&topology);
		const uint8_t *words = cursor_array(&topology, bits / 64 + (bits % 64 != 0), 8);

		if (words && block < bits &&
		    load_u64(words + block / 64 * 8, topology.swapped) >> block % 64 & 1)
			return (int32_t)(node & INT32_MAX);
	}
	return -1;
}
