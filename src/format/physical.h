/*
 * Physical memory as a recording knows it: the pages that the recorder looked up for timer samples, which
 * carry no address of their own, and the NUMA node of each block of memory.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/interner.h"
#include "format/chunk.h"

typedef VECTOR(struct page_sighting) page_sightings;

/* Zeroed, it is empty and ready. */
struct physical_pages {
	MAP(page_sightings) pages; /* by pid and page; each in order of time */
	uint32_t page_bits;
};

/* Takes the payload of a CHUNK_PHYSICAL_PAGES. */
MUST_USE struct error *physical_pages_add(struct physical_pages *pages, struct cursor payload);

/* The physical address as of `time`, or 0. Sightings before `since` were of another address space. */
uint64_t physical_pages_find(const struct physical_pages *pages, int32_t pid, uint64_t address,
			     uint64_t since, uint64_t time);

void physical_pages_free(struct physical_pages *pages);

enum {
	MEMORY_TOPOLOGY_VERSION = 1
};

/* `topology` is the MEM_TOPOLOGY feature. Returns -1 if it does not say. */
int32_t physical_node(struct cursor topology, uint64_t address);
