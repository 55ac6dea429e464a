#include "format/inflater.h"

#include <zstd.h>

enum {
	WINDOW_SIZE = 256 * 1024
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

static const char *inflate(struct inflater *inflater)
{
	ZSTD_inBuffer in = { inflater->compressed.at, inflater->compressed.left, 0 };
	ZSTD_outBuffer out = { inflater->window, WINDOW_SIZE, inflater->end - inflater->start };

	if (inflater->compressed.overrun)
		return "a compressed record is shorter than it says";
	memmove(inflater->window, inflater->window + inflater->start, out.pos);

	size_t result = ZSTD_decompressStream(inflater->stream, &out, &in);

	if (ZSTD_isError(result))
		return "the compressed data is damaged";
	cursor_bytes(&inflater->compressed, in.pos);
	inflater->start = 0;
	inflater->end = out.pos;
	inflater->has_more = inflater->compressed.left || out.pos == out.size;
	return NULL;
}

const char *inflater_next(struct inflater *inflater, struct record *record)
{
	for (;;) {
		size_t available = inflater->end - inflater->start;

		if (available >= RECORD_HEADER_SIZE) {
			*record = record_at(inflater->window + inflater->start, inflater->compressed.swapped);
			if (record->size < RECORD_HEADER_SIZE)
				return "a compressed record is smaller than its own header";
			if (record->size <= available) {
				inflater->start += record->size;
				return NULL;
			}
		}
		record->bytes = NULL;
		if (!inflater->has_more)
			return NULL;

		const char *problem = inflate(inflater);

		if (problem)
			return problem;
	}
}

void inflater_free(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->stream);
	free(inflater->window);
	*inflater = (struct inflater){ 0 };
}
