/*
 * Where drained records go: to the writer, or to a stage before it.
 *
 * A round holds at least one whole pass over all rings. So no record of round N+2 is older than any of
 * round N, and a reader can sort as it goes.
 */
#pragma once

#include "base/error.h"

struct record_sink {
	/* One or more whole records, aligned to 8. The bytes last only for the call. */
	struct error *(*take)(void *context, const void *records, size_t size);
	struct error *(*end_round)(void *context);
	void *context;
	/* May be NULL. Follows each pass over the rings that ends no round, even if they were empty. */
	struct error *(*end_pass)(void *context);
	/* May be NULL. The most nanoseconds to wait before the next pass. */
	uint64_t (*patience)(void *context);
};
