#include "runtime/ruby/object.h"

enum {
	TYPE_MASK = 0x1f,
	INTERNAL_TYPE_MASK = 0xf000 | TYPE_MASK,
	MOVED_TO = 16,
	STRING_IS_OUTSIDE = 0x2000,
	ARRAY_IS_EMBEDDED = 0x2000,
	IDS_IN_CHUNK = 512,
	MAX_VARIABLES = 4096 /* of a class, that are searched */
};

unsigned ruby_type_of(struct ruby_heap heap, uint64_t *object)
{
	if (!ruby_is_pointer(*object))
		return 0;
	if ((memory_u64(heap.memory, *object) & TYPE_MASK) == TYPE_MOVED)
		*object = memory_u64(heap.memory, *object + MOVED_TO);

	uint64_t flags = memory_u64(heap.memory, *object);

	return flags & ((flags & TYPE_MASK) == TYPE_INTERNAL ? INTERNAL_TYPE_MASK : TYPE_MASK);
}

static bool expect(struct ruby_heap heap, uint64_t *object, enum ruby_type type)
{
	bool is_right = ruby_type_of(heap, object) == type;

	heap.memory->failed |= !is_right;
	return is_right;
}

static bool read_string(struct ruby_heap heap, uint64_t string, char text[RUBY_MAX_TEXT + 1])
{
	if (!expect(heap, &string, TYPE_STRING))
		return false;

	uint64_t flags = memory_u64(heap.memory, string);
	uint64_t size = memory_u64(heap.memory, string + 16), bytes = string + 24;

	if (flags & STRING_IS_OUTSIDE) {
		bytes = memory_u64(heap.memory, bytes);
	} else if (heap.layout->version.has_fixed_slots) {
		size = flags >> 14 & 31;
		bytes = string + 16;
	}
	size = min_u64(size, RUBY_MAX_TEXT);
	text[size] = '\0';
	return memory_read(heap.memory, bytes, text, size);
}

bool ruby_append_string(struct ruby_heap heap, uint64_t string, struct buffer *out)
{
	char text[RUBY_MAX_TEXT + 1];

	if (!read_string(heap, string, text))
		return false;
	buffer_append(out, text, strlen(text));
	return true;
}

bool ruby_string_equals(struct ruby_heap heap, uint64_t string, const char *text)
{
	char found[RUBY_MAX_TEXT + 1];

	return ruby_type_of(heap, &string) == TYPE_STRING && read_string(heap, string, found) &&
	       !strcmp(found, text);
}

uint64_t ruby_array_at(struct ruby_heap heap, uint64_t array, uint64_t index)
{
	if (!expect(heap, &array, TYPE_ARRAY))
		return 0;

	uint64_t flags = memory_u64(heap.memory, array);
	uint64_t count = flags >> 15 & (heap.layout->version.has_fixed_slots ? 3 : 127), items = array + 16;

	if (!(flags & ARRAY_IS_EMBEDDED)) {
		count = memory_u64(heap.memory, array + 16);
		items = memory_u64(heap.memory, array + 32);
	}
	return index < count ? memory_u64(heap.memory, items + 8 * index) : 0;
}

/* Each chunk has a string and a symbol for each of its IDs. */
uint64_t ruby_serial_name(struct ruby_heap heap, uint64_t serial)
{
	uint64_t chunk =
		ruby_array_at(heap, memory_u64(heap.memory, heap.layout->ids), serial / IDS_IN_CHUNK);

	return ruby_array_at(heap, chunk, serial % IDS_IN_CHUNK * 2);
}

/* An st_table's entries are a hash, a key and a value each. A deleted one has a hash of all ones. */
static uint64_t variable_in_table(struct ruby_heap heap, uint64_t module, uint32_t serial)
{
	uint64_t table = memory_u64(heap.memory, memory_u64(heap.memory, module + 24) + 8);

	if (!table)
		return 0;

	uint64_t first = memory_u64(heap.memory, table + 32), end = memory_u64(heap.memory, table + 40);
	uint64_t entries = memory_u64(heap.memory, table + 48), entry[3];

	for (uint64_t i = first; i < end && i - first < MAX_VARIABLES; i++) {
		if (!memory_read(heap.memory, entries + i * sizeof(entry), entry, sizeof(entry)))
			break;
		if (entry[0] != UINT64_MAX && ruby_serial_of(heap.layout, entry[1]) == serial)
			return entry[2];
	}
	return 0;
}

/* Each shape adds one variable to its parent's. */
static uint64_t variable_by_shape(struct ruby_heap heap, uint64_t module, uint32_t serial)
{
	struct {
		uint64_t edges, id;
		uint32_t count, capacity, type, parent;
	} shape = { .parent = memory_u64(heap.memory, module) >> 32 };

	for (size_t i = 0; i < MAX_VARIABLES && shape.parent != UINT32_MAX; i++) {
		if (!memory_read(heap.memory, heap.layout->shapes + shape.parent * sizeof(shape), &shape,
				 sizeof(shape)))
			break;
		if (shape.count && ruby_serial_of(heap.layout, shape.id) == serial)
			return memory_u64(heap.memory,
					  memory_u64(heap.memory, module + 32) + 8ULL * (shape.count - 1));
	}
	return 0;
}

static uint64_t class_property(struct ruby_heap heap, uint64_t module, uint32_t serial, uint8_t offset)
{
	switch (heap.layout->version.class_names) {
	case NAMES_IN_TABLE:
		return variable_in_table(heap, module, serial);
	case NAMES_BY_SHAPE:
		return variable_by_shape(heap, module, serial);
	default:
		return memory_u64(heap.memory, module + offset);
	}
}

bool ruby_append_owner(struct ruby_heap heap, uint64_t owner, struct buffer *out)
{
	const struct ruby_layout *layout = heap.layout;
	unsigned type = ruby_type_of(heap, &owner);
	bool is_singleton =
		type == TYPE_CLASS && memory_u64(heap.memory, owner) & layout->version.singleton_flag;
	char text[RUBY_MAX_TEXT + 1];

	if (is_singleton) {
		owner = class_property(heap, owner, layout->attached_serial, layout->version.class_attached);
		type = ruby_type_of(heap, &owner);
	}
	if (type != TYPE_CLASS && type != TYPE_MODULE)
		return true;

	uint64_t path = class_property(heap, owner, layout->path_serial, layout->version.class_path);

	/* A temporary name has an address in it, as in "#<Module:0x7f...>::Foo". */
	if (!ruby_is_pointer(path) || !read_string(heap, path, text) || text[0] == '#')
		return false;
	buffer_append(out, text, strlen(text));
	buffer_char(out, is_singleton ? '.' : '#');
	return true;
}
