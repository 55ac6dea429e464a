/*
 * Accesses added up by what was touched, and by whom, as plain data for any view.
 *
 * A row keeps its first access, from which a view reads whatever the row's keys have in common.
 *
 * An access weighs its latency, or one cycle if it has none, times the number of accesses that its sample
 * stands for. That number is its period, relative to the mean period of the loads or of the stores. Periods
 * do not compare loads with stores: Intel's counter sees every store, but only the loads that it tags.
 */
#pragma once

#include "analysis/memory/accesses.h"

enum memory_key_kind {
	/* These depend on the address. */
	BY_OBJECT, /* a field over all elements of its arrays, a page of a file, a heap, a stack */
	BY_REGION, /* the same with whole variables and files */
	BY_ADDRESS,
	BY_LINE,
	BY_PAGE,
	BY_PHYSICAL_PAGE,
	BY_NODE,

	/* These depend only on the accessor. */
	BY_SYMBOL,
	BY_DSO,
	BY_SOURCE_LINE,
	BY_PROCESS,
	BY_THREAD,
	BY_COMM,
	BY_ACCESS,
	BY_SIZE,
	BY_PAGE_SIZE,
	BY_LEVEL,
	BY_SNOOP,
	BY_TLB,
	BY_COUNT
};

struct memory_keys {
	enum memory_key_kind kinds[BY_COUNT];
	size_t count;
};

/* The value of --sort. perf's names for the same keys are accepted. */
MUST_USE struct error *memory_keys_parse(const char *text, struct memory_keys *keys);

bool memory_keys_have(const struct memory_keys *keys, enum memory_key_kind kind);

struct memory_row {
	const struct access *access;
	struct named_data datum; /* of that access, with BY_OBJECT, BY_REGION or an address's key */
	uint64_t first_offset, last_offset; /* the lowest and highest that were touched in the object */
	uint64_t samples, reads, writes; /* an access can be both, or of unknown kind */
	double weight;
	struct latency latency;
	uint32_t order;
};

struct memory_table {
	struct memory_keys keys;
	VECTOR(struct memory_row) rows; /* the heaviest first */
	double weight; /* of all rows */
};

/* Set `table->keys`, and zero the rest. It is to be freed also after an error, and points into `accesses`. */
MUST_USE struct error *memory_table_fill(struct accesses *accesses, struct memory_table *table);

static inline double memory_row_percent(const struct memory_table *table, const struct memory_row *row)
{
	return 100 * row->weight / table->weight;
}

/* Suits CLEANUP. */
void memory_table_free(struct memory_table *table);

/* The start of the line or page that an access lies in, or its address for any other key. */
uint64_t memory_key_start(enum memory_key_kind kind, const struct accessor *accessor, uint64_t address);
