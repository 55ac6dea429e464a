#include "query/columns/tracepoint.h"

#include <ctype.h>

#include "base/text.h"
#include "format/tracepoints.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const struct tracepoint *tracepoint_of(const struct label_input *input)
{
	return tracepoints_find(input->tracepoints, input->sample->event);
}

static struct label_value read_trace_fields(const struct label *label, const struct label_input *input)
{
	(void)label;
	if (!tracepoint_of(input))
		return (struct label_value){ 0 };
	tracepoint_plain_text(tracepoint_of(input), input->sample->raw, input->scratch);
	return (struct label_value){ true, .text = buffer_text(input->scratch) };
}

static struct label_value read_trace(const struct label *label, const struct label_input *input)
{
	if (!tracepoint_of(input) || input->raw_trace)
		return read_trace_fields(label, input);
	tracepoint_text(input->tracepoints, tracepoint_of(input), input->sample->raw, *input->namer,
			input->scratch);
	return (struct label_value){ true, .text = buffer_text(input->scratch) };
}

static void format_trace(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	text_append(out, cell->is_known ? cell->text : "N/A");
}

#define NEEDS_TRACEPOINT \
	.requirement = { PERF_SAMPLE_RAW, "tracepoints to sort by", "-e and one that `sonde list` shows" }

const struct column tracepoint_columns[] = {
	{ "trace", "Trace output", COLUMN_TEXT, NEEDS_TRACEPOINT,
	  .label = { read_trace, .reads_tracepoints = true }, .format = format_trace },
	{ "trace_fields", "Trace fields", COLUMN_TEXT, NEEDS_TRACEPOINT,
	  .label = { read_trace_fields, .reads_tracepoints = true }, .format = format_trace },
	{ 0 },
};

/* The `data` of a field's column. */
struct field_name {
	const char *event; /* may be empty */
	const char *field;
};

static const struct tracepoint_field *
find_field(const struct label *label, const struct tracepoint *tracepoint, const struct event *event)
{
	const struct field_name *name = label_column(label)->data;

	if (!tracepoint || (*name->event == '%' ? strtoul(name->event + 1, NULL, 10) != event->index + 1UL
						: !strstr(event->name, name->event)))
		return NULL;
	vector_for_each(field, &tracepoint->fields)
		if (!strcmp(field->name, name->field))
			return field;
	return NULL;
}

/* The word after "FIELD=" in the tracepoint's text, such as the S of prev_state; or NULL. */
static const char *printed_value(const struct label_input *input, const char *field)
{
	size_t length = strlen(field);

	tracepoint_text(input->tracepoints, tracepoint_of(input), input->sample->raw, *input->namer,
			input->scratch);

	const char *text = buffer_text(input->scratch);

	for (const char *at = text; (at = strstr(at, field)); at++) {
		if ((at > text && at[-1] != ' ') || at[length] != '=')
			continue;
		at += length + 1;
		input->scratch->size = at - text + strcspn(at, " ");
		input->scratch->size -= input->scratch->bytes[input->scratch->size - 1] == ',';
		return buffer_text(input->scratch) + (at - text);
	}
	return NULL;
}

/* Its `detail` is the enum column_type of the field. */
static struct label_value read_field(const struct label *label, const struct label_input *input)
{
	const struct tracepoint_field *field = find_field(label, tracepoint_of(input), input->sample->event);

	if (!field)
		return (struct label_value){ 0 };

	struct cursor bytes = tracepoint_bytes(tracepoint_of(input), field, input->sample->raw);

	if (bytes.overrun)
		return (struct label_value){ 0 };
	if (field->is_text || field->is_array) {
		if (field->is_text && bytes.left)
			buffer_append(input->scratch, bytes.at, bytes.left);
		else
			tracepoint_plain_value(field, bytes, input->scratch);
		return (struct label_value){ true, 0, buffer_text(input->scratch), COLUMN_TEXT };
	}

	uint64_t number = tracepoint_number(field, &bytes);
	bool is_address = field->is_pointer || (!field->is_signed && number > INT64_MAX);

	return (struct label_value){ true, number,
				     input->raw_trace ? NULL : printed_value(input, field->name),
				     is_address ? COLUMN_ADDRESS : COLUMN_NUMBER };
}

static struct error *check_field(const struct label *label, const struct metadata *metadata,
				 const struct tracepoints *tracepoints)
{
	CLEANUP(interner_free) struct interner seen = { 0 };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	vector_for_each(event, &metadata->events) {
		const struct tracepoint *tracepoint = tracepoints_find(tracepoints, *event);

		if (find_field(label, tracepoint, *event))
			return NULL;
		for (size_t i = 0; tracepoint && i < tracepoint->fields.count; i++) {
			const struct tracepoint_field *field = &tracepoint->fields.items[i];
			uint32_t known = interner_count(&seen);

			if (!field->is_common &&
			    interner_add(&seen, field->name, strlen(field->name)) == known)
				buffer_printf(&names, "%s%s", known ? ", " : "; its tracepoints have ",
					      field->name);
		}
	}
	return error_with_cure(error_new(ERROR_USAGE, "sonde has no sort key '%s', and %s no such field",
					 label_column(label)->name, metadata->path),
			       "%s%s", label_column(label)->requirement.cure, buffer_text(&names));
}

static void describe_field(const struct column *column, const struct cell *cell, struct fields *fields)
{
	fields_add(fields, (struct field){ column->name, cell->detail, cell->number, cell->text });
}

static void format_field(struct buffer *out, const struct cell *cell, const struct cell_style *style)
{
	(void)style;
	if (cell->text || !cell->is_known)
		text_append(out, cell->text ? cell->text : "-");
	else
		field_append(out, &(struct field){ .type = cell->detail, cell->number });
}

static int compare_fields(const struct cell *a, const struct cell *b)
{
	int order = COMPARE(b->is_known, a->is_known);

	order = order ? order : COMPARE(a->detail, b->detail);
	order = order ? order : COMPARE((int64_t)a->number, (int64_t)b->number);
	return order ? order : text_compare(a->text, b->text);
}

struct error *tracepoint_column_create(const char *name, size_t length, const char *other_keys,
				       struct arena *arena, const struct column **column)
{
	char *whole = arena_copy(arena, name, length), *event = arena_copy(arena, name, length);
	struct column *made = arena_zero(arena, 1, sizeof(*made));
	struct field_name *parts = arena_alloc(arena, sizeof(*parts));

	*column = NULL;
	TRY_ALLOC(whole && event && made && parts && (other_keys = arena_string(arena, other_keys)));

	char *dot = strrchr(event, '.');

	*parts = (struct field_name){ dot ? event : "", dot ? dot + 1 : event };
	if (dot)
		*dot = 0;
	if (!*parts->field || isdigit((unsigned char)*parts->field) ||
	    parts->field[strspn(parts->field, NAME_CHARACTERS)] ||
	    parts->event[strspn(parts->event, NAME_CHARACTERS ":%-")])
		return NULL;
	*made = (struct column){ whole,
				 parts->field,
				 COLUMN_TEXT,
				 .is_sparse = true,
				 .requirement = { PERF_SAMPLE_RAW, NULL, other_keys },
				 .data = parts,
				 .label = { read_field, check_field, .reads_tracepoints = true },
				 .compare = compare_fields,
				 .format = format_field,
				 .describe = describe_field };
	*column = made;
	return NULL;
}
