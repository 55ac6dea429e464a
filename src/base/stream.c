#include "base/stream.h"

#include "base/file.h"

struct error *stream_flush(struct stream *stream)
{
	struct buffer *plain = &stream->buffer, *sent = stream->pack ? &stream->ready : plain;

	TRY_ALLOC(!plain->failed);
	if (stream->pack)
		TRY(stream->pack(plain, &stream->ready));
	else if (stream->fd < 0)
		buffer_append(&stream->ready, plain->bytes, plain->size);
	TRY_ALLOC(!stream->ready.failed);
	if (stream->fd >= 0) {
		TRY(file_write(stream->fd, stream->name, sent->bytes, sent->size));
		sent->size = 0;
	}
	plain->size = 0;
	return NULL;
}

void stream_free(struct stream *stream)
{
	buffer_free(&stream->buffer);
	buffer_free(&stream->ready);
}
