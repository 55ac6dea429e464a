#include "query/columns/code.h"
#include "query/columns/memory.h"
#include "view/memory/memory.h"
#include "view/memory/memory_sheet.h"
#include "view/memory/origins.h"
#include "view/memory/words.h"
#include "view/table/json.h"

static void write_type(struct json *json, const struct column_list *sort,
		       const struct access_figures *figures)
{
	const struct data_access *access = figures->first;
	bool is_exact = column_list_has(sort, ADDRESS_COLUMN), by_field = column_list_has(sort, FIELD_COLUMN);
	bool has_field = (column_list_has(sort, OBJECT_COLUMN) && !access->is_bare) ||
			 (by_field && access->field) || (is_exact && !figures->has_several_fields);

	json_text(json, "field",
		  !has_field			? NULL
		  : is_exact && access->element ? access->element
						: access->field);
	json_text(json, "type", has_field ? access->type : NULL);
	json_text(json, "data_type", has_field || column_list_has(sort, TYPE_COLUMN) ? access->outer : NULL);
}

/* The columns that name data share these members, which say more than their cells do. */
static void write_data(struct json *json, const struct column_list *sort,
		       const struct access_figures *figures)
{
	const struct data_access *access = figures->first;
	bool has_variable = column_list_has(sort, ADDRESS_COLUMN) || column_list_has(sort, OBJECT_COLUMN) ||
			    column_list_has(sort, REGION_COLUMN);
	bool has_address = false;

	for (const struct column *column = ADDRESS_COLUMN; column <= PAGE_COLUMN; column++) {
		if (!column_list_has(sort, column))
			continue;
		json_hex(json, column->data, data_start(column, access));
		has_address = true;
	}
	if (!has_variable && !has_address)
		return;
	area_json(json, access->area);
	if (has_address && access->area->kind == AREA_GLOBAL && access->pid >= 0)
		json_signed(json, "owner_pid", access->pid);
	if (area_has_offsets(access->area)) {
		json_unsigned(json, "offset", figures->first_offset);
		json_unsigned(json, "last_offset", figures->last_offset);
	}
	json_text(json, "variable", has_variable ? access->variable : NULL);
}

static void describe_line(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields, (struct field){ column->name, COLUMN_TEXT, .text = cell->text });
	fields_add(fields, (struct field){ "line", COLUMN_NUMBER, cell->number });
}

/* `offset` is in the data here, so symoff gives its own under another name. */
static void describe_symoff(const struct column *column, const struct cell *cell, struct fields *fields)
{
	(void)column;
	SYMOFF_COLUMN->describe(SYMOFF_COLUMN, cell, fields);
	fields->items[fields->count - 1].name = "symbol_offset";
}

static struct error *add_keys(struct sheet *sheet, const struct memory_table *table)
{
	static const struct column line = { "file", .describe = describe_line },
				   symoff = { "symoff", .describe = describe_symoff };

	for (size_t i = 0; i < table->keys.count; i++) {
		const struct column *key = table->keys.items[i];

		/* Other sources have a data source too, which says "not available" throughout. */
		if (!column_names_data(key) && key != TYPE_COLUMN && key != FIELD_COLUMN &&
		    (!column_is_data_source(key) || table->summary->source == SOURCE_HARDWARE))
			TRY(memory_sheet_add_key(sheet, key,
						 key == SRCLINE_COLUMN	? &line
						 : key == SYMOFF_COLUMN ? &symoff
									: key));
	}
	return NULL;
}

struct error *memory_json_append(struct buffer *out, const struct memory_table *table)
{
	static const enum memory_figure order[] = { MEMORY_SAMPLES, MEMORY_SHARE, MEMORY_READS,
						    MEMORY_WRITES };
	CLEANUP(sheet_free) struct sheet figures = memory_sheet(table);
	CLEANUP(sheet_free) struct sheet keys = memory_sheet(table);
	struct json json = accesses_json_document(out, table->summary);

	typed_summary_json(&json, table->summary);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		TRY(memory_sheet_add_figure(&figures, order[i]));
	TRY(add_keys(&keys, table));
	json_array(&json, "rows");
	for (size_t row = 0; row < table->rows.count; row++) {
		json_row(&json);
		json_table_cells(&json, &figures, row);
		write_data(&json, &table->sort, &table->rows.items[row].figures);
		write_type(&json, &table->sort, &table->rows.items[row].figures);
		json_table_cells(&json, &keys, row);
		allocation_json(&json, table->rows.items[row].figures.first->area->allocation,
				access_figures_allocation_depth(&table->rows.items[row].figures));
		latency_json(&json, &table->rows.items[row].figures.latency);
		json_end(&json);
	}
	json_finish(&json);
	return NULL;
}
