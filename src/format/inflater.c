#include "format/inflater.h"

#include <zstd.h>
#include <zstd_errors.h>

enum {
	WINDOW_SIZE = 256 * 1024,

	/* Samples pass through, but the timeline keeps other records in memory. */
	OTHERS_FOR_FREE = 16 << 20,
	MAX_RATIO_OF_OTHERS = 256
};

struct error *inflater_feed(struct inflater *inflater, const struct record *record)
{
	struct cursor body = record_body(record);

	if (!inflater->stream)
		inflater->stream = ZSTD_createDCtx();
	if (!inflater->window)
		inflater->window = malloc(WINDOW_SIZE);
	TRY_ALLOC(inflater->stream && inflater->window);
	inflater->compressed =
		record->type == RECORD_COMPRESSED2 ? cursor_split(&body, cursor_u64(&body)) : body;
	inflater->has_more = true;
	return NULL;
}

static struct error *inflate(struct inflater *inflater)
{
	ZSTD_inBuffer in = { inflater->compressed.at, inflater->compressed.left, 0 };
	ZSTD_outBuffer out = { inflater->window, WINDOW_SIZE, inflater->end - inflater->start };

	if (inflater->compressed.overrun)
		return error_new(ERROR_FORMAT, "a compressed record is shorter than it says");
	memmove(inflater->window, inflater->window + inflater->start, out.pos);

	size_t result = ZSTD_decompressStream(inflater->stream, &out, &in);

	TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
	if (ZSTD_isError(result))
		return error_new(ERROR_FORMAT, "the compressed data is damaged");
	inflater->packed += in.pos;
	cursor_bytes(&inflater->compressed, in.pos);
	inflater->start = 0;
	inflater->end = out.pos;
	inflater->has_more = inflater->compressed.left || out.pos == out.size;
	return NULL;
}

static struct error *hand_out(struct inflater *inflater, const struct record *record)
{
	inflater->start += record->size;
	if (record->type != PERF_RECORD_SAMPLE)
		inflater->unpacked_besides_samples += record->size;
	if (inflater->unpacked_besides_samples > OTHERS_FOR_FREE + MAX_RATIO_OF_OTHERS * inflater->packed)
		return error_new(ERROR_FORMAT,
				 "the compressed data expands further than that of any real recording");
	return NULL;
}

struct error *inflater_next(struct inflater *inflater, struct record *record)
{
	for (;;) {
		size_t available = inflater->end - inflater->start;

		if (available >= RECORD_HEADER_SIZE) {
			*record = record_at(inflater->window + inflater->start, inflater->compressed.swapped);
			if (record->size < RECORD_HEADER_SIZE)
				return error_new(ERROR_FORMAT,
						 "a compressed record is smaller than its own header");
			if (record->size <= available)
				return hand_out(inflater, record);
		}
		record->bytes = NULL;
		if (!inflater->has_more)
			return NULL;
		TRY(inflate(inflater));
	}
}

void inflater_free(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->stream);
	free(inflater->window);
	*inflater = (struct inflater){ 0 };
}
