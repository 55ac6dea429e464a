#include "runtime/v8/function.h"

#include "base/search.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/positions.h"

enum {
	SHARED_NUMBER = 4, /* after the flags: the function's number in its script, 0 for the top level */
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,

	SCOPE_FLAGS = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_START = 32,
	SCOPE_MAX_LISTED_NAMES = 74, /* more are in a hash table */
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14
};

struct bytecode_line {
	int32_t offset;
	uint32_t line;
	const struct runtime_function *function; /* with the line's file */
};

/* The first line is for the function's entry. */
struct bytecode_lines {
	size_t count;
	const struct bytecode_line *items;
};

uint64_t v8_shared_of(struct v8_walk *v8, uint64_t closure)
{
	uint64_t shared = v8_is_object(closure) ? v8_peek(v8, closure - 1 + v8->layout->function_shared) : 0;

	return v8_type(v8, shared) == v8->layout->types.shared ? shared : 0;
}

/* Appends the name, or else the one that the parser inferred, and returns the start position. */
static int32_t read_scope(struct v8_walk *v8, uint64_t scope, struct buffer *name)
{
	bool is_plain = v8->version->has_plain_scope_flags;
	uint32_t flags = v8_field_u32(v8, scope, is_plain ? SCOPE_FLAGS : SCOPE_FLAGS + 4);
	uint64_t locals = (uint32_t)v8_smi(v8, scope, SCOPE_LOCAL_COUNT);
	uint64_t at = SCOPE_FLAGS + 8 * (v8->layout->scope_variables + locals +
					 (locals <= SCOPE_MAX_LISTED_NAMES ? locals : 1) +
					 !!(flags & SCOPE_HAS_CLASS_VARIABLE));

	if (flags & SCOPE_HAS_NAME) {
		v8_append_string(v8, v8_field(v8, scope, at), V8_MAX_NAME, name);
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		if (!name->size)
			v8_append_string(v8, v8_field(v8, scope, at), V8_MAX_NAME, name);
		at += 8;
	}
	return v8_smi(v8, scope, is_plain ? SCOPE_START : at);
}

const struct v8_function *v8_function(struct v8_walk *v8, uint64_t shared)
{
	const struct v8_layout *layout = v8->layout;
	uint64_t object = v8_field(v8, v8_expect(v8, shared, layout->types.shared), layout->shared_script);

	if (v8_type(v8, object) == layout->types.debug_info)
		object = v8_field(v8, object, DEBUG_INFO_SCRIPT);

	uint32_t number = v8_field_u32(v8, shared, layout->shared_flags + SHARED_NUMBER);
	struct v8_function function = { .script = v8_script(v8, object), .is_top_level = !number };
	struct v8_key key = { FACT_FUNCTION, { (uintptr_t)function.script, number } };
	const struct v8_function *known = function.script ? v8_recall(v8, &key) : v8_fail(v8);
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (known || v8->memory->failed)
		return known;
	if (number)
		function.start = read_scope(
			v8, v8_expect(v8, v8_field(v8, shared, layout->shared_name), layout->types.scope),
			&name);

	struct v8_location start = v8_script_location(function.script, function.start);

	buffer_printf(&name, " %s:%u", function.script->name, start.line);
	if (v8->version->names_column)
		buffer_printf(&name, ":%u", start.column);
	function.name = name.failed ? NULL : walk_keep_text(v8->walk, buffer_text(&name));
	return function.name ? v8_remember(v8, &key, &function, sizeof(function)) : v8_fail(v8);
}

/* A source map can give the lines of one function to several files. */
static const struct runtime_function *interpreted_in(struct v8_walk *v8, const struct v8_function *function,
						     const char *file)
{
	struct v8_key key = { FACT_INTERPRETED, { (uintptr_t)function, (uintptr_t)file } };
	const struct runtime_function *known = walk_recall_pointer(v8->walk, &key, sizeof(key));
	CLEANUP(buffer_free) struct buffer symbol = { 0 };

	if (known)
		return known;

	struct v8_location start = v8_original_location(function->script, function->start);
	const char *kind = !function->is_top_level ? "JS" : function->script->is_eval ? "Eval" : "Script";

	buffer_printf(&symbol, "%s:~%s", kind, function->name);

	struct runtime_function made = { buffer_text(&symbol), file, start.file == file ? start.line : 0 };

	known = symbol.failed ? NULL : walk_intern_function(v8->walk, &key, sizeof(key), made);
	return known ?: v8_fail(v8);
}

