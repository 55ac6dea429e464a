/* Packs records into perf's COMPRESSED records: one zstd stream, cut wherever a record is full. */
#pragma once

#include "base/buffer.h"

enum {
	DEFLATER_MAX_LEVEL = 22,
	DEFLATER_MAX_CONTENT_SIZE = 1 << 20 /* no COMPRESSED record unpacks to more */
};

struct deflater;

MUST_USE struct error *deflater_create(int level, struct deflater **deflater);

/* Takes whole records. Either may append to `out`; after a flush, `out` has all that was taken. */
MUST_USE struct error *deflater_take(struct deflater *deflater, const void *records, size_t size,
				     struct buffer *out);
MUST_USE struct error *deflater_flush(struct deflater *deflater, struct buffer *out);

/* Accepts NULL. */
void deflater_destroy(struct deflater *deflater);
