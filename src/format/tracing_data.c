#include "format/tracing_data.h"

#include "base/text.h"

/* Takes a line, and returns what follows `label` in it. */
static struct cursor take_labelled_line(struct cursor *text, const char *label)
{
	const uint8_t *end = text->left ? memchr(text->at, '\n', text->left) : NULL;
	struct cursor line = cursor_split(text, end ? (uint64_t)(end - text->at) : UINT64_MAX);
	const uint8_t *start = cursor_bytes(&line, strlen(label));

	cursor_u8(text);
	if (!start || memcmp(start, label, strlen(label)) != 0)
		cursor_fail(&line);
	return line;
}

static struct error *read_formats(struct cursor *section, const char *system, struct tracing_data *data)
{
	for (uint32_t count = cursor_u32(section); count && !section->overrun; count--) {
		struct tracing_format format = { system, cursor_split(section, cursor_u64(section)) };
		struct cursor lines = format.text;

		format.name = take_labelled_line(&lines, "name: ");

		struct cursor digits = take_labelled_line(&lines, "ID: ");

		if (!format.name.left || !digits.left)
			continue;
		while (digits.left)
			format.id = format.id * 10 + (cursor_u8(&digits) - '0');
		TRY_ALLOC(vector_push(&data->formats, format));
	}
	return NULL;
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(((const struct tracing_format *)left)->id, ((const struct tracing_format *)right)->id);
}

struct error *tracing_data_read(const struct metadata *metadata, struct tracing_data *data)
{
	struct cursor section = metadata_feature(metadata, FEATURE_TRACING_DATA);
	const uint8_t *magic = cursor_bytes(&section, strlen(TRACING_DATA_MAGIC));

	if (!magic || memcmp(magic, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) != 0)
		return NULL;
	cursor_string(&section); /* the version */
	data->big_endian = cursor_u8(&section);
	data->long_size = cursor_u8(&section);
	section.swapped = data->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	cursor_u32(&section); /* the page size */
	/* Two files on the layout of ftrace's own ring buffer, which perf events do not go through. */
	for (int i = 0; i < 2; i++) {
		cursor_string(&section);
		cursor_bytes(&section, cursor_u64(&section));
	}
	TRY(read_formats(&section, "ftrace", data));
	for (uint32_t systems = cursor_u32(&section); systems && !section.overrun; systems--)
		TRY(read_formats(&section, cursor_string(&section), data));
	cursor_bytes(&section, cursor_u32(&section)); /* kallsyms, which recorders leave empty */
	data->strings = cursor_split(&section, cursor_u32(&section));
	vector_sort(&data->formats, compare_ids);
	return NULL;
}

const struct tracing_format *tracing_data_find(const struct tracing_data *data, const struct event *event)
{
	struct tracing_format key = { .id = event->attr.config };

	if (event->attr.type != PERF_TYPE_TRACEPOINT || !data->formats.count)
		return NULL;
	return bsearch(&key, data->formats.items, data->formats.count, sizeof(key), compare_ids);
}

void tracing_data_free(struct tracing_data *data)
{
	vector_free(&data->formats);
}

struct error *tracing_data_name_events(struct metadata *metadata)
{
	enum {
		MAX_NAME_LENGTH = 256
	};
	CLEANUP(tracing_data_free) struct tracing_data data = { 0 };

	TRY(tracing_data_read(metadata, &data));
	vector_for_each(event, &metadata->events) {
		const struct tracing_format *format = tracing_data_find(&data, *event);

		if (!format || !text_starts_with((*event)->name, UNNAMED_TRACEPOINT))
			continue;

		const char *name = arena_printf(
			&metadata->arena, "%.*s:%.*s", MAX_NAME_LENGTH, format->system,
			(int)min_u64(format->name.left, MAX_NAME_LENGTH), (const char *)format->name.at);

		TRY_ALLOC(name);
		event_set_name(*event, name);
	}
	return NULL;
}
