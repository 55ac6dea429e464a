#include "runtime/python/code.h"

#include "runtime/python/layout.h"

enum {
	/* In characters, of which the rest is cut off. At four bytes each, both fit a symbol. */
	MAX_NAME_LENGTH = 250,
	MAX_FILE_LENGTH = 770,
	MAX_CACHED_TABLE_SIZE = 4 * MEMORY_BLOCK_SIZE,
	MAX_TABLE_SIZE = 2 << 20, /* code with a larger table has no lines */
	REPLACEMENT_CHARACTER = 0xfffd
};

/* A key is this, then the characters of the name, those of the file, and the line table. */
struct key_header {
	uint32_t first_line;
	struct text_shape {
		uint16_t length, width;
	} name, file;
	uint32_t has_lines;
};

static bool append_cached(struct runtime_memory *memory, uint64_t address, size_t size, struct buffer *key)
{
	char *room = buffer_reserve(key, size);

	if (!room || !memory_read(memory, address, room, size))
		return false;
	key->size += size;
	return true;
}

/* The characters follow a compact string. An instance of a subclass of str points to them. */
static bool append_text(struct runtime_walk *walk, uint64_t string, uint64_t max_length,
			struct text_shape *shape, struct buffer *key)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	struct runtime_memory *memory = &walk->memory;
	uint32_t state = memory_u32(memory, string + offsets->unicode.state) >> offsets->unicode.kind_bit;
	bool is_compact = state & 8, is_ascii = state & 16;
	uint64_t length = memory_u64(memory, string + offsets->unicode.length);
	uint64_t after = string + (is_compact && is_ascii ? offsets->unicode.ascii_size
							  : offsets->unicode.compact_size);

	*shape = (struct text_shape){ min_u64(length, max_length), state & 7 };
	if (length > INT32_MAX ||
	    (shape->width != 1 && (is_ascii || (shape->width != 2 && shape->width != 4))))
		return false;
	return append_cached(memory, is_compact ? after : memory_u64(memory, after),
			     (size_t)shape->length * shape->width, key);
}

static bool read_key(struct runtime_walk *walk, uint64_t code, struct buffer *key)
{
	const struct python_offsets *offsets = &((const struct python_layout *)walk->layout)->offsets;
	struct runtime_memory *memory = &walk->memory;
	uint64_t table = memory_u64(memory, code + offsets->code.linetable);
	uint64_t size = memory_u64(memory, table + offsets->object.size);
	struct key_header header = { memory_u32(memory, code + offsets->code.firstlineno),
				     .has_lines = size <= MAX_TABLE_SIZE };

	key->size = 0;
	buffer_append(key, &header, sizeof(header));
	if (size > INT32_MAX ||
	    !append_text(walk, memory_u64(memory, code + offsets->code.name), MAX_NAME_LENGTH, &header.name,
			 key) ||
	    !append_text(walk, memory_u64(memory, code + offsets->code.filename), MAX_FILE_LENGTH,
			 &header.file, key))
		return false;
	if (size <= MAX_CACHED_TABLE_SIZE)
		append_cached(memory, table + offsets->bytes.sval, size, key);
	else if (header.has_lines)
		memory_append(memory, table + offsets->bytes.sval, size, key);
	if (memory->failed || key->failed)
		return false;
	memcpy(key->bytes, &header, sizeof(header));
	return true;
}

/* Python keeps a byte of a path that is not UTF-8 as a surrogate. It becomes that byte again. */
static void append_utf8(struct buffer *out, uint32_t point)
{
	if (point >= 0xdc80 && point <= 0xdcff) {
		buffer_char(out, (char)(point & 0xff));
		return;
	}
	if (!point || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		point = REPLACEMENT_CHARACTER;

	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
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

static const struct python_code *decode_key(struct runtime_walk *walk, const struct buffer *key)
{
	const struct python_layout *layout = walk->layout;
	struct buffer *value = &walk->scratch[PYTHON_SCRATCH_VALUE];
	struct cursor rest = cursor_over(key->bytes + sizeof(struct key_header),
					 key->size - sizeof(struct key_header), FRAME_DATA_SWAPPED);
	struct key_header header;

	memcpy(&header, key->bytes, sizeof(header));
	value->size = 0;
	buffer_string(value, "py::");
	decode_text(&rest, header.name, value);
	buffer_char(value, ':');

	size_t file_start = value->size;

	decode_text(&rest, header.file, value);

	const char *symbol = buffer_text(value);

	if (value->failed)
		return NULL;

	struct python_code code = { walk_function(
		walk, (struct runtime_function){ symbol, header.file.length ? symbol + file_start : NULL,
						 header.first_line }) };

	value->size = 0;
	buffer_append(value, &code, sizeof(code));
	if (header.has_lines)
		python_decode_lines(rest, layout->minor, header.first_line, value);
	if (!code.function || value->failed)
		return NULL;
	code.range_count = (value->size - sizeof(code)) / sizeof(code.ranges[0]);
	memcpy(value->bytes, &code, sizeof(code));
	return walk_remember(walk, key->bytes, key->size, value->bytes, value->size);
}

const struct python_code *python_code_at(struct runtime_walk *walk, uint64_t address)
{
	struct buffer *key = &walk->scratch[PYTHON_SCRATCH_KEY];

	if (!read_key(walk, address, key))
		return NULL;
	return walk_recall(walk, key->bytes, key->size) ?: decode_key(walk, key);
}
