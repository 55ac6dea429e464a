/* The managed frames that were read for one sample. Whether the thread stood still is yet to be checked. */
#pragma once

#include "format/sample.h"
#include "record/managed/event_set.h"
#include "runtime/walk.h"

/* What a word of the reading stands for. A function's word still lacks its number. */
struct reading_reference {
	uint32_t word;
	const struct runtime_function *function; /* or NULL */
	const struct runtime_code *code; /* or NULL */
};

/* It is one allocation. */
struct managed_reading {
	uint64_t time, id; /* of the sample */
	int32_t tid;
	uint64_t released; /* up to this time, the thread must not have run */
	struct instances instances; /* keep the references alive */
	uint32_t word_count, reference_count; /* no words if the thread has no managed frames */
	struct reading_reference *references;
	uint64_t words[]; /* as in format/managed.h */
};

typedef VECTOR(struct managed_reading *) managed_readings;

/* One thread's state for taking readings. */
struct walker {
	struct runtime_walk *walk;
	u64_vector words;
	VECTOR(struct reading_reference) references;
};

MUST_USE struct error *walker_init(struct walker *walker, clockid_t clock);
void walker_free(struct walker *walker);

/*
 * Walks the sample's thread, and takes over `instances`. The words fit in `room` bytes. Returns NULL if the
 * frames cannot be established, or without memory.
 */
struct managed_reading *reading_take(struct walker *walker, const struct sample *sample, size_t room,
				     struct instances *instances);

/* Accepts NULL. */
void reading_destroy(struct managed_reading *reading);
