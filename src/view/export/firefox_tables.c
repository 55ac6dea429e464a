#include "view/export/firefox_tables.h"

#include "analysis/waits/wall_times.h"
#include "view/export/firefox_meta.h"

/*
 * The tables are interners, whose rows are runs of 32-bit cells. NO_ID is a missing value.
 * These are the columns.
 */
enum {
	FRAME_ADDRESS,
	FRAME_DEPTH,
	FRAME_CATEGORY,
	FRAME_FUNCTION,
	FRAME_SYMBOL,
	FRAME_LINE,
	FRAME_COLUMNS
};
enum {
	FUNCTION_NAME,
	FUNCTION_RESOURCE,
	FUNCTION_FILE,
	FUNCTION_IS_SCRIPT,
	FUNCTION_COLUMNS
};
enum {
	RESOURCE_LIB,
	RESOURCE_NAME,
	RESOURCE_COLUMNS
};
enum {
	SYMBOL_LIB,
	SYMBOL_ADDRESS,
	SYMBOL_NAME,
	SYMBOL_COLUMNS
};

static uint32_t add_row(struct firefox_tables *tables, struct interner *table, const void *row, size_t size)
{
	uint32_t id = interner_add(table, row, size);

	tables->json->out->failed |= id == NO_ID;
	return id;
}

uint32_t firefox_tables_string(struct firefox_tables *tables, const char *text)
{
	return text ? add_row(tables, &tables->strings, text, strlen(text)) : NO_ID;
}

/* Category 0 is the format's default. */
static uint32_t category_of(const struct frame *frame)
{
	return frame->kind == CODE_LABEL ? 0 : 1 + frame->kind;
}

/* Addresses count from the start of their library. The kernel's do not fit, and are left out. */
static struct error *add_frame(struct firefox_tables *tables, uint32_t number)
{
	const struct frame *frame = tables->list->frames.items[number];
	uint32_t lib = tables->frame_libs[number], resource = NO_ID, symbol = NO_ID, address = NO_ID;

	if (lib != NO_ID) {
		const uint32_t row[RESOURCE_COLUMNS] = { lib, firefox_tables_string(
								      tables, frame_object_name(frame)) };

		resource = add_row(tables, &tables->resources, row, sizeof(row));
	}
	if (lib != NO_ID && frame->key.offset < NO_ID &&
	    frame->key.offset >= max_u64(frame->symbol_offset, 1) && frame->function) {
		const uint32_t row[SYMBOL_COLUMNS] = { lib, frame->key.offset - frame->symbol_offset,
						       firefox_tables_string(tables, frame->function) };

		address = frame->key.offset - frame->key.is_return;
		symbol = add_row(tables, &tables->symbols, row, sizeof(row));
	}
	for (uint32_t depth = 0; depth <= frame->inlined_count; depth++) {
		const struct source_location *location = frame_location_at(frame, depth);
		uint32_t name =
			firefox_tables_string(tables, frame_function_at(frame, depth, &tables->scratch));
		const uint32_t function[FUNCTION_COLUMNS] = { name, resource,
							      firefox_tables_string(tables, location->file),
							      frame->kind == CODE_JIT || frame->language };
		const uint32_t row[FRAME_COLUMNS] = { address,
						      depth,
						      category_of(frame),
						      add_row(tables, &tables->functions, function,
							      sizeof(function)),
						      symbol,
						      location->line ? location->line : NO_ID };

		TRY_ALLOC(
			vector_push(&tables->frame_rows, add_row(tables, &tables->frames, row, sizeof(row))));
	}
	return NULL;
}

/* The profiler colours a sample by its innermost frame, so a thread that does not run has a copy of that. */
static uint32_t frame_in_state(struct firefox_tables *tables, uint32_t frame, enum thread_state state)
{
	uint32_t row[FRAME_COLUMNS];

	if (frame == NO_ID || (state != THREAD_RUNNABLE && state != THREAD_BLOCKED))
		return frame;
	memcpy(row, interner_get(&tables->frames, frame).bytes, sizeof(row));
	row[FRAME_CATEGORY] = state == THREAD_RUNNABLE ? FIREFOX_RUNNABLE : FIREFOX_BLOCKED;
	return add_row(tables, &tables->frames, row, sizeof(row));
}

struct error *firefox_tables_add_stack(struct firefox_tables *tables, uint32_t index)
{
	const struct listed_stack *stack = &tables->list->stacks.items[index];
	uint32_t prefix = NO_ID;

	for (uint32_t level = stack->entry->depth; level--;) {
		uint32_t number = stack_list_frame(tables->list, stack, level);
		const struct frame *frame = tables->list->frames.items[number];
		uint32_t *first = map_put(&tables->first_frames, &number);

		TRY_ALLOC(first);
		if (!*first) {
			*first = tables->frame_rows.count + 1;
			TRY(add_frame(tables, number));
		}
		for (uint32_t depth = 0; depth <= frame->inlined_count; depth++) {
			uint32_t row = tables->frame_rows.items[*first - 1 + depth];

			if (!level && depth == frame->inlined_count)
				row = frame_in_state(
					tables, row,
					wall_class_of(tables->list->profile, stack->entry).state);
			prefix = prefix_tree_add(&tables->stacks, prefix, row);
			TRY_ALLOC(prefix != NO_ID);
		}
	}
	tables->stack_rows[index] = prefix;
	return NULL;
}

