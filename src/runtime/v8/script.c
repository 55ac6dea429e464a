#include "runtime/v8/script.h"

#include "base/search.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/source_map.h"
#include "runtime/v8/url.h"

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_COLUMN_OFFSET = 32,
	SCRIPT_ID = 64,
	/* These two count from the flags. */
	SCRIPT_SOURCE_URL = 8,
	SCRIPT_MAP_URL = 16,
	SCRIPT_IS_EVAL = 1,

	LARGE_SOURCE_LENGTH = 256 << 10, /* such a string has pages of its own */
	MAX_SOURCE_LENGTH = 24 << 20,
	MAX_LINES = 2 << 20
};

struct line_finder {
	u32_vector starts;
	uint32_t position;
	bool follows_return, failed;
};

static void add_line(struct line_finder *finder, size_t index)
{
	finder->failed |= finder->starts.count == MAX_LINES ||
			  !vector_push(&finder->starts, finder->position + index + 1);
}

/* V8 keeps the ends of lines only once something has asked for them, so they are found anew. */
static void find_lines(void *context, struct v8_piece piece)
{
	struct line_finder *finder = context;

	if (piece.width == 1 && !finder->follows_return && !memchr(piece.bytes, '\r', piece.count)) {
		for (const uint8_t *at = piece.bytes; (at = memchr(at, '\n', piece.bytes + piece.count - at));
		     at++)
			add_line(finder, at - piece.bytes);
	} else {
		for (size_t i = 0; i < piece.count && !finder->failed; i++) {
			uint16_t unit = v8_piece_unit(piece, i);

			if (unit == '\n' && finder->follows_return)
				++*vector_last(&finder->starts);
			else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
				add_line(finder, i);
			finder->follows_return = unit == '\r';
		}
	}
	finder->position += piece.count;
}

/* A busy program may well collect its young objects in the time that a large source takes to read. */
static bool is_source_unmoved(struct v8_walk *v8, const struct v8_script *script)
{
	return script->length >= LARGE_SOURCE_LENGTH ? v8_is_old_unmoved(v8) : v8_is_unmoved(v8);
}

static void read_lines(struct v8_walk *v8, uint64_t source, struct v8_script *script)
{
	struct line_finder finder = { 0 };

	if (!v8_is_string(v8, source) || v8_string_length(v8, source) > MAX_SOURCE_LENGTH ||
	    !vector_push(&finder.starts, 0))
		return;
	script->length = v8_string_length(v8, source);
	if (script->length < LARGE_SOURCE_LENGTH || v8_is_unmoved(v8))
		v8_read_string(v8, source, script->length, find_lines, &finder);
	if (!finder.failed && !v8->memory->failed)
		script->line_starts = walk_keep(v8->walk, finder.starts.items, 4 * finder.starts.count);
	script->line_count = script->line_starts ? finder.starts.count : 0;
	vector_free(&finder.starts);
}

static void read_names(struct v8_walk *v8, uint64_t object, struct v8_script *script)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint64_t url = v8_field(v8, object, v8->version->script_flags + SCRIPT_SOURCE_URL);

	v8_append_string(v8, v8_field(v8, object, SCRIPT_NAME), V8_MAX_NAME, &name);
	script->name = walk_keep_text(v8->walk, buffer_text(&name));
	if (v8_is_string(v8, url)) {
		name.size = 0;
		v8_append_string(v8, url, V8_MAX_NAME, &name);
	}
	url_to_path(&name);
	script->file = name.size ? walk_keep_text(v8->walk, buffer_text(&name)) : NULL;
}

const struct v8_script *v8_script(struct v8_walk *v8, uint64_t object)
{
	v8_expect(v8, object, v8->layout->types.script);

	struct v8_key key = { FACT_SCRIPT, { v8->thread->identity, v8_smi(v8, object, SCRIPT_ID) } };
	const struct v8_script *known = v8->memory->failed ? NULL : v8_recall(v8, &key);

	if (known || v8->memory->failed)
		return known;

	uint64_t source = v8_field(v8, object, SCRIPT_SOURCE);
	uint64_t map_url = v8_field(v8, object, v8->version->script_flags + SCRIPT_MAP_URL);
	struct v8_script script = { .is_eval = v8_smi(v8, object, v8->version->script_flags) & SCRIPT_IS_EVAL,
				    .line_offset = v8_smi(v8, object, SCRIPT_LINE_OFFSET),
				    .column_offset = v8_smi(v8, object, SCRIPT_COLUMN_OFFSET) };
	CLEANUP(source_map_input_free) struct source_map_input input = { 0 };

	read_names(v8, object, &script);
	read_lines(v8, source, &script);
	if (script.line_count && v8_is_string(v8, map_url))
		source_map_gather(v8, source, map_url, &input);
	if (!script.name || !is_source_unmoved(v8, &script))
		return v8_fail(v8);
	/* The rest needs no object, and may well outlast a collection. */
	if (input.url.size)
		source_map_load(v8->walk, &input, &script);
	return walk_remember(v8->walk, &key, sizeof(key), &script, sizeof(script));
}

/* Counts from 1; 0 for a position that the script does not have. */
static size_t line_at(const struct v8_script *script, int64_t position)
{
	return position > script->length
		       ? 0
		       : search_boundary(i, 0, script->line_count, script->line_starts[i] <= position);
}

struct v8_location v8_script_location(const struct v8_script *script, int64_t position)
{
	size_t line = line_at(script, position);

	if (!line || (int64_t)line + script->line_offset <= 0)
		return (struct v8_location){ script->file };

	int64_t column =
		position - script->line_starts[line - 1] + 1 + (line == 1 ? script->column_offset : 0);

	return (struct v8_location){ script->file, line + script->line_offset, column > 0 ? column : 0 };
}

struct v8_location v8_original_location(const struct v8_script *script, int64_t position)
{
	size_t begun = search_boundary(i, 0, script->mapping_count, script->mappings[i].position <= position);
	const struct v8_mapping *mapping = begun ? &script->mappings[begun - 1] : NULL;

	if (!mapping || !mapping->line || line_at(script, mapping->position) != line_at(script, position))
		return v8_script_location(script, position);
	return (struct v8_location){ script->original_files[mapping->file], mapping->line, mapping->column };
}
