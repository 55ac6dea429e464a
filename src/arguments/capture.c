#include "arguments/capture.h"

#include "arch/frame_convention.h"
#include "base/cursor.h"

struct capture capture_of_sample(const struct sample *sample)
{
	if (sample->capture.swapped != FRAME_DATA_SWAPPED)
		return (struct capture){ 0 };
	return (struct capture){ sample->capture.bytes, sample->capture.count * sizeof(uint64_t) };
}

struct capture capture_begin(const struct capture_source *source, struct buffer *log, size_t room)
{
	log->size = 0;
	buffer_append(log, &(uint64_t){ SAMPLE_CAPTURE_MAGIC << 16 }, sizeof(uint64_t));
	return (struct capture){ (const uint8_t *)log->bytes, log->size, source, log, room };
}

/* Looks for `size` bytes, or for fewer that end in a NUL. */
static const uint8_t *find(const struct capture *capture, struct capture_piece wanted, bool ends_at_nul)
{
	struct cursor pieces = cursor_over(capture->bytes, capture->size, FRAME_DATA_SWAPPED);

	for (cursor_u64(&pieces); pieces.left;) {
		uint64_t offset = wanted.address - cursor_u64(&pieces);
		uint32_t size = cursor_u32(&pieces), space = cursor_u32(&pieces);
		const uint8_t *bytes = cursor_bytes(&pieces, align_up(size, 8));

		if (pieces.overrun)
			break;
		if (space == wanted.space && offset < size && (space == CAPTURE_MEMORY || !offset) &&
		    (size - offset >= wanted.size ||
		     (ends_at_nul && memchr(bytes + offset, 0, size - offset))))
			return bytes + offset;
	}
	return NULL;
}

static const uint8_t *add(struct capture *capture, struct capture_piece piece, const void *bytes)
{
	struct buffer *log = capture->log;
	size_t padded = align_up(piece.size, 8);

	if (log->size + sizeof(piece) + padded > capture->room ||
	    !buffer_reserve(log, sizeof(piece) + padded))
		return NULL;
	buffer_append(log, &piece, sizeof(piece));
	buffer_append(log, bytes, piece.size);
	buffer_repeat(log, 0, (ptrdiff_t)(padded - piece.size));
	capture->bytes = (const uint8_t *)log->bytes;
	capture->size = log->size;
	return capture->bytes + capture->size - padded;
}

/* The log is asked first even while recording, so that both sides see the same if another thread writes. */
static const uint8_t *fetch(struct capture *capture, uint64_t address, size_t size, bool ends_at_nul)
{
	struct capture_piece piece = { address, size, CAPTURE_MEMORY };
	const uint8_t *known = find(capture, piece, ends_at_nul);
	uint8_t bytes[CAPTURE_MAX_STRING + 1];

	if (known || !capture->source || size > sizeof(bytes))
		return known;
	piece.size = remote_memory_read(capture->source->memory, address, bytes, size);

	const uint8_t *end = ends_at_nul ? memchr(bytes, 0, piece.size) : NULL;

	if (end)
		piece.size = end + 1 - bytes;
	return end || piece.size == size ? add(capture, piece, bytes) : NULL;
}

const uint8_t *capture_bytes(struct capture *capture, uint64_t address, size_t size)
{
	return size ? fetch(capture, address, size, false) : (const uint8_t *)"";
}

const uint8_t *capture_string(struct capture *capture, uint64_t address, size_t max, size_t *length)
{
	const uint8_t *bytes = fetch(capture, address, max + 1, true);

	*length = bytes ? strnlen((const char *)bytes, max + 1) : 0;
	return bytes;
}

bool capture_vector(void *context, uint32_t number, uint64_t *value)
{
	struct capture *capture = context;
	const struct capture_source *source = capture->source;
	struct capture_piece piece = { number, sizeof(*value), CAPTURE_VECTOR };
	const uint8_t *bytes = find(capture, piece, false);

	if (!bytes && source && source->vector(source->context, number, value))
		bytes = add(capture, piece, value);
	if (bytes)
		*value = load_u64(bytes, FRAME_DATA_SWAPPED);
	return bytes;
}
