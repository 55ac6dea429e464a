#include "query/column.h"

#include "base/text.h"

struct cell column_extract(const struct column *column, struct cell_source *source)
{
	struct cell cell = { 0 };
	uint32_t label =
		column->label.read ? label_list_find(&source->profile->labels, &column->label) : NO_ID;

	if (label != NO_ID) {
		const struct label_value *value =
			profile_labels(source->profile, source->entry->context) + label;

		cell = (struct cell){ value->text, value->scope, value->number, value->detail,
				      value->is_known };
	}
	if (column->extract)
		column->extract(column, source, &cell);
	return cell;
}

int column_compare(const struct column *column, const struct cell *a, const struct cell *b)
{
	if (column->compare)
		return column->compare(a, b);

	int order = column->type == COLUMN_TEXT ? text_compare(a->text, b->text) : 0;

	order = order ? order : text_compare(a->scope, b->scope);
	order = order				? order
		: column->type == COLUMN_NUMBER ? COMPARE((int64_t)a->number, (int64_t)b->number)
						: COMPARE(a->number, b->number);
	order = order ? order : COMPARE(a->detail, b->detail);
	return order ? order : COMPARE(a->is_known, b->is_known);
}

void field_append(struct buffer *out, const struct field *field)
{
	if (field->type == COLUMN_TEXT) {
		buffer_string(out, field->text ? field->text : "");
	} else if (field->type == COLUMN_NUMBER) {
		buffer_signed(out, (int64_t)field->number, 0);
	} else if (field->type == COLUMN_ADDRESS) {
		buffer_string(out, "0x");
		buffer_hex(out, field->number);
	} else if (field->type == COLUMN_SHARE) {
		buffer_printf(out, "%.4f",
			      field->whole ? 100.0 * (double)(int64_t)field->number / (double)field->whole
					   : 0);
	} else {
		buffer_string(out, field->number ? "true" : "false");
	}
}

void column_format(struct buffer *out, const struct column *column, const struct cell *cell,
		   const struct cell_style *style)
{
	struct fields fields;

	if (column->format) {
		column->format(out, cell, style);
		return;
	}
	column_describe(column, cell, &fields);
	if (!fields.count)
		buffer_char(out, '-');
	else if (fields.items[0].type == COLUMN_TEXT)
		text_append(out, fields.items[0].text);
	else
		field_append(out, &fields.items[0]);
}

void column_describe(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields->count = 0;
	if (!cell->is_known)
		return;
	if (column->describe)
		column->describe(column, cell, fields);
	else
		fields_add(fields, (struct field){ column->name, column->type, cell->number, cell->text,
						   cell->detail });
}

bool column_append_plain(struct buffer *out, const struct column *column, const struct cell *cell,
			 const struct cell_style *style, bool *is_text)
{
	struct fields fields;

	column_describe(column, cell, &fields);
	*is_text = fields.count && fields.items[0].type == COLUMN_TEXT;
	/* The text has what JSON gives in further members: a nameless function's start, an offset, a
	 * directory. */
	if (*is_text && column->format && (cell->is_function ? cell->text != NULL : style->full_paths))
		column->format(out, cell, style);
	else if (fields.count)
		field_append(out, &fields.items[0]);
	return fields.count;
}

bool column_append_value(struct buffer *out, const struct column *column, const struct profile *profile,
			 const struct profile_entry *entry)
{
	struct cell_source source = { profile, .by_name = true, entry,
				      frame_charged_function(profile_frame(profile, entry->frames[0])) };
	struct cell cell = column_extract(column, &source);
	bool is_text;

	return column_append_plain(out, column, &cell, &(struct cell_style){ 0 }, &is_text);
}

uint32_t column_list_find(const struct column_list *list, const struct column *column)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == column)
			return i;
	return NO_ID;
}

static struct error *too_many(void)
{
	return error_with_cure(error_new(ERROR_USAGE, "there are more than %d keys", MAX_COLUMNS),
			       "name fewer");
}

struct error *column_list_insert(struct column_list *list, size_t index, const struct column *column)
{
	if (column_list_has(list, column))
		return NULL;
	if (list->count == MAX_COLUMNS)
		return too_many();
	for (size_t i = list->count++; i > index; i--)
		list->items[i] = list->items[i - 1];
	list->items[index] = column;
	return NULL;
}

unsigned column_list_needs(const struct column_list *list)
{
	unsigned needs = 0;

	for (size_t i = 0; i < list->count; i++)
		needs |= list->items[i]->needs;
	return needs;
}

struct error *column_list_labels(const struct column_list *list, struct label_list *labels)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct label *label = &list->items[i]->label;

		if (!label->read || label_list_find(labels, label) != NO_ID)
			continue;
		if (labels->count == MAX_LABELS)
			return too_many();
		labels->items[labels->count++] = label;
	}
	return NULL;
}

struct error *column_requirement_check(const struct column_requirement *requirement, const char *key,
				       struct event *const *events, size_t event_count, const char *path)
{
	bool is_met = !requirement->sample_fields;

	for (size_t i = 0; i < event_count; i++)
		is_met |= (events[i]->attr.sample_type & requirement->sample_fields) != 0;
	if (is_met)
		return NULL;
	if (!requirement->what)
		return error_with_cure(error_new(ERROR_USAGE, "sonde has no sort key '%s'", key), "%s",
				       requirement->cure);
	return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no %s", path, requirement->what),
			       "record it with %s", requirement->cure);
}

struct error *column_list_check(const struct column_list *list, struct event *const *events,
				size_t event_count, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		TRY(column_requirement_check(&list->items[i]->requirement, list->items[i]->name, events,
					     event_count, path));
	return NULL;
}
