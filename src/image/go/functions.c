#include "image/go/functions.h"

#include <ctype.h>

#include "base/search.h"
#include "base/text.h"

enum {
	/* Which of a function's further value tables, and which of its data, describe inlined calls. */
	CALL_NUMBERS = 2,
	CALL_TREE = 3,

	WRITES_STACK_POINTER = 2, /* among a function's flags */

	MAX_BYTES_PER_STEP = 6, /* in a value table, for each byte of code */
	NEAR_FUNCTIONS = 16,
	MAX_INLINE_DEPTH = 256,

	/* The words of `moduledata` among which releases have put the base of the functions' data. */
	FIRST_BASE_WORD = 38,
	LAST_BASE_WORD = 48,
	WITNESSES = 16
};

struct function {
	uint64_t start, size;
	uint32_t name;
	uint32_t depths, files, lines, calls; /* value tables, or 0 */
	uint32_t first_file; /* of its compilation unit, in `file_numbers` */
	uint8_t flags;
	bool has_tree;
	uint64_t tree; /* of inlined calls, from the table's `data` */
};

struct inlined_call {
	uint32_t name;
	uint32_t
		site; /* the offset of an instruction that has the line of the call, and lies in the caller */
};

static uint32_t u32_in(const struct go_table *table, const struct elf_section *part, uint64_t offset,
		       uint32_t missing)
{
	struct cursor field = elf_section_range(table->file, part, offset, 4);

	return field.overrun ? missing : cursor_u32(&field);
}

/* Where the function's record goes on after its address. */
static uint64_t record_fields(const struct go_table *table, uint64_t number)
{
	return saturating_add(go_function_record(table, number),
			      table->version >= GO_1_18 ? 4 : go_word_size(table));
}

/* `data` is where the function's array of data starts in `records`. */
static void find_tree(const struct go_table *table, uint64_t data, struct function *function)
{
	if (table->version >= GO_1_18) {
		function->tree =
			u32_in(table, &table->records, data + CALL_TREE * sizeof(uint32_t), UINT32_MAX);
		function->has_tree = function->tree != UINT32_MAX;
		return;
	}

	uint64_t word_size = go_word_size(table);

	function->tree = go_pointer_at(table, align_up(table->records.address + data, word_size) +
						      CALL_TREE * word_size);
	function->has_tree = function->tree;
}

static bool read_function(const struct go_table *table, uint64_t number, struct function *function)
{
	uint64_t at = record_fields(table, number);
	uint64_t size = table->version == GO_1_2 ? 28 : table->version == GO_1_20 ? 40 : 36;
	struct cursor record = elf_section_range(table->file, &table->records, at, size);

	*function =
		(struct function){ .start = go_function_start(table, number), .name = cursor_u32(&record) };
	function->size = go_function_start(table, number + 1) - function->start;
	cursor_bytes(&record, 8); /* the arguments' size and the call of deferreturn */
	function->depths = cursor_u32(&record);
	function->files = cursor_u32(&record);
	function->lines = cursor_u32(&record);

	uint64_t table_count = cursor_u32(&record);

	if (table->version >= GO_1_16) {
		function->first_file = cursor_u32(&record);
		function->flags = record.overrun ? 0 : record.at[record.left - 3];

		/* The record's last byte counts the data. Arrays of value tables and of data follow. */
		if (!record.overrun && table_count > CALL_NUMBERS && record.at[record.left - 1] > CALL_TREE) {
			function->calls = u32_in(table, &table->records,
						 at + size + CALL_NUMBERS * sizeof(uint32_t), 0);
			find_tree(table, at + size + table_count * sizeof(uint32_t), function);
		}
	}
	return !record.overrun && function->size <= UINT32_MAX;
}

/* A value table is a run of pairs: a change of the value, and how far that value holds. Negative for none. */
static int32_t value_at(const struct go_table *table, const struct function *function, uint32_t values,
			uint64_t offset)
{
	uint64_t available = values && values < table->values.size ? table->values.size - values : 0;
	struct cursor steps =
		elf_section_range(table->file, &table->values, values,
				  min_u64(available, MAX_BYTES_PER_STEP * (function->size + 2)));
	uint32_t value = UINT32_MAX;

	for (uint64_t end = 0; steps.left;) {
		uint32_t change = cursor_uleb128(&steps);

		if (!change && end)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)(uint32_t)cursor_uleb128(&steps) * table->quantum;
		if (offset < end && !steps.overrun)
			return (int32_t)value;
	}
	return -1;
}

static const char *name_at(const struct go_table *table, uint32_t offset)
{
	const char *name = elf_section_string(table->file, &table->names, offset);

	return name && name[0] ? name : NULL;
}

static bool read_call(const struct go_table *table, const struct function *function, uint64_t base,
		      uint32_t number, struct inlined_call *call)
{
	uint64_t size = table->version == GO_1_20 ? 16 : 20;
	struct cursor entry = go_bytes_at(table, base + function->tree + number * size, size);

	cursor_bytes(&entry, table->version == GO_1_20 ? 4 : 12);
	call->name = cursor_u32(&entry);
	call->site = cursor_u32(&entry);

	const char *before = elf_section_string(table->file, &table->names, (uint64_t)call->name - 1);

	return !entry.overrun && call->site < function->size && (!call->name || (before && !before[0]));
}

/*
 * `moduledata` changes without a new magic number, so the base is the word under which the trees make sense.
 */
