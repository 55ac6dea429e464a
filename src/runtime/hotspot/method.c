/*
 * A name takes six scattered reads, which is too much for each frame of each walk. But a class's memory is
 * used again only after the count of unloaded classes has changed, so a method's header and that count are a
 * key to it. When the count changes, the method is read again, and found by its content.
 */
#include "runtime/hotspot/method.h"

#include "runtime/hotspot/names.h"

enum {
	HAS_LINES = 1,
	LONG_STEP = 0xff,
	MAX_STEP_SIZE = 11,
	MAX_LINES = 1 << 16,
	MAX_SYMBOL = WALK_MAX_TEXT / 4
};

/* Where the parts of a method's content start in the buffer. Each text ends in a NUL. */
struct content {
	size_t class, name, signature, file, lines;
};

uint64_t hotspot_epoch(struct runtime_walk *walk)
{
	const struct hotspot_layout *layout = walk->layout;

	return layout->unloaded_classes ? memory_u64(&walk->memory, layout->unloaded_classes) : ABSENT;
}

bool hotspot_epoch_is_unchanged(struct runtime_walk *walk)
{
	const struct hotspot_layout *layout = walk->layout;

	return !layout->unloaded_classes ||
	       memory_is_unchanged(&walk->memory, layout->unloaded_classes, WORD);
}

bool method_read_header(struct runtime_walk *walk, uint64_t method, struct method_header *header)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	struct runtime_memory *memory = &walk->memory;

	if (!method || method % WORD)
		return false;

	uint64_t address = memory_u64(memory, method + vm->method.constant_part);

	*header = (struct method_header){ address + vm->method.size,
					  memory_u64(memory, address + vm->method.pool),
					  memory_u16(memory, address + vm->method.code_size),
					  memory_u16(memory, address + vm->method.name),
					  memory_u16(memory, address + vm->method.signature),
					  memory_u16(memory, address + vm->method.flags) & HAS_LINES };
	return !memory->failed && header->pool && !((address | header->pool) % WORD) && header->name &&
	       header->signature;
}

/* A text is cut where the whole name would be too long to keep. */
static size_t put_symbol(struct runtime_walk *walk, uint64_t symbol, struct buffer *out)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	size_t start = out->size;
	size_t size = symbol ? min_u64(memory_u16(&walk->memory, symbol + vm->symbol.length), MAX_SYMBOL) : 0;
	char *room = buffer_reserve(out, size);

	if (room && memory_read(&walk->memory, symbol + vm->symbol.text, room, size))
		out->size += size;
	buffer_char(out, 0);
	return start;
}

static uint64_t symbol_in_pool(struct runtime_walk *walk, uint64_t pool, uint64_t index)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;

	if (!index || index >= memory_u32(&walk->memory, pool + vm->pool.length))
		return 0;
	/* In JDK 8, the lowest bit may mark a symbol. */
	return memory_u64(&walk->memory, pool + vm->pool.size + index * WORD) & ~1ULL;
}

