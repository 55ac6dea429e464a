/* The code that V8's three compilers make of a function, with its lines and inlined calls. */
#include "runtime/v8/call_sites.h"
#include "runtime/v8/function.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/survey.h"

enum {
	CODE_OSR_OFFSET = 12, /* after the size; -1 unless the code is entered in a loop */
	CODE_IS_FOR_CONTEXT = 1 << 5,
	WRAPPED_OBJECT = 8,
	INLINING_ENTRY_SIZE = 16,
	RECENT_CALLS = 32,
	EXIT_SIZE = 4,
	MAX_CALLS = 1 << 16
};

struct description {
	VECTOR(struct sonde_jit_line) lines;
	VECTOR(struct sonde_jit_inlined_call) calls;
	VECTOR(const struct v8_function *) functions; /* the code's own, and then that of each call */
	v8_site_frames sites;
	struct buffer name, table, other_table, bytecode;
};

static void description_free(struct description *description)
{
	vector_free(&description->lines);
	vector_free(&description->calls);
	vector_free(&description->functions);
	vector_free(&description->sites);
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

static bool add_call(struct v8_walk *v8, struct description *description, const struct v8_function *function,
		     struct v8_location site, uint32_t caller)
{
	description->name.size = 0;
	buffer_printf(&description->name, "JS:%s", function->name);

	struct sonde_jit_inlined_call call = { walk_keep_text(v8->walk, buffer_text(&description->name)),
					       site.line ? site.file : NULL, site.line, caller };

	return call.name && description->calls.count < MAX_CALLS && vector_push(&description->calls, call) &&
	       vector_push(&description->functions, function);
}

/* An entry has the position of the call, and which of the code's literals is the function called. */
static bool add_listed_call(struct v8_walk *v8, struct description *description, uint64_t literals,
			    const char *entry)
{
	struct v8_position position = v8_position_of(load_u64(entry, false));
	int32_t index = (int32_t)load_u32(entry + 8, false);
	const struct v8_function *function =
		index < 0 ? description->functions.items[0] : v8_function(v8, v8_item(v8, literals, index));

	return function && position.call < description->functions.count &&
	       add_call(v8, description, function,
			v8_original_location(description->functions.items[position.call]->script,
					     position.script),
			position.call);
}

static bool add_listed_lines(struct v8_walk *v8, struct description *description, uint64_t data)
{
	struct v8_positions positions = v8_positions_start(v8, &description->table);
	struct buffer *calls = &description->other_table;

	v8_append_bytes(v8, v8_item(v8, data, v8->layout->deopt_inlining), calls);
	for (size_t at = 0; at + INLINING_ENTRY_SIZE <= calls->size; at += INLINING_ENTRY_SIZE)
		if (!add_listed_call(v8, description, v8_item(v8, data, v8->layout->deopt_literals),
				     calls->bytes + at))
			return false;
	add_line(v8, description, 0, (struct v8_position){ description->functions.items[0]->start });
	while (v8_positions_next(&positions))
		add_line(v8, description, positions.offset, v8_position_of(positions.bits));
	return true;
}

/* Returns the number of the inlined call that the line makes of the function, or 0. */
static uint32_t call_from(struct v8_walk *v8, struct description *description, struct sonde_jit_line line,
			  const struct v8_function *function)
{
	size_t count = description->calls.count;

	for (size_t number = count; number && count - number < RECENT_CALLS; number--) {
		const struct sonde_jit_inlined_call *call = &description->calls.items[number - 1];

		if (description->functions.items[number] == function && call->caller == line.call &&
		    call->line == line.line)
			return number;
	}
	return add_call(v8, description, function, (struct v8_location){ line.file, line.line }, line.call)
		       ? count + 1
		       : 0;
}

/* Only the last byte of each call gets a line. The code between calls is the function's own, on no line. */
static bool add_site_lines(struct v8_walk *v8, struct description *description, uint64_t data)
{
	uint64_t literals = v8_item(v8, data, v8->layout->deopt_literals);
	struct sonde_jit_line line = { 0 };

	for (size_t i = 0; i < description->sites.count; i++) {
		const struct v8_site_frame *frame = &description->sites.items[i];
		uint64_t shared = v8_item(v8, literals, frame->literal);
		const struct v8_function *function = v8_function(v8, shared);
		bool is_outermost = !i || frame[-1].return_offset != frame->return_offset;

		if (!function || (is_outermost ? function != description->functions.items[0]
					       : !(line.call = call_from(v8, description, line, function))))
			return false;

		struct v8_location location = v8_bytecode_location(v8, shared, frame->bytecode_offset);

		line = (struct sonde_jit_line){ frame->return_offset - 1, location.line, 0,
						is_outermost ? 0 : line.call, location.file };
		if ((i + 1 == description->sites.count || frame[1].return_offset != frame->return_offset) &&
		    (!vector_push(&description->lines, line) ||
		     !vector_push(&description->lines, (struct sonde_jit_line){ frame->return_offset })))
			return false;
	}
	return true;
}

/* The exits of failed checks come first. TurboFan's entry for an exit ends in where its call returns. */
static void read_exits(struct v8_walk *v8, uint64_t data, const v8_site_frames *sites, struct v8_code *code)
{
	CLEANUP(vector_cleanup) u32_vector returns = { 0 };
	uint64_t first = v8->layout->deopt_inlining + 1;
	uint64_t checks = v8_item(v8, data, first + 1) >> 32, calls = v8_item(v8, data, first + 2) >> 32;

	if (!calls || calls > MAX_CALLS ||
	    (uint64_t)v8_smi(v8, data, V8_ARRAY_LENGTH) != v8_exit_item(v8, checks + calls) ||
	    !vector_resize(&returns, calls))
		return;
	for (size_t i = 0; i < calls; i++)
		returns.items[i] = v8_item(v8, data, v8_exit_item(v8, checks + i + 1) - 1) >> 32;
	vector_for_each(site, sites)
		if (site->exit - checks < calls)
			returns.items[site->exit - checks] = site->return_offset;
	code->first_exit = (v8_item(v8, data, first) >> 32) + EXIT_SIZE * checks;
	/* They end the code. With control flow integrity, each starts with a landing pad. */
	code->exit_size =
		(code->size - code->first_exit) / calls < 2ULL * EXIT_SIZE ? EXIT_SIZE : 2 * EXIT_SIZE;
	code->returns = walk_keep(v8->walk, returns.items, calls * sizeof(*returns.items));
	code->exit_count = code->returns ? calls : 0;
}

static bool is_maglev(struct v8_walk *v8, uint64_t object)
{
	return v8_code_kind_number(v8, object) == (uint32_t)v8->layout->baseline_kind + 1;
}

static void name_optimized(struct v8_walk *v8, uint64_t object, const struct v8_function *function,
			   struct buffer *name)
{
	const struct v8_version *version = v8->version;
	bool is_osr = version->marks_osr &&
		      v8_field_u32(v8, object, version->code_size + CODE_OSR_OFFSET) != UINT32_MAX;
	bool is_for_context = version->marks_context &&
			      (v8_field_u32(v8, object, version->code_flags) & CODE_IS_FOR_CONTEXT);

	name->size = 0;
	buffer_printf(name, "JS:%s%c%s%s", is_osr ? "o" : "", is_maglev(v8, object) ? '+' : '*',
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
	if (is_maglev(v8, code->object) && !v8_read_call_sites(v8, code, data, &description.sites))
		description.sites.count = 0;
	if (!(description.table.size ? add_listed_lines : add_site_lines)(v8, &description, data))
		return v8_fail(v8);
	read_exits(v8, data, &description.sites, &described);
	name_optimized(v8, code->object, function, &description.name);
	return keep(v8, &key, described, &description);
}
