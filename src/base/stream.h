/*
 * Output that leaves in pieces as it is made. A writer appends to `buffer`, and calls stream_spill() often.
 */
#pragma once

#include "base/buffer.h"

enum {
	STREAM_PIECE_SIZE = 1 << 18,
	/* Some readers of gzip take only the first member of a file, but none of them could hold more than
	 * this. */
	STREAM_PACKED_PIECE_SIZE = 1 << 28
};

/* Appends `plain` in another form, of which several can follow each other. */
typedef struct error *stream_packer(const struct buffer *plain, struct buffer *out);

struct stream {
	int fd; /* or -1 to leave all the output in `ready` */
	const char *name; /* for messages */
	stream_packer *pack; /* or NULL */
	struct buffer buffer, ready;
};

/* Sends all that is in `buffer`. */
MUST_USE struct error *stream_flush(struct stream *stream);

MUST_USE static inline struct error *stream_spill(struct stream *stream)
{
	size_t limit = stream->pack ? STREAM_PACKED_PIECE_SIZE : STREAM_PIECE_SIZE;

	return stream->buffer.size >= limit ? stream_flush(stream) : NULL;
}

/* Suits CLEANUP. */
void stream_free(struct stream *stream);
