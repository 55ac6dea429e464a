#include "view/report/json.h"

#include "profile/unnamed.h"
#include "query/columns/code.h"
#include "view/json.h"

enum {
	FLUSH_SIZE = 1 << 20
};

static void put_field(struct json *json, const struct field *field)
{
	if (field->type == COLUMN_TEXT)
		json_text(json, field->name, field->text);
	else if (field->type == COLUMN_NUMBER)
		json_signed(json, field->name, (int64_t)field->number);
	else if (field->type == COLUMN_ADDRESS)
		json_hex(json, field->name, field->number);
	else
		json_bool(json, field->name, field->number);
}

static void print_row(struct json *json, const struct table *table, const struct row *row,
		      const struct column_list *sort)
{
	struct field extras[2];
	size_t extra_count = 0;

	json_row(json);
	for (size_t i = 0; i < sort->count; i++) {
		struct fields fields;

		column_describe(sort->items[i], table_cell(table, row, sort->items[i]), &fields);
		for (const struct field *field = fields.items; field < fields.items + fields.count; field++)
			if (!field->is_extra)
				put_field(json, field);
			else if (extra_count == (size_t)(field - fields.items) - 1)
				extras[extra_count++] = *field;
	}
	for (size_t i = 0; i < extra_count; i++)
		put_field(json, &extras[i]);
	if (row->only_inlined && column_list_has(sort, SYMBOL_COLUMN))
		json_bool(json, "inlined", true);
	json_unsigned(json, "self_samples", row->self.samples);
	json_unsigned(json, "self_period", row->self.period);
	json_unsigned(json, "total_samples", row->total.samples);
	json_unsigned(json, "total_period", row->total.period);
	json_end(json);
}

static struct error *write_section(struct json *json, const struct table *table,
				   const struct section *section, const struct column_list *sort, int fd)
{
	json_row(json);
	json_text(json, "name", section->event->name);
	json_unsigned(json, "samples", section->all.samples);
	json_unsigned(json, "period", section->all.period);
	json_unsigned(json, "lost", section->lost);
	json_array(json, "rows");
	for (size_t i = 0; i < section->row_count; i++) {
		if (json->out->size >= FLUSH_SIZE)
			TRY(buffer_flush(json->out, fd));
		print_row(json, table, &section->rows[i], sort);
	}
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *print_findings(struct json *json, const struct dictionary *dictionary)
{
	CLEANUP(vector_cleanup) unnamed_groups groups = { 0 };

	TRY(unnamed_groups_find(dictionary, &groups));
	json_array(json, "unnamed");
	vector_for_each(group, &groups) {
		json_row(json);
		if (group->frame->key.object)
			json_text(json, "dso", group->frame->key.object->name);
		json_text(json, "reason", unnamed_name(group->frame->unnamed));
		json_unsigned(json, "samples", group->samples);
		json_end(json);
	}
	json_end(json);
	json_array(json, "short_stacks");
	for (int end = UNWIND_COMPLETE + 1; end < UNWIND_END_COUNT; end++) {
		if (!dictionary->stack_ends[end])
			continue;
		json_row(json);
		json_text(json, "reason", unwind_end_text(end)->name);
		json_unsigned(json, "samples", dictionary->stack_ends[end]);
		json_end(json);
	}
	json_end(json);
	return NULL;
}

static bool is_left_out(const struct section *section)
{
	return section->event->merged_into ||
	       (event_is_dummy(section->event) && !section->all.samples && !section->lost);
}

struct error *report_json_write(const struct table *table, const struct column_list *sort, int fd)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	struct json json = json_document(&out, "events");

	vector_for_each(section, &table->sections)
		if (!is_left_out(section))
			TRY(write_section(&json, table, section, sort, fd));
	json_end(&json);
	TRY(print_findings(&json, table->grouping->profile->dictionary));
	json_finish(&json);
	return buffer_flush(&out, fd);
}