static uint32_t cursor_signed5(struct cursor *cursor, const struct hotspot_layout *layout)
{
	uint32_t value = cursor_unsigned5(cursor, layout);

	return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes. A byte holds a small step of both index and line, and 0 ends it. */
static void put_lines(struct runtime_walk *walk, const struct method_header *header, struct buffer *out)
{
	uint64_t address = header->bytecodes + header->bytecode_size;
	struct line_start start = { 0 };
	uint8_t step, bytes[MAX_STEP_SIZE];

	for (int left = MAX_LINES; left && (step = memory_u8(&walk->memory, address++)); left--) {
		if (step == LONG_STEP) {
			struct cursor cursor = cursor_over(bytes, sizeof(bytes), false);

			/* The last of these may lie beyond what is mapped. */
			for (size_t i = 0; i < sizeof(bytes); i++)
				memory_peek(&walk->memory, address + i, &bytes[i], 1);
			start.index += cursor_signed5(&cursor, walk->layout);
			start.line += cursor_signed5(&cursor, walk->layout);
			address += sizeof(bytes) - cursor.left;
		} else {
			start.index += step >> 3;
			start.line += step & 7;
		}
		buffer_append(out, &start, sizeof(start));
	}
}

static bool read_content(struct runtime_walk *walk, const struct method_header *header, struct buffer *out,
			 struct content *content)
{
	const struct vm_structs *vm = &((const struct hotspot_layout *)walk->layout)->vm;
	struct runtime_memory *memory = &walk->memory;
	uint64_t class = memory_u64(memory, header->pool + vm->pool.holder);
	uint16_t file =
		memory_u16(memory, vm->pool.source_file != ABSENT ? header->pool + vm->pool.source_file
								  : class + vm->class.source_file);

	out->size = 0;
	buffer_append(out, &(uint64_t){ FACT_METHOD_CONTENT }, WORD);
	/* The names are made from a class's descriptor. */
	buffer_char(out, 'L');
	content->class = put_symbol(walk, memory_u64(memory, class + vm->class.name), out) - 1;
	content->name = put_symbol(walk, symbol_in_pool(walk, header->pool, header->name), out);
	content->signature = put_symbol(walk, symbol_in_pool(walk, header->pool, header->signature), out);
	content->file = put_symbol(walk, symbol_in_pool(walk, header->pool, file), out);
	buffer_repeat(out, 0, (ptrdiff_t)(-out->size % WORD));
	content->lines = out->size;
	if (header->has_lines && file)
		put_lines(walk, header, out);
	return !memory->failed && !out->failed && out->bytes[content->class + 1] &&
	       out->bytes[content->name] && out->bytes[content->signature] == '(';
}

/* A hidden class, such as a lambda's, is NAME+0xADDRESS inside the JVM, and NAME.0xADDRESS to JVMTI. */
static char *name_of(const char *class, const char *name, const char *signature)
{
	CLEANUP(free_pointer) char *copy = strdup(class);
	char *plus = copy ? strrchr(copy, '+') : NULL;

	if (plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		*plus = '.';
	return copy ? java_method_name(copy, name, signature) : NULL;
}

static const struct java_method *keep_content(struct runtime_walk *walk, const struct buffer *bytes,
					      struct content content)
{
	const char *class = bytes->bytes + content.class, *file = bytes->bytes + content.file;
	size_t lines_size = bytes->size - content.lines;
	CLEANUP(free_pointer)
	char *symbol = name_of(class, bytes->bytes + content.name, bytes->bytes + content.signature);
	CLEANUP(free_pointer) char *path = *file ? java_source_path(class, file) : NULL;
	CLEANUP(free_pointer) struct java_method *method = malloc(sizeof(*method) + lines_size);

	if (!symbol || !method)
		return NULL;
	symbol[strnlen(symbol, WALK_MAX_TEXT)] = 0;
	method->line_count = lines_size / sizeof(struct line_start);
	memcpy(method->lines, bytes->bytes + content.lines, lines_size);
	method->function =
		walk_function(walk, (struct runtime_function){ symbol, path, method_line_at(method, 0) });
	if (!method->function)
		return NULL;
	return walk_remember(walk, bytes->bytes, bytes->size, method, sizeof(*method) + lines_size);
}

const struct java_method *method_find(struct runtime_walk *walk, const struct method_header *header,
				      uint64_t epoch)
{
	const struct {
		uint64_t fact, epoch;
		struct method_header header;
	} key = { FACT_METHOD, epoch, *header };
	const struct java_method *known = walk_recall_pointer(walk, &key, sizeof(key));
	struct buffer *bytes = &walk->scratch[ARRAY_SIZE(walk->scratch) - 1];
	struct content content;

	if (known)
		return known;
	if (!read_content(walk, header, bytes, &content))
		return NULL;

	const struct java_method *method =
		walk_recall(walk, bytes->bytes, bytes->size) ?: keep_content(walk, bytes, content);

	if (epoch != ABSENT)
		walk_remember_pointer(walk, &key, sizeof(key), method);
	return method;
}

uint32_t method_line_at(const struct java_method *method, uint32_t index)
{
	const struct line_start *best = NULL;

	for (const struct line_start *start = method->lines; start < method->lines + method->line_count;
	     start++)
		if (start->index <= index && (!best || start->index > best->index))
			best = start;
	return best ? best->line : 0;
}
