#include "format/deflater.h"

#include <zstd.h>

#include "format/perf_abi.h"

enum {
	BATCH_SIZE = 256 << 10,
	MAX_PIECE_SIZE = PERF_MAX_RECORD_SIZE + 1 - 2 * sizeof(struct perf_event_header),
	MAX_GROWTH = ZSTD_COMPRESSBOUND(MAX_PIECE_SIZE) - MAX_PIECE_SIZE,
	MIN_FREE_SPACE = 32 << 10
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

/*
 * perf gives up on a record that yields nothing, as one does that holds only part of a zstd block. So input
 * goes in by slices that fit the rest of the piece even if they do not shrink, and each is flushed.
 */
static struct error *fill_piece(struct deflater *deflater, ZSTD_inBuffer *in, ZSTD_outBuffer *piece)
{
	while (in->pos < deflater->waiting.size && piece->size - piece->pos >= MIN_FREE_SPACE) {
		in->size = min_u64(deflater->waiting.size, in->pos + (piece->size - piece->pos - MAX_GROWTH));

		size_t left = ZSTD_compressStream2(deflater->stream, piece, in, ZSTD_e_flush);

		if (left)
			return error_new(ERROR_UNAVAILABLE, "cannot compress the recording: %s",
					 ZSTD_isError(left) ? ZSTD_getErrorName(left) : "it grew instead");
	}
	return NULL;
}

/* The records are not padded, since readers take all of one for the stream. */
struct error *deflater_flush(struct deflater *deflater, struct buffer *out)
{
	ZSTD_inBuffer in = { deflater->waiting.bytes };

	TRY_ALLOC(!deflater->waiting.failed);
	/* After an error the stream has seen input that the output lacks, so it must not go on. */
	deflater->waiting.failed = true;
	while (in.pos < deflater->waiting.size) {
		struct perf_event_header header = { RECORD_COMPRESSED, 0, sizeof(header) };
		char *destination = buffer_reserve(out, sizeof(header) + MAX_PIECE_SIZE);

		TRY_ALLOC(destination);

		ZSTD_outBuffer piece = { destination + sizeof(header), MAX_PIECE_SIZE, 0 };

		TRY(fill_piece(deflater, &in, &piece));
		header.size += piece.pos;
		memcpy(destination, &header, sizeof(header));
		out->size += header.size;
	}
	deflater->waiting.size = 0;
	deflater->waiting.failed = false;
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