/* V8 leaves the table out of some bytecode until it needs it. Such a frame has its file, but no line. */
static const struct bytecode_lines *read_lines(struct v8_walk *v8, const struct v8_function *function,
					       uint64_t bytecode)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	CLEANUP(vector_cleanup) VECTOR(struct bytecode_line) lines = { 0 };

	v8_append_bytes(v8, v8_field(v8, bytecode, v8->version->bytecode_positions), &table);

	struct v8_key key = {
		FACT_BYTECODE, { (uintptr_t)function, table.bytes ? hash_bytes(table.bytes, table.size) : 0 }
	};
	const struct bytecode_lines *known = v8_recall(v8, &key);
	struct v8_positions positions = v8_positions_start(v8, &table);
	struct v8_location location = v8_original_location(function->script, function->start);

	if (known || !v8_is_unmoved(v8))
		return known;
	location.line = table.size ? location.line : 0;
	for (const char *file = NULL;;) {
		const struct bytecode_line *last = lines.count ? vector_last(&lines) : NULL;
		struct bytecode_line line = { (int32_t)positions.offset, location.line,
					      last && location.file == file
						      ? last->function
						      : interpreted_in(v8, function, location.file) };

		if (!line.function ||
		    ((!last || last->line != line.line || last->function != line.function) &&
		     !vector_push(&lines, line)))
			return v8_fail(v8);
		if (!v8_positions_next(&positions))
			break;
		file = location.file;
		location = v8_original_location(function->script, v8_position_of(positions.bits).script);
	}

	struct bytecode_lines kept = { lines.count,
				       walk_keep(v8->walk, lines.items, lines.count * sizeof(*lines.items)) };

	return kept.items ? walk_remember(v8->walk, &key, sizeof(key), &kept, sizeof(kept)) : NULL;
}

static uint64_t bytecode_of(struct v8_walk *v8, uint64_t shared)
{
	const struct v8_types *types = &v8->layout->types;
	uint64_t data = v8_field(v8, shared, V8_SHARED_DATA);

	if (v8_type(v8, data) == types->code)
		data = v8_field(v8, data, v8->version->code_data);
	return v8_type(v8, data) == types->bytecode ? data : v8_field(v8, data, INTERPRETER_DATA_BYTECODE);
}

/* A debugger runs a copy of the function's bytecode. */
static const struct bytecode_lines *find_lines(struct v8_walk *v8, uint64_t shared, uint64_t bytecode)
{
	uint64_t own = shared ? bytecode_of(v8, shared) : 0;
	bool is_copy = own != bytecode;

	if (!own || v8_type(v8, bytecode) != v8->layout->types.bytecode ||
	    (is_copy && v8_field(v8, own, V8_ARRAY_LENGTH) != v8_field(v8, bytecode, V8_ARRAY_LENGTH)))
		return v8_fail(v8);
	v8->has_unchecked_reads = true;

	const struct v8_function *function = v8_function(v8, shared);
	const struct bytecode_lines *lines = function ? read_lines(v8, function, bytecode) : NULL;

	if (!lines || v8->memory->failed || (is_copy && !v8_is_unmoved(v8)))
		return v8_fail(v8);
	v8_cache_add(v8, bytecode, lines);
	return lines;
}

static const struct bytecode_line *line_at(const struct bytecode_lines *lines, int64_t offset)
{
	return &lines->items[search_boundary(i, 1, lines->count, lines->items[i].offset <= offset) - 1];
}

struct v8_location v8_bytecode_location(struct v8_walk *v8, uint64_t shared, int32_t offset)
{
	uint64_t bytecode = bytecode_of(v8, shared);
	const struct bytecode_lines *lines = v8_is_object(bytecode) ? v8_cache_find(v8, bytecode) : NULL;

	lines = lines ?: find_lines(v8, shared, bytecode);
	return lines ? (struct v8_location){ line_at(lines, offset)->function->file,
					     line_at(lines, offset)->line }
		     : (struct v8_location){ 0 };
}

bool v8_add_interpreted(struct v8_walk *v8, uint64_t closure, uint64_t bytecode, uint32_t offset)
{
	const struct bytecode_lines *lines = v8_is_object(bytecode) ? v8_cache_find(v8, bytecode) : NULL;

	lines = lines ?: find_lines(v8, v8_shared_of(v8, closure), bytecode);
	if (!lines)
		return false;

	const struct bytecode_line *line = line_at(lines, (int64_t)offset + 1 - v8->layout->bytecode_start);

	return walk_add_function(v8->walk, line->function, line->line);
}
