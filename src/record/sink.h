/*
 * Where drained records go: to the writer, or to a stage before it.
 *
 * A round holds at least one whole pass over all ring buffers. So no record of round N+2 is older than any of
 * round N, and a reader can sort as it goes.
 */
#pragma once

#include "base/buffer.h"

struct record_sink {
	/* One or more whole records, aligned to 8. The bytes last only for the call. */
	struct error *(*take)(void *context, const void *records, size_t size);
	struct error *(*end_round)(void *context);
	void *context;
	/*
	 * May be NULL. Follows each pass over the ring buffers that ends no round, even if they were empty.
	 */
	struct error *(*end_pass)(void *context);
	/* May be NULL. The most nanoseconds to wait before the next pass. */
	uint64_t (*timeout)(void *context);
	/* May be NULL. A pass follows at once whenever it ring buffers. */
	const struct exec_notifier *notifier;
};

MUST_USE static inline struct error *sink_take(const struct record_sink *sink, const void *records,
					       size_t size)
{
	return sink->take(sink->context, records, size);
}

/* Hands over what a stage has made, if anything, and empties the buffer. */
MUST_USE static inline struct error *sink_flush(const struct record_sink *sink, struct buffer *records)
{
	size_t size = records->size;

	TRY_ALLOC(!records->failed);
	records->size = 0;
	return size ? sink_take(sink, records->bytes, size) : NULL;
}

MUST_USE static inline struct error *sink_end_round(const struct record_sink *sink)
{
	return sink->end_round(sink->context);
}

MUST_USE static inline struct error *sink_end_pass(const struct record_sink *sink)
{
	return sink->end_pass ? sink->end_pass(sink->context) : NULL;
}

static inline uint64_t sink_timeout(const struct record_sink *sink)
{
	return sink->timeout ? sink->timeout(sink->context) : UINT64_MAX;
}
