#include "engine/jit_detail.h"

#include "base/text.h"
#include "format/jit_name.h"

/* An entry is an address, a line, a discriminator and a file name. */
enum {
	ENTRY_NUMBERS_SIZE = 16,
	LONGEST_LEAD_IN = 4096
};

struct jit_line {
	uint64_t offset;
	uint32_t line;
	uint32_t order;
	const char *file;
};

struct jit_lines {
	size_t count;
	struct jit_line items[];
};

struct table_reader {
	const struct jit_function *function;
	struct arena *arena;
	struct cursor entries;
	const char *script; /* that the function's name gives, or NULL */
	const char *last_file;
	VECTOR(struct jit_line) lines;
};

/* Erlang's tables start a little before the function, and end just after it. */
static bool is_near(const struct jit_function *function, uint64_t address)
{
	uint64_t size = function->range.end - function->range.start;

	return address - function->lines_origin + LONGEST_LEAD_IN <= size + 2 * (uint64_t)LONGEST_LEAD_IN;
}

/*
 * Node 20 writes the right number of wrong bytes for some file names, NULs among them. So a name ends at the
 * first NUL after which the table goes on, or only padding is left.
 */
static size_t name_length(const struct table_reader *reader)
{
	const struct cursor *entries = &reader->entries;

	for (size_t length = 0; length < entries->left; length++) {
		if (entries->at[length])
			continue;
		if (entries->left - length <= ENTRY_NUMBERS_SIZE ||
		    is_near(reader->function, load_u64(entries->at + length + 1, entries->swapped)))
			return length;
	}
	return entries->left;
}

static bool is_text(const char *name, size_t length)
{
	for (size_t at = 0, size; at < length; at += size)
		if (!(size = text_harmless_size(name + at, length - at)))
			return false;
	return true;
}

/* Sets `last_file` to the file of the next entry. */
static struct error *read_file_name(struct table_reader *reader)
{
	size_t length = name_length(reader);
	const char *name = (const char *)cursor_bytes(&reader->entries, length + 1);
	const char *last = reader->last_file;

	/* One byte of 0xff stands for the name before. */
	if (!name || (length == 1 && name[0] == '\xff') ||
	    (last && strlen(last) == length && !memcmp(last, name, length)))
		return NULL;
	if (!length || !is_text(name, length)) {
		bool is_last = reader->entries.left <= ENTRY_NUMBERS_SIZE;

		/* The length tells whether the script was meant. That of the last name is lost in the
		 * padding. */
		reader->last_file = reader->script && (is_last || strlen(reader->script) == length)
					    ? reader->script
					    : NULL;
		return NULL;
	}
	reader->last_file = arena_copy(reader->arena, name, length);
	TRY_ALLOC(reader->last_file);
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->order, b->order);
}

static struct error *read_entries(struct table_reader *reader)
{
	const struct jit_function *function = reader->function;
	size_t script_length;
	const char *script = jit_name_script(function->name, &script_length);

	if (script) {
		reader->script = arena_copy(reader->arena, script, script_length);
		TRY_ALLOC(reader->script);
	}
	while (reader->entries.left > ENTRY_NUMBERS_SIZE) {
		uint64_t address = cursor_u64(&reader->entries);
		uint32_t line = cursor_u32(&reader->entries);

		cursor_u32(&reader->entries);
		if (!is_near(function, address))
			break;
		TRY(read_file_name(reader));
		TRY_ALLOC(vector_push(
			&reader->lines,
			(struct jit_line){ max_u64(address, function->lines_origin) - function->lines_origin,
					   line, reader->lines.count, reader->last_file }));
	}
	vector_sort(&reader->lines, compare_lines);
	return NULL;
}

static struct error *read_table(struct binary *binary, const struct jit_function *function,
				struct jit_lines **lines)
{
	CLEANUP(free_pointer) void *bytes = malloc(function->lines.size);
	struct table_reader reader = { function, &binary->arena };

	TRY_ALLOC(bytes);
	if (jit_function_read(function, function->lines, 0, bytes, function->lines.size))
		reader.entries = cursor_over(bytes, function->lines.size, function->swapped);

	struct error *error = read_entries(&reader);

	*lines = arena_alloc(&binary->arena, sizeof(**lines) + reader.lines.count * sizeof(struct jit_line));
	if (*lines) {
		(*lines)->count = 0;
		vector_for_each(line, &reader.lines)
			(*lines)->items[(*lines)->count++] = *line;
	}
	vector_free(&reader.lines);
	return error || *lines ? error : error_no_memory();
}

struct error *jit_source_at(struct binary *binary, const struct jit_function *function, uint64_t offset,
			    bool with_lines, source_frames *frames)
{
	frames->count = 0;
	if (!with_lines || !function->lines.size || jit_name_has_bytecode_lines(function->name))
		return NULL;

	struct jit_lines **lines = map_put(&binary->jit_lines, &function);

	TRY_ALLOC(lines);
	if (!*lines)
		TRY(read_table(binary, function, lines));

	size_t low = 0, high = (*lines)->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((*lines)->items[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}

	const struct jit_line *found = low ? &(*lines)->items[low - 1] : NULL;

	if (found && found->line && found->file)
		TRY_ALLOC(vector_push(frames, (struct source_frame){ NULL, found->file, found->line }));
	return NULL;
}
