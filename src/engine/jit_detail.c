#include "engine/jit_detail.h"

#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"
#include "format/jit_name.h"
#include "format/jitdump_calls.h"

/* An entry is an address, a line, a discriminator and a file name. */
enum {
	ENTRY_NUMBERS_SIZE = 16,
	MAX_LEAD_IN = 4096
};

/* What holds from `offset` on: a line, or in a table of runs the number of an inlined call. */
struct row {
	uint64_t offset;
	uint32_t number;
	const char *file;
};

struct rows {
	const struct row *items;
	size_t count;
};

struct jit_lines {
	struct rows lines, runs;
	const struct jitdump_call *calls;
	size_t call_count;
};

struct table_reader {
	const struct jit_function *function;
	struct arena *arena;
	struct cursor entries;
	const char *script; /* that the function's name gives, or NULL */
	const char *last_file;
	VECTOR(struct row) rows;
	VECTOR(struct jitdump_call) calls;
};

/* Erlang's tables start a little before the function, and end just after it. */
static bool is_near(const struct jit_function *function, uint64_t address)
{
	uint64_t size = function->range.end - function->range.start;

	return address - function->lines_origin + MAX_LEAD_IN <= size + 2 * (uint64_t)MAX_LEAD_IN;
}

/*
 * Node 18 and 20 write the right number of wrong bytes for some file names, NULs among them. So a name ends
 * at the first NUL after which the table goes on, or only padding is left.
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
	if (!name || (length == 1 && name[0] == '\xff') || (last && text_is_word(name, length, last)))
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

/* Moves the rows that were read to a lasting place, in order. */
static struct error *keep_rows(struct table_reader *reader, struct rows *kept)
{
	if (!reader->rows.count)
		return NULL;
	TRY_ALLOC(vector_sort_by_key(&reader->rows));
	kept->items = arena_copy(reader->arena, reader->rows.items, reader->rows.count * sizeof(struct row));
	TRY_ALLOC(kept->items);
	kept->count = reader->rows.count;
	reader->rows.count = 0;
	return NULL;
}

static struct error *read_lines(struct table_reader *reader, struct jit_lines *table)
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

		uint64_t offset = max_u64(address, function->lines_origin) - function->lines_origin;

		TRY_ALLOC(vector_push(&reader->rows, (struct row){ offset, line, reader->last_file }));
	}
	return keep_rows(reader, &table->lines);
}

/* Damaged calls count for nothing, since a part of them would give code to the wrong call. */
static struct error *read_calls(struct table_reader *reader, struct jitdump_calls *calls,
				struct jit_lines *table)
{
	struct jitdump_call call;
	struct jitdump_run run;

	while (jitdump_next_call(calls, &call)) {
		call.name = arena_string(reader->arena, call.name);
		call.file = arena_string(reader->arena, call.file);
		TRY_ALLOC(call.name && call.file && vector_push(&reader->calls, call));
	}
	while (jitdump_next_run(calls, &run))
		TRY_ALLOC(vector_push(&reader->rows, (struct row){ run.offset, run.call }));
	if (calls->rest.overrun || !reader->calls.count)
		return NULL;
	table->calls = arena_copy(reader->arena, reader->calls.items, reader->calls.count * sizeof(call));
	TRY_ALLOC(table->calls);
	table->call_count = reader->calls.count;
	return keep_rows(reader, &table->runs);
}

static struct error *read_table(struct arena *arena, const struct jit_function *function,
				struct jit_lines **table)
{
	CLEANUP(free_pointer) void *bytes = malloc(function->lines.size);
	struct table_reader reader = { function, arena };
	struct jitdump_calls calls;

	*table = arena_zero(arena, 1, sizeof(**table));
	TRY_ALLOC(bytes && *table);
	if (jit_function_read(function, function->lines, 0, bytes, function->lines.size))
		reader.entries = cursor_over(bytes, function->lines.size, function->swapped);
	jitdump_split_calls(&reader.entries, &calls);

	struct error *error = read_lines(&reader, *table);

	if (!error)
		error = read_calls(&reader, &calls, *table);
	vector_free(&reader.rows);
	vector_free(&reader.calls);
	return error;
}

/* A zeroed row where none holds. */
static struct row row_at(struct rows rows, uint64_t offset)
{
	size_t begun = search_boundary(i, 0, rows.count, rows.items[i].offset <= offset);

	return begun ? rows.items[begun - 1] : (struct row){ 0 };
}

static struct source_frame frame_at(const char *file, uint32_t line)
{
	return file && *file && line ? (struct source_frame){ NULL, file, line } : (struct source_frame){ 0 };
}

static bool has_lines(const struct jit_function *function)
{
	return function->lines.size &&
	       (function->has_walked_lines || !jit_name_has_bytecode_lines(function->name));
}

struct error *jit_source_at(struct binary *binary, const struct jit_function *function, uint64_t offset,
			    bool with_lines, source_frames *frames)
{
	frames->count = 0;
	if (!(with_lines || function->has_inlined_calls) || !has_lines(function))
		return NULL;

	struct jit_lines **table = map_put(&binary->jit_lines, &function);

	TRY_ALLOC(table);
	if (!*table)
		TRY(read_table(&binary->arena, function, table));

	struct row line = row_at((*table)->lines, offset);
	struct source_frame frame = frame_at(line.file, line.number);

	for (uint32_t number = row_at((*table)->runs, offset).number; number;) {
		const struct jitdump_call *call = &(*table)->calls[number - 1];

		frame.function = *call->name ? call->name : NULL;
		TRY_ALLOC(vector_push(frames, frame));
		frame = frame_at(call->file, call->line);
		number = call->caller;
	}
	if (frame.line || frames->count)
		TRY_ALLOC(vector_push(frames, frame));
	return NULL;
}

/* An entry wherever the line or the inlined call changes. */
static size_t merge_rows(const struct jit_lines *table, struct sonde_jit_line *merged)
{
	const struct rows *lines = &table->lines, *runs = &table->runs;
	struct sonde_jit_line entry = { 0 };
	size_t line = 0, run = 0;

	while (line < lines->count || run < runs->count) {
		bool is_line = run == runs->count ||
			       (line < lines->count && lines->items[line].offset <= runs->items[run].offset);
		struct row row = is_line ? lines->items[line++] : runs->items[run++];
		struct source_frame frame = frame_at(row.file, row.number);

		entry.offset = min_u64(row.offset, UINT32_MAX);
		if (is_line) {
			entry.file = frame.file;
			entry.line = frame.line;
		} else {
			entry.call = row.number;
		}
		*merged++ = entry;
	}
	return line + run;
}

struct error *jit_describe_source(const struct jit_function *function, struct arena *arena,
				  struct sonde_jit_code *code)
{
	struct jit_lines *table;

	if (!has_lines(function))
		return NULL;
	TRY(read_table(arena, function, &table));

	struct sonde_jit_line *lines =
		arena_zero(arena, table->lines.count + table->runs.count + 1, sizeof(*lines));
	struct sonde_jit_inlined_call *calls = arena_zero(arena, table->call_count + 1, sizeof(*calls));

	TRY_ALLOC(lines && calls);
	for (size_t i = 0; i < table->call_count; i++) {
		const struct jitdump_call *call = &table->calls[i];
		struct source_frame site = frame_at(call->file, call->line);

		calls[i] = (struct sonde_jit_inlined_call){ call->name, site.file, site.line, call->caller };
	}
	code->lines = lines;
	code->line_count = merge_rows(table, lines);
	code->calls = calls;
	code->call_count = table->call_count;
	return NULL;
}
