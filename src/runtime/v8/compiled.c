/* The code that V8's three compilers make of a function, with its lines and inlined calls. */
#include "runtime/v8/code.h"
#include "runtime/v8/function.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/survey.h"

enum {
	CODE_OSR_OFFSET = 12, /* after the size; -1 unless the code is entered in a loop */
	CODE_IS_FOR_CONTEXT = 1 << 5,
	WRAPPED_OBJECT = 8,
	INLINING_ENTRY_SIZE = 16,
	MAX_CALLS = 1 << 16
};

struct description {
	VECTOR(struct sonde_jit_line) lines;
	VECTOR(struct sonde_jit_inlined_call) calls;
	VECTOR(const struct v8_function *) functions; /* the code's own, and then that of each call */
	struct buffer name, table, other_table, bytecode;
};

static void description_free(struct description *description)
{
	vector_free(&description->lines);
	vector_free(&description->calls);
	vector_free(&description->functions);
	buffer_free(&description->name);
	buffer_free(&description->table);
	buffer_free(&description->other_table);
	buffer_free(&description->bytecode);
}

static void add_line(struct v8_walk *v8, struct description *description, int64_t offset,
		     struct v8_position position)
{
	if (position.call >= description->functions.count) {
		v8_fail(v8);
		return;
	}

	struct v8_location location =
		v8_original_location(description->functions.items[position.call]->script, position.script);
	struct sonde_jit_line line = { offset < 0 ? 0 : min_u64(offset, UINT32_MAX), location.line, 0,
				       position.call, location.file };
	const struct sonde_jit_line *last =
		description->lines.count ? vector_last(&description->lines) : NULL;

	if (!last || last->line != line.line || last->call != line.call || last->file != line.file)
		v8->memory->failed |= !vector_push(&description->lines, line);
}

static const struct v8_code *keep(struct v8_walk *v8, const struct v8_key *key, struct v8_code code,
				  struct description *description)
{
	return v8_keep_code(v8, key, code, &description->name,
			    (struct sonde_jit_code){ .lines = description->lines.items,
						     .line_count = description->lines.count,
						     .calls = description->calls.items,
						     .call_count = description->calls.count });
}

/*
 * Baseline code has a table with the size of its prologue, and then that of each bytecode's machine code.
 * Unless that table and the bytecode end together, the code gets no lines.
 */
static void add_baseline_lines(struct v8_walk *v8, struct description *description)
{
	struct cursor sizes =
		cursor_over(description->other_table.bytes, description->other_table.size, false);
	struct v8_positions positions = v8_positions_start(v8, &description->table);
	const uint8_t *bytecode = (const uint8_t *)description->bytecode.bytes;
	size_t at = 0, size = description->bytecode.size;
	uint64_t offset = (uint32_t)cursor_uleb128(&sizes);
	bool has_position = v8_positions_next(&positions);

	add_line(v8, description, 0, (struct v8_position){ description->functions.items[0]->start });
	while (at < size && sizes.left) {
		for (; has_position && positions.offset <= (int64_t)at;
		     has_position = v8_positions_next(&positions))
			add_line(v8, description, (int64_t)offset, v8_position_of(positions.bits));

		/* The first four bytecodes are prefixes, in turn for wide and extra wide operands. */
		size_t scale = bytecode[at] < 4 && at + 1 < size ? 1 + bytecode[at++] % 2 : 0;

		at += v8->survey->bytecode_sizes[scale][bytecode[at]] ?: size + 1;
		offset += (uint32_t)cursor_uleb128(&sizes);
	}
	if (at != size || sizes.left)
		description->lines.count = 0;
}

/* Baseline code does not point to its function, but the function points to it. */
static uint64_t owner_of(struct v8_walk *v8, const struct v8_code *code, uint64_t closure)
{
	uint64_t shared = v8_shared_of(v8, closure);

	return shared && v8_field(v8, shared, V8_SHARED_DATA) == code->object ? shared : 0;
}