/* A column of the format. `literal` stands for NO_ID; with NULL for that, the cells are booleans. */
struct table_column {
	const char *name;
	int cell; /* or CONSTANT, for `literal` in every row */
	const char *literal;
};

/* clang-format off */
#define CONSTANT (-1)

static const struct table_column frame_columns[] = {
	{ "address", FRAME_ADDRESS, "-1" }, { "inlineDepth", FRAME_DEPTH, "null" },
	{ "category", FRAME_CATEGORY, "null" }, { "subcategory", CONSTANT, "0" },
	{ "func", FRAME_FUNCTION, "null" }, { "nativeSymbol", FRAME_SYMBOL, "null" },
	{ "innerWindowID", CONSTANT, "0" }, { "implementation", CONSTANT, "null" },
	{ "line", FRAME_LINE, "null" }, { "column", CONSTANT, "null" }, { 0 } };
static const struct table_column function_columns[] = {
	{ "name", FUNCTION_NAME, "null" }, { "isJS", FUNCTION_IS_SCRIPT }, { "relevantForJS", CONSTANT, "false" },
	{ "resource", FUNCTION_RESOURCE, "-1" }, { "fileName", FUNCTION_FILE, "null" },
	{ "lineNumber", CONSTANT, "null" }, { "columnNumber", CONSTANT, "null" }, { 0 } };
static const struct table_column resource_columns[] = {
	{ "lib", RESOURCE_LIB, "null" }, { "name", RESOURCE_NAME, "null" }, { "host", CONSTANT, "null" },
	{ "type", CONSTANT, "1" /* a library */ }, { 0 } };
static const struct table_column symbol_columns[] = {
	{ "libIndex", SYMBOL_LIB, "null" }, { "address", SYMBOL_ADDRESS, "null" }, { "name", SYMBOL_NAME, "null" },
	{ "functionSize", CONSTANT, "null" }, { 0 } };
/* clang-format on */

static void put_table(struct json *json, const char *name, const struct interner *table,
		      const struct table_column *column)
{
	json_object(json, name);
	json_unsigned(json, "length", interner_count(table));
	for (; column->name; column++) {
		json_array(json, column->name);
		for (uint32_t id = 0; id < interner_count(table); id++) {
			uint32_t cell =
				column->cell == CONSTANT
					? NO_ID
					: ((const uint32_t *)interner_get(table, id).bytes)[column->cell];

			if (!column->literal)
				json_bool(json, NULL, cell);
			else if (cell == NO_ID)
				buffer_string(json_value(json, NULL), column->literal);
			else
				json_unsigned(json, NULL, cell);
		}
		json_end(json);
	}
	json_end(json);
}

/* This table can have a row for each frame of each stack, so it alone leaves in pieces. */
static struct error *put_stacks(const struct firefox_tables *tables)
{
	static const char *const names[] = { "frame", "prefix", "category", "subcategory" };
	struct json *json = tables->json;

	json_object(json, "stackTable");
	json_unsigned(json, "length", tables->stacks.nodes.count);
	for (size_t column = 0; column < ARRAY_SIZE(names); column++) {
		json_array(json, names[column]);
		vector_for_each(stack, &tables->stacks.nodes) {
			const uint32_t *frame = interner_get(&tables->frames, stack->item).bytes;
			const uint32_t cells[] = { stack->item, stack->parent, frame[FRAME_CATEGORY], 0 };

			if (cells[column] == NO_ID)
				json_null(json, NULL);
			else
				json_unsigned(json, NULL, cells[column]);
			TRY(stream_spill(tables->stream));
		}
		json_end(json);
	}
	json_end(json);
	return NULL;
}

struct error *firefox_tables_put(const struct firefox_tables *tables)
{
	TRY_ALLOC(!tables->scratch.failed);
	TRY(put_stacks(tables));
	put_table(tables->json, "frameTable", &tables->frames, frame_columns);
	put_table(tables->json, "funcTable", &tables->functions, function_columns);
	put_table(tables->json, "resourceTable", &tables->resources, resource_columns);
	put_table(tables->json, "nativeSymbols", &tables->symbols, symbol_columns);
	json_array(tables->json, "stringArray");
	for (uint32_t id = 0; id < interner_count(&tables->strings); id++)
		json_display_text(tables->json, NULL, interner_get(&tables->strings, id).bytes);
	json_end(tables->json);
	return NULL;
}

void firefox_tables_free(struct firefox_tables *tables)
{
	interner_free(&tables->strings);
	prefix_tree_free(&tables->stacks);
	interner_free(&tables->frames);
	interner_free(&tables->functions);
	interner_free(&tables->resources);
	interner_free(&tables->symbols);
	map_free(&tables->first_frames);
	vector_free(&tables->frame_rows);
	buffer_free(&tables->scratch);
}
