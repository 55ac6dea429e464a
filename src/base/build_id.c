#include "base/build_id.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = min_u64(size, BUILD_ID_MAX) };

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool build_id_parse(const char *text, struct build_id *id)
{
	size_t length = strspn(text, "0123456789abcdefABCDEF");

	*id = (struct build_id){ 0 };
	if (text[length] || !length || length % 2 || length / 2 > BUILD_ID_MAX)
		return false;
	for (; *text; text += 2)
		id->bytes[id->size++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	return true;
}

struct build_id build_id_in_notes(const void *notes, size_t size, bool swapped)
{
	struct cursor cursor = cursor_over(notes, size, swapped);

	while (cursor.left) {
		uint32_t name_size = cursor_u32(&cursor);
		uint32_t id_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const uint8_t *name = cursor_bytes(&cursor, align_up(name_size, 4));
		const uint8_t *id = cursor_bytes(&cursor, id_size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return build_id_from(id, id_size);
		cursor_bytes(&cursor, align_up(id_size, 4) - id_size);
	}
	return (struct build_id){ 0 };
}
