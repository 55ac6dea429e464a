/*
 * A growing run of bytes, for output. After a failed allocation it drops what it is given and sets
 * `failed`, so a writer appends freely and checks once. A zeroed buffer is empty and ready.
 */
#pragma once

#include "base/error.h"

struct buffer {
	char *bytes;
	size_t size;
	size_t capacity;
	bool failed;
};

bool buffer_grow_(struct buffer *buffer, size_t extra);

/* Returns room for `extra` more bytes, or NULL. The caller adds what it used to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (UNLIKELY(extra >= buffer->capacity - buffer->size) && !buffer_grow_(buffer, extra))
		return NULL;
	return buffer->bytes + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	char *destination = buffer_reserve(buffer, size);

	if (destination && size) {
		memcpy(destination, bytes, size);
		buffer->size += size;
	}
}

static inline void buffer_char(struct buffer *buffer, char character)
{
	buffer_append(buffer, &character, 1);
}

/* For the program's own words. Names from a recording go through base/text.h. */
static inline void buffer_string(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

/* Does nothing if `count` is not positive, which suits padding. */
void buffer_repeat(struct buffer *buffer, char character, ptrdiff_t count);

/* Numbers, much faster than printf: right-aligned in at least `width` columns filled with `fill`. */
void buffer_unsigned_padded(struct buffer *buffer, uint64_t value, int width, char fill);
void buffer_hex_padded(struct buffer *buffer, uint64_t value, int width, char fill);

/* Like "%*d": a negative `width` aligns to the left. */
void buffer_signed(struct buffer *buffer, int64_t value, int width);

static inline void buffer_unsigned(struct buffer *buffer, uint64_t value)
{
	buffer_unsigned_padded(buffer, value, 0, ' ');
}

/* Lower case, without "0x". */
static inline void buffer_hex(struct buffer *buffer, uint64_t value)
{
	buffer_hex_padded(buffer, value, 0, ' ');
}

/* Two hex digits for each byte. */
void buffer_hex_bytes(struct buffer *buffer, const void *bytes, size_t size);

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a C string, which lasts until the next change; "" after a failure. */
const char *buffer_text(struct buffer *buffer);

/* Writes the contents to `fd` and empties the buffer. A closed pipe is an ERROR_SYSTEM with EPIPE. */
MUST_USE struct error *buffer_flush(struct buffer *buffer, int fd);

/* For long output: buffer_flush(), once there is enough for a write. */
MUST_USE static inline struct error *buffer_spill(struct buffer *buffer, int fd)
{
	return buffer->size < 64 << 10 ? NULL : buffer_flush(buffer, fd);
}

/* Leaves the buffer empty and ready. */
void buffer_free(struct buffer *buffer);
