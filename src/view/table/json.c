#include "view/table/json.h"

#include "query/columns/memory.h"

enum {
	MAX_FURTHER_FIELDS = 16
};

static void put_field(struct json *json, const struct field *field)
{
	if (field->type == COLUMN_TEXT)
		json_text(json, field->name, field->text);
	else if (field->type == COLUMN_NUMBER)
		json_signed(json, field->name, (int64_t)field->number);
	else if (field->type == COLUMN_ADDRESS)
		json_hex(json, field->name, field->number);
	else if (field->type == COLUMN_BOOLEAN)
		json_bool(json, field->name, field->number);
	else
		field_append(json_value(json, field->name), field);
}

/* The members of one row, other than the columns' own values. */
struct further_names {
	const char *items[MAX_FURTHER_FIELDS];
	size_t count;
};

/* An object must not have a key twice. The columns that name data have other names in JSON. */
static bool claim(struct further_names *names, const struct sheet *sheet, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (!strcmp(names->items[i], name))
			return false;
	vector_for_each(column, &sheet->columns)
		if (!column_names_data(column->column) && !strcmp(column->column->name, name))
			return false;
	if (names->count == MAX_FURTHER_FIELDS)
		return false;
	names->items[names->count++] = name;
	return true;
}

void json_table_cells(struct json *json, const struct sheet *sheet, size_t row)
{
	struct field extras[MAX_FURTHER_FIELDS];
	struct further_names names;
	size_t extra_count = names.count = 0;

	vector_for_each(column, &sheet->columns) {
		if (!sheet_shows(column, sheet_level(sheet, row)))
			continue;

		struct cell cell = sheet->cell(sheet, row, column);
		struct fields fields;

		column_describe(column->column, &cell, &fields);
		for (const struct field *field = fields.items; field < fields.items + fields.count; field++) {
			if ((field > fields.items || field->is_extra) && !claim(&names, sheet, field->name))
				continue;
			if (field->is_extra)
				extras[extra_count++] = *field;
			else
				put_field(json, field);
		}
	}
	for (size_t i = 0; i < extra_count; i++)
		put_field(json, &extras[i]);
}
