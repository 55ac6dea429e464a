#include "record/resident/owners.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

#define PAGEMAP_PRESENT_OR_SWAPPED (3ULL << 62)

uint32_t *owners_at(struct owners *owners, uint64_t address)
{
	uint64_t page = address >> owners->page_bits, number = page / BLOCK_PAGES;
	struct page_block *block = map_put(&owners->blocks, &number);

	return block ? &block->owners[page % BLOCK_PAGES] : NULL;
}

void owners_set(struct owners *owners, uint32_t *place, uint32_t owner)
{
	if (*place >= OWNER_FIRST) {
		owners->stacks.values.items[*place - OWNER_FIRST].pages--;
		owners->pages--;
	}
	*place = owner;
	if (owner >= OWNER_FIRST) {
		owners->stacks.values.items[owner - OWNER_FIRST].pages++;
		owners->pages++;
	}
}

static uint64_t number_of_block(const struct owners *owners, uint32_t index)
{
	return *(const uint64_t *)interner_get(&owners->blocks.keys, index).bytes;
}

static struct error *drop_empty_blocks(struct owners *owners)
{
	CLEANUP(owners_free) struct owners kept = { 0 };
	__auto_type all = owners->blocks;

	for (uint32_t i = 0; i < all.values.count; i++) {
		uint64_t number = number_of_block(owners, i);
		struct page_block *block;

		if (!memcmp(&all.values.items[i], &(struct page_block){ 0 }, sizeof(*block)))
			continue;
		TRY_ALLOC(block = map_put(&kept.blocks, &number));
		*block = all.values.items[i];
	}
	owners->blocks = kept.blocks;
	kept.blocks = all;
	return NULL;
}

struct error *owners_sweep(struct owners *owners, int32_t pid)
{
	uint64_t entries[BLOCK_PAGES];
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/pagemap", pid);

	CLEANUP(file_close) int pagemap = open(path, O_RDONLY | O_CLOEXEC);

	for (uint32_t i = 0; i < owners->blocks.values.count; i++) {
		/* The last block of the address space is short. */
		ssize_t size = pread(pagemap, entries, sizeof(entries),
				     (off_t)(number_of_block(owners, i) * sizeof(entries)));

		if (size <= 0)
			return NULL;
		for (size_t page = 0; page < size / sizeof(*entries); page++)
			if (!(entries[page] & PAGEMAP_PRESENT_OR_SWAPPED))
				owners_set(owners, &owners->blocks.values.items[i].owners[page],
					   OWNER_UNKNOWN);
	}
	return drop_empty_blocks(owners);
}

void owners_free(struct owners *owners)
{
	map_free(&owners->stacks);
	map_free(&owners->blocks);
	owners->pages = 0;
}