static uint64_t find_data(const struct go_table *table)
{
	struct function witnesses[WITNESSES];
	size_t count = 0;

	for (uint64_t i = 0; i < table->count && count < WITNESSES; i++)
		count += read_function(table, i, &witnesses[count]) && witnesses[count].has_tree;
	for (uint64_t word = FIRST_BASE_WORD; word <= LAST_BASE_WORD; word++) {
		uint64_t base = go_pointer_at(table, table->module + word * go_word_size(table));
		struct inlined_call call;
		size_t sound = 0, named = 0;

		for (; sound < count && read_call(table, &witnesses[sound], base, 0, &call); sound++)
			named += call.name != 0;
		if (sound == count && named > count / 2)
			return base;
	}
	return 0;
}

static void add_line(const struct go_table *table, const struct function *function, uint64_t offset,
		     struct source_frame *frame)
{
	int32_t file = value_at(table, function, function->files, offset);
	int32_t line = value_at(table, function, function->lines, offset);

	if (file < 0 || line < 0)
		return;

	uint64_t number = (uint64_t)function->first_file + file;

	frame->file = elf_section_string(table->file, &table->file_names,
					 u32_in(table, &table->file_numbers, 4 * number, UINT32_MAX));
	frame->line = line;
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function)
{
	size_t begun = search_boundary(i, 0, table->version ? table->count : 0,
				       go_function_start(table, i) <= address);

	return begun && read_function(table, begun - 1, function) &&
	       address - function->start < function->size;
}

/* The first pair of a table gives the value at the entry. A change of 0 after it ends the table. */
static bool has_one_value(const struct go_table *table, uint32_t values)
{
	struct cursor steps =
		elf_section_range(table->file, &table->values, values,
				  min_u64(table->values.size - values, 2ULL * MAX_BYTES_PER_STEP));

	cursor_uleb128(&steps);
	cursor_uleb128(&steps);
	return !cursor_u8(&steps);
}

/* The closure "runtime.f.func1" lies near "runtime.f". Returns the start of that, or 0. */
static uint64_t find_parent(const struct go_table *table, uint64_t address, const char *name)
{
	const char *suffix = name && text_starts_with(name, "runtime.") ? strstr(name, ".func") : NULL;

	if (!suffix || !isdigit((unsigned char)suffix[strlen(".func")]))
		return 0;

	size_t length = suffix - name,
	       own = search_boundary(i, 0, table->count, go_function_start(table, i) <= address);

	for (size_t i = own - min_u64(own, NEAR_FUNCTIONS); i < min_u64(own + NEAR_FUNCTIONS, table->count);
	     i++) {
		const char *other =
			name_at(table, u32_in(table, &table->records, record_fields(table, i), UINT32_MAX));

		if (other && !strncmp(other, name, length) && !other[length])
			return go_function_start(table, i);
	}
	return 0;
}

struct go_frame go_frame_at(const struct go_table *table, uint64_t address)
{
	struct function function;

	if (!find_function(table, address, &function))
		return (struct go_frame){ 0 };

	int32_t depth = value_at(table, &function, function.depths, address - function.start);

	if (depth < 0)
		return (struct go_frame){ 0 };

	const char *name = name_at(table, function.name);
	uint64_t parent = find_parent(table, address, name);

	return (struct go_frame){ name, depth, parent ? (int32_t)(parent - address) : 0,
				  !has_one_value(table, function.depths),
				  function.flags & WRITES_STACK_POINTER };
}

struct error *go_source_at(struct go_table *table, uint64_t address, bool with_lines, source_frames *frames)
{
	struct function function;

	if (!find_function(table, address, &function))
		return NULL;
	if (table->module && !table->data_sought)
		table->data = find_data(table);
	table->data_sought = true;

	bool has_calls = function.has_tree && (table->data || table->version < GO_1_18);
	uint64_t offset = address - function.start;

	/* A caller comes before its callees in the tree. */
	for (int32_t callee = INT32_MAX; callee >= 0;) {
		int32_t number = has_calls ? value_at(table, &function, function.calls, offset) : -1;
		struct inlined_call call = { function.name };
		struct source_frame frame = { 0 };

		if (number >= callee || frames->count > MAX_INLINE_DEPTH ||
		    (number >= 0 && !read_call(table, &function, table->data, number, &call))) {
			frames->count = 0;
			break;
		}
		frame.function = name_at(table, call.name);
		if (with_lines)
			add_line(table, &function, offset, &frame);
		TRY_ALLOC(vector_push(frames, frame));
		callee = number;
		offset = call.site;
	}
	return NULL;
}

struct error *go_add_symbols(const struct go_table *table, struct elf_symbols *symbols)
{
	if (!table->version || symbols->source_count == ARRAY_SIZE(symbols->sources))
		return NULL;

	uint8_t source = symbols->source_count++;
	uint64_t first = go_function_record(table, 0);

	symbols->sources[source].file = table->file;
	symbols->sources[source].strings = &table->names;

	/* One read brings in all the records. */
	elf_section_range(table->file, &table->records, first,
			  go_function_record(table, table->count - 1) - first);
	for (uint64_t i = 0; i < table->count; i++) {
		uint64_t start = go_function_start(table, i), size = go_function_start(table, i + 1) - start;
		struct symbol_entry entry = {
			.start = start,
			.size = size,
			.name = u32_in(table, &table->records, record_fields(table, i), UINT32_MAX),
			.source = source,
			.binding = BINDING_GLOBAL,
		};

		if (size && size <= UINT32_MAX)
			TRY_ALLOC(vector_push(&symbols->table.entries, entry));
	}
	return NULL;
}
