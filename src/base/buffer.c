#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"

static const char hex_digits[] = "0123456789abcdef";

bool buffer_grow_(struct buffer *buffer, size_t extra)
{
	size_t capacity =
		max_u64(saturating_add(buffer->size + 1, extra), max_u64(buffer->capacity * 2, 256));
	char *bytes = buffer->failed ? NULL : realloc(buffer->bytes, capacity);

	if (!bytes) {
		buffer->failed = true;
		return false;
	}
	buffer->bytes = bytes;
	buffer->capacity = capacity;
	return true;
}

void buffer_repeat(struct buffer *buffer, char character, ptrdiff_t count)
{
	char *destination = count > 0 ? buffer_reserve(buffer, count) : NULL;

	if (destination) {
		memset(destination, character, count);
		buffer->size += count;
	}
}

/* Appends a field of `digits` or `width` bytes, whichever is more, and returns its end for the digits. */
static inline char *number_field(struct buffer *buffer, int digits, int width, char fill)
{
	int size = digits > width ? digits : width;
	char *destination = buffer_reserve(buffer, size + 16);

	if (!destination)
		return NULL;
	for (int i = 0; i < size - digits; i += 16)
		memset(destination + i, fill, 16);
	buffer->size += size;
	return destination + size;
}

static int decimal_digits(uint64_t value)
{
	int digits = 1;

	for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
		digits++;
	return digits;
}

void buffer_unsigned_padded(struct buffer *buffer, uint64_t value, int width, char fill)
{
	int digits = decimal_digits(value);
	char *end = number_field(buffer, digits, width, fill);

	if (!end)
		return;
	/* Each division waits for the one before, so two digits at a time take half as long. */
	for (; digits >= 2; digits -= 2, value /= 100) {
		unsigned pair = value % 100;

		*--end = (char)('0' + pair % 10);
		*--end = (char)('0' + pair / 10);
	}
	if (digits)
		end[-1] = (char)('0' + value);
}

void buffer_hex_padded(struct buffer *buffer, uint64_t value, int width, char fill)
{
	int digits = (67 - __builtin_clzll(value | 1)) / 4;

	for (char *end = number_field(buffer, digits, width, fill); end && digits; digits--, value >>= 4)
		*--end = hex_digits[value & 15];
}

void buffer_signed(struct buffer *buffer, int64_t value, int width)
{
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	int size = decimal_digits(magnitude) + (value < 0);

	buffer_repeat(buffer, ' ', width - size);
	if (value < 0)
		buffer_char(buffer, '-');
	buffer_unsigned(buffer, magnitude);
	buffer_repeat(buffer, ' ', -width - size);
}

void buffer_hex_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	const uint8_t *from = bytes;
	char *destination = buffer_reserve(buffer, size * 2);

	if (!destination)
		return;
	for (size_t i = 0; i < size; i++) {
		destination[2 * i] = hex_digits[from[i] >> 4];
		destination[2 * i + 1] = hex_digits[from[i] & 15];
	}
	buffer->size += size * 2;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t wanted = 128; buffer_reserve(buffer, wanted);) {
		size_t available = buffer->capacity - buffer->size;
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(buffer->bytes + buffer->size, available, format, arguments);
		va_end(arguments);
		if (length < 0) {
			buffer->failed = true;
			return;
		}
		if ((size_t)length < available) {
			buffer->size += length;
			return;
		}
		wanted = length;
	}
}

const char *buffer_text(struct buffer *buffer)
{
	char *end = buffer_reserve(buffer, 0);

	if (!end || buffer->failed)
		return "";
	*end = '\0';
	return buffer->bytes;
}

struct error *buffer_flush(struct buffer *buffer, int fd)
{
	size_t size = buffer->size;

	TRY_ALLOC(!buffer->failed);
	buffer->size = 0;
	return file_write(fd, "the output", buffer->bytes, size);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}
