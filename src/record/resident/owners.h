/*
 * Which stack made each page of one process resident. A page is given back if it faults again, or if pagemap
 * lacks it. That takes 4 bytes a page, and memory for each distinct stack.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

enum {
	BLOCK_PAGES = 64,
	/* These stand in the place of an owner's number. */
	OWNER_UNKNOWN = 0,
	OWNER_NONE_LOADED, /* the page is the zero page or a file's */
	OWNER_FIRST
};

struct owner {
	uint64_t time; /* of its latest sample */
	uint64_t pages;
	uint32_t cpu;
};

struct page_block {
	uint32_t owners[BLOCK_PAGES];
};

/* Set `page_bits`, and zero the rest. */
struct owners {
	unsigned page_bits;
	MAP(struct owner) stacks; /* by the stack's bytes; the first one has the number OWNER_FIRST */
	MAP(struct page_block) blocks; /* by the number of a page, divided by BLOCK_PAGES */
	uint64_t pages; /* that have an owner */
};

/* Returns the place of a page's owner, which lasts until the next call; or NULL without memory. */
MUST_USE uint32_t *owners_at(struct owners *owners, uint64_t address);

void owners_set(struct owners *owners, uint32_t *place, uint32_t owner);

/* Forgets the pages that are neither resident nor swapped out by now, unless the process has ended. */
MUST_USE struct error *owners_sweep(struct owners *owners, int32_t pid);

void owners_free(struct owners *owners);
