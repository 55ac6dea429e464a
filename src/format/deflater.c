#include "format/deflater.h"

#include <zstd.h>

#include "format/perf_abi.h"

enum {
	BATCH_SIZE = 256 << 10,
	LARGEST_PIECE = PERF_MAX_RECORD_SIZE + 1 - 2 * sizeof(struct perf_event_header)
};

struct deflater {
	ZSTD_CCtx *stream;
	struct buffer waiting;
};

struct error *deflater_create(int level, struct deflater **deflater)
{
	*deflater = calloc(1, sizeof(**deflater));
	TRY_ALLOC(*deflater);
	(*deflater)->stream = ZSTD_createCCtx();
	TRY_ALLOC((*deflater)->stream);
	ZSTD_CCtx_setParameter((*deflater)->stream, ZSTD_c_compressionLevel, level);
	return NULL;
}

/* The records are not padded, since readers take all of one for the stream. */
struct error *deflater_flush(struct deflater *deflater, struct buffer *out)
{
	ZSTD_inBuffer in = { deflater->waiting.bytes, deflater->waiting.size, 0 };

	TRY_ALLOC(!deflater->waiting.failed);
	deflater->waiting.size = 0;
	for (size_t left = in.size; left || in.pos < in.size;) {
		struct perf_event_header header = { RECORD_COMPRESSED, 0, sizeof(header) };
		char *room = buffer_room(out, sizeof(header) + LARGEST_PIECE);

		TRY_ALLOC(room);

		ZSTD_outBuffer piece = { room + sizeof(header), LARGEST_PIECE, 0 };

		left = ZSTD_compressStream2(deflater->stream, &piece, &in, ZSTD_e_flush);
		if (ZSTD_isError(left))
			return error_new(ERROR_UNAVAILABLE, "cannot compress the recording: %s",
					 ZSTD_getErrorName(left));
		header.size += piece.pos;
		memcpy(room, &header, sizeof(header));
		out->size += piece.pos ? header.size : 0;
	}
	return NULL;
}

struct error *deflater_take(struct deflater *deflater, const void *records, size_t size, struct buffer *out)
{
	for (const char *at = records, *end = at + size; at < end;) {
		const char *start = at;

		for (struct perf_event_header header;
		     at < end && deflater->waiting.size + (at - start) < BATCH_SIZE; at += header.size)
			memcpy(&header, at, sizeof(header));
		buffer_append(&deflater->waiting, start, at - start);
		if (deflater->waiting.size >= BATCH_SIZE)
			TRY(deflater_flush(deflater, out));
	}
	return NULL;
}

void deflater_destroy(struct deflater *deflater)
{
	if (!deflater)
		return;
	ZSTD_freeCCtx(deflater->stream);
	buffer_free(&deflater->waiting);
	free(deflater);
}
