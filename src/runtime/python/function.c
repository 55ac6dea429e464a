#include "runtime/python/function.h"

#include "runtime/python/layout.h"

enum {
	/* In characters, of which the rest is cut off. At four bytes each, both fit a symbol. */
	MAX_NAME_LENGTH = 250,
	MAX_FILE_LENGTH = 770,
	/* In a string's state, from its kind on. */
	KIND_MASK = 7,
	IS_COMPACT = 8,
	IS_ASCII = 16,
	REPLACEMENT_CHARACTER = 0xfffd
};

struct text_shape {
	uint16_t length, width;
};

/* A key is the characters of the name, those of the file, and this. */
struct key_end {
	struct text_shape name, file;
	uint32_t first_line;
};

/* The characters follow a compact string. An instance of a subclass of str points to them. */
static bool append_text(struct runtime_walk *walk, const struct python_piece *string, uint64_t max_length,
			struct text_shape *shape, struct buffer *key)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	uint32_t state = python_piece_u32(walk, string, offsets->unicode.state) >> offsets->unicode.kind_bit;
	uint64_t length = python_piece_u64(walk, string, offsets->unicode.length);
	uint32_t after = state & IS_COMPACT && state & IS_ASCII ? offsets->unicode.ascii_size
								: offsets->unicode.compact_size;

	*shape = (struct text_shape){ min_u64(length, max_length), state & KIND_MASK };
	if (length > INT32_MAX ||
	    (shape->width != 1 && (state & IS_ASCII || (shape->width != 2 && shape->width != 4))))
		return false;

	size_t size = (size_t)shape->length * shape->width;

	if (!(state & IS_COMPACT))
		return memory_append(&walk->memory, python_piece_u64(walk, string, after), size, key);

	const uint8_t *characters = python_piece_bytes(walk, string, after, size);

	if (characters)
		buffer_append(key, characters, size);
	return characters;
}

/* Python keeps a byte of a path that is not UTF-8 as a surrogate. It becomes that byte again. */
static void append_utf8(struct buffer *out, uint32_t point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	if (point >= 0xdc80 && point <= 0xdcff) {
		buffer_char(out, (char)(point & 0xff));
		return;
	}
	if (!point || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		point = REPLACEMENT_CHARACTER;

	unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	buffer_char(out, (char)(leads[more] | point >> 6 * more));
	while (more--)
		buffer_char(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static void decode_text(struct cursor *key, struct text_shape shape, struct buffer *out)
{
	for (size_t i = 0; i < shape.length; i++)
		append_utf8(out, shape.width == 1   ? cursor_u8(key)
				 : shape.width == 2 ? cursor_u16(key)
						    : cursor_u32(key));
}

static const struct runtime_function *decode_key(struct runtime_walk *walk, const struct buffer *key,
						 struct key_end end)
{
	struct buffer *text = &walk->scratch[PYTHON_SCRATCH_EXTRA];
	struct cursor characters = cursor_over(key->bytes, key->size, false);

	text->size = 0;
	buffer_string(text, "py::");
	decode_text(&characters, end.name, text);
	buffer_char(text, ':');

	size_t file_start = text->size;

	decode_text(&characters, end.file, text);

	const char *symbol = buffer_text(text);

	if (text->failed)
		return NULL;

	return walk_intern_function(walk, key->bytes, key->size,
				    (struct runtime_function){ symbol,
							       end.file.length ? symbol + file_start : NULL,
							       end.first_line });
}

const struct runtime_function *python_function(struct runtime_walk *walk, const struct python_piece *name,
					       const struct python_piece *file, uint32_t first_line)
{
	struct buffer *key = &walk->scratch[PYTHON_SCRATCH_KEY];
	struct key_end end = { .first_line = first_line };

	key->size = 0;
	if (!append_text(walk, name, MAX_NAME_LENGTH, &end.name, key) ||
	    !append_text(walk, file, MAX_FILE_LENGTH, &end.file, key))
		return NULL;
	buffer_append(key, &end, sizeof(end));
	if (key->failed || walk->memory.failed)
		return NULL;

	const struct runtime_function *const *known = walk_recall(walk, key->bytes, key->size);

	return known ? *known : decode_key(walk, key, end);
}
