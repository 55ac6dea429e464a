#include "view/table/json.h"

enum {
	MAX_EXTRAS = 8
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

/* An object must not have a key twice. */
static bool is_taken(const struct sheet *sheet, const struct field *extras, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(extras[i].name, name))
			return true;
	vector_for_each(column, &sheet->columns)
		if (!strcmp(column->column->name, name))
			return true;
	return false;
}

void json_table_cells(struct json *json, const struct sheet *sheet, size_t row)
{
	struct field extras[MAX_EXTRAS];
	size_t extra_count = 0;

	vector_for_each(column, &sheet->columns) {
		if (!sheet_shows(column, sheet_level(sheet, row)))
			continue;

		struct cell cell = sheet->cell(sheet, row, column);
		struct fields fields;

		column_describe(column->column, &cell, &fields);
		for (const struct field *field = fields.items; field < fields.items + fields.count; field++)
			if (!field->is_extra)
				put_field(json, field);
			else if (extra_count < MAX_EXTRAS &&
				 !is_taken(sheet, extras, extra_count, field->name))
				extras[extra_count++] = *field;
	}
	for (size_t i = 0; i < extra_count; i++)
		put_field(json, &extras[i]);
}
