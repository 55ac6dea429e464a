/* Writes samples with their managed frames, and ahead of them the functions that they refer to. */
#pragma once

#include "record/managed/reading.h"

enum {
	RECENT_FUNCTIONS = 1 << 14
};

struct recent_function {
	const struct runtime_function *function;
	uint64_t instance;
	uint32_t number;
};

/* Zeroed, it is ready for a new segment. */
struct sample_writer {
	struct buffer functions, samples; /* the records, which the owner takes */
	struct interner known; /* the functions' chunks without their numbers, from `first_known` on */
	uint32_t first_known;
	size_t known_size;
	struct buffer chunk;
	struct recent_function *recent; /* RECENT_FUNCTIONS of them, or NULL */
};

/*
 * Appends a sample as the recording's own event `original` would have it, with the frames of `reading`.
 * Without a reading, it is marked as unverified.
 */
MUST_USE struct error *sample_writer_add(struct sample_writer *writer, const struct record *record,
					 const struct sample *sample, const struct counter *original,
					 struct managed_reading *reading);

void sample_writer_free(struct sample_writer *writer);