const struct v8_code *v8_describe_baseline(struct v8_walk *v8, const struct v8_code *code,
					   const struct v8_clues *clues)
{
	uint64_t shared = owner_of(v8, code, clues->owner) ?: owner_of(v8, code, clues->owner_register);
	const struct v8_function *function = shared ? v8_function(v8, shared) : NULL;
	uint64_t bytecode = v8_field(v8, code->object, v8->version->code_data);

	if (v8_type(v8, bytecode) != v8->layout->types.bytecode)
		bytecode = v8_expect(v8, v8_field(v8, bytecode, WRAPPED_OBJECT), v8->layout->types.bytecode);

	uint64_t table = v8_field(v8, bytecode, v8->version->bytecode_positions);
	uint32_t size = v8_smi(v8, bytecode, V8_ARRAY_LENGTH);
	struct v8_key key = { FACT_CODE, { (uintptr_t)function, code->start, code->size } };
	const struct v8_code *known = function ? v8_recall(v8, &key) : v8_fail(v8);
	CLEANUP(description_free) struct description description = { 0 };

	if (known || v8->memory->failed || !vector_push(&description.functions, function))
		return known;
	v8_append_bytes(v8, table, &description.table);
	v8_append_bytes(v8, v8_field(v8, code->object, v8->version->code_positions),
			&description.other_table);
	if (description.table.size && size <= WALK_MAX_CODE_SIZE &&
	    memory_append(v8->memory, bytecode - 1 + v8->layout->bytecode_start, size, &description.bytecode))
		add_baseline_lines(v8, &description);
	buffer_printf(&description.name, "JS:^%s", function->name);
	return keep(v8, &key, *code, &description);
}

/* An entry has the position of the call, and which of the code's literals is the function called. */
static bool add_call(struct v8_walk *v8, struct description *description, uint64_t literals,
		     const char *entry)
{
	struct v8_position position = v8_position_of(load_u64(entry, false));
	int32_t index = (int32_t)load_u32(entry + 8, false);
	const struct v8_function *function =
		index < 0 ? description->functions.items[0] : v8_function(v8, v8_item(v8, literals, index));

	if (!function || position.call >= description->functions.count)
		return false;
	description->name.size = 0;
	buffer_printf(&description->name, "JS:%s", function->name);

	struct v8_location site =
		v8_original_location(description->functions.items[position.call]->script, position.script);
	struct sonde_jit_inlined_call call = { walk_keep_text(v8->walk, buffer_text(&description->name)),
					       site.line ? site.file : NULL, site.line, position.call };

	return call.name && vector_push(&description->calls, call) &&
	       vector_push(&description->functions, function);
}

static void name_optimized(struct v8_walk *v8, uint64_t object, const struct v8_function *function,
			   struct buffer *name)
{
	const struct v8_version *version = v8->version;
	bool is_osr = version->marks_osr &&
		      v8_field_u32(v8, object, version->code_size + CODE_OSR_OFFSET) != UINT32_MAX;
	bool is_maglev = v8_code_kind_number(v8, object) == (uint32_t)v8->layout->baseline_kind + 1;
	bool is_for_context = version->marks_context &&
			      (v8_field_u32(v8, object, version->code_flags) & CODE_IS_FOR_CONTEXT);

	name->size = 0;
	buffer_printf(name, "JS:%s%c%s%s", is_osr ? "o" : "", is_maglev ? '+' : '*',
		      is_for_context ? "'" : "", function->name);
}

const struct v8_code *v8_describe_optimized(struct v8_walk *v8, const struct v8_code *code)
{
	const struct v8_layout *layout = v8->layout;
	uint64_t data = v8_field(v8, code->object, v8->version->code_data);
	uint64_t shared = v8_item(v8, data, layout->deopt_shared), id = v8_item(v8, data, layout->deopt_id);

	if (v8_type(v8, shared) == layout->types.shared_wrapper)
		shared = v8_field(v8, shared, WRAPPED_OBJECT);

	const struct v8_function *function = v8_function(v8, shared);
	struct v8_key key = { FACT_CODE, { (uintptr_t)function, code->start, code->size, id, true } };
	const struct v8_code *known = function ? v8_recall(v8, &key) : v8_fail(v8);
	CLEANUP(description_free) struct description description = { 0 };
	struct v8_code described = *code;

	if (known || v8->memory->failed || !vector_push(&description.functions, function))
		return known;
	v8_append_bytes(v8, v8_field(v8, code->object, v8->version->code_positions), &description.table);
	v8_append_bytes(v8, v8_item(v8, data, layout->deopt_inlining), &description.other_table);
	for (size_t i = 0; i < min_u64(description.other_table.size / INLINING_ENTRY_SIZE, MAX_CALLS); i++)
		if (!add_call(v8, &description, v8_item(v8, data, layout->deopt_literals),
			      description.other_table.bytes + i * INLINING_ENTRY_SIZE))
			return v8_fail(v8);
	add_line(v8, &description, 0, (struct v8_position){ function->start });
	for (struct v8_positions positions = v8_positions_start(v8, &description.table);
	     v8_positions_next(&positions);)
		add_line(v8, &description, positions.offset, v8_position_of(positions.bits));
	described.deopt_exits = v8_item(v8, data, layout->deopt_inlining + 1) >> 32;
	name_optimized(v8, code->object, function, &description.name);
	return keep(v8, &key, described, &description);
}
