/*
 * The records inside COMPRESSED and COMPRESSED2 records. Their payloads make up one zstd stream, and a record
 * may straddle two of them. A zeroed inflater is ready. inflater.c limits how far a stream may expand.
 */
#pragma once

#include "base/error.h"
#include "format/record.h"

struct inflater {
	struct ZSTD_DCtx_s *stream;
	struct cursor compressed;
	uint8_t *window;
	size_t start, end; /* of the plain bytes in the window that are not yet handed out */
	bool has_more; /* the stream may have more to give without further input */
	uint64_t packed, unpacked_besides_samples; /* bytes so far */
};

/* The record's bytes must stay in place until inflater_next() has run dry. */
MUST_USE struct error *inflater_feed(struct inflater *inflater, const struct record *record);

/*
 * Sets `record` to the next whole record, which lasts until the next call; its `bytes` are NULL if more
 * must be fed first. A fault of the stream is an ERROR_FORMAT.
 */
MUST_USE struct error *inflater_next(struct inflater *inflater, struct record *record);

static inline bool inflater_holds_part_of_a_record(const struct inflater *inflater)
{
	return inflater->start < inflater->end;
}

/* Leaves the inflater ready for another stream. */
void inflater_free(struct inflater *inflater);
