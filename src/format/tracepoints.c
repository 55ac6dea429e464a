#include "format/tracepoints.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

#include "base/text.h"
#include "format/tracepoint_vetting.h"
#include "format/tracing_data.h"

enum {
	TRIAL_SECONDS = 10
};

struct tracepoints {
	MAP(struct tracepoint) by_id;
	struct tep_handle *library;

	pthread_mutex_t lock; /* over the library and all below */
	struct trace_seq text;
	struct kernel_namer namer;
	uint8_t payload[VETTED_REACH]; /* zero between calls */
};

static struct tracepoint_field describe_field(const struct tep_format_field *field, bool is_common)
{
	struct tracepoint_field described = {
		.name = field->name,
		.offset = field->offset,
		.size = field->size,
		.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = field->flags & TEP_FIELD_IS_POINTER,
		.is_array = field->flags & TEP_FIELD_IS_ARRAY,
		.is_dynamic = field->flags & TEP_FIELD_IS_DYNAMIC,
		.is_relative = field->flags & TEP_FIELD_IS_RELATIVE,
		.is_common = is_common,
	};
	uint32_t item_size = described.is_array ? field->elementsize : described.size;
	bool is_number = item_size == 1 || item_size == 2 || item_size == 4 || item_size == 8;

	/* The library takes arrays of u8 for text too. */
	described.is_text = field->flags & TEP_FIELD_IS_STRING && !described.is_pointer &&
			    strstr(field->type, "char") && !strstr(field->type, "unsigned");
	described.is_array |= described.is_dynamic;
	described.item_size = is_number ? item_size : 1;
	described.is_array = (described.is_array || !is_number) && !described.is_text;
	return described;
}

static struct error *add_fields(struct tracepoint *tracepoint, const struct tep_format_field *field,
				bool is_common)
{
	for (; field; field = field->next)
		if (field->name && field->type)
			TRY_ALLOC(vector_push(&tracepoint->fields, describe_field(field, is_common)));
	return NULL;
}

static struct error *add_tracepoint(struct tracepoints *tracepoints, const struct tracing_data *data,
				    const struct tracing_format *format)
{
	struct tracepoint *tracepoint = map_put(&tracepoints->by_id, &format->id);
	struct tep_event *event = NULL;

	TRY_ALLOC(tracepoint);
	tracepoint->swapped = data->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	/* A print format that the library cannot follow is no error: it flags the event, and keeps its
	 * fields. */
	if (tep_parse_format(tracepoints->library, &event, (const char *)format->text.at, format->text.left,
			     format->system) ||
	    !event)
		return NULL;
	TRY(add_fields(tracepoint, event->format.common_fields, true));
	TRY(add_fields(tracepoint, event->format.fields, false));
	if (tracepoint_vet(tracepoint, event))
		tracepoint->printable = event;
	return NULL;
}

static struct error *parse(struct tracepoints *tracepoints, const struct metadata *metadata,
			   const struct tracing_data *data)
{
	CLEANUP(buffer_free) struct buffer strings = { 0 };

	tep_set_file_bigendian(tracepoints->library, data->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tracepoints->library, data->long_size == 4 ? 4 : 8);
	vector_for_each(event, &metadata->events) {
		const struct tracing_format *format = tracing_data_find(data, *event);

		if (format && !map_get(&tracepoints->by_id, &format->id))
			TRY(add_tracepoint(tracepoints, data, format));
	}
	buffer_append(&strings, data->strings.at, data->strings.left);
	tep_parse_printk_formats(tracepoints->library, buffer_text(&strings));
	return NULL;
}

static void print(struct tracepoints *tracepoints, size_t size)
{
	struct tep_record record = { .data = tracepoints->payload, .size = (int)size };

	trace_seq_reset(&tracepoints->text);
	tep_print_event(tracepoints->library, &tracepoints->text, &record, "%s", TEP_PRINT_INFO);
}

/* A payload starts with its tracepoint's id, by which the library picks the format. */
static void set_payload_id(struct tracepoints *tracepoints, const struct tracepoint *tracepoint)
{
	uint16_t id = tracepoint->printable->id;

	id = tracepoint->swapped ? __builtin_bswap16(id) : id;
	memcpy(tracepoints->payload, &id, sizeof(id));
}

/* In the child: does all that the parent will, with payloads of zeros, and writes a byte if it lives. */
static void run_trial(struct tracepoints *tracepoints, const struct metadata *metadata,
		      const struct tracing_data *data, int verdict)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setrlimit(RLIMIT_CPU, &(struct rlimit){ TRIAL_SECONDS, TRIAL_SECONDS });
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	error_destroy(parse(tracepoints, metadata, data));
	vector_for_each(tracepoint, &tracepoints->by_id.values) {
		if (tracepoint->printable) {
			set_payload_id(tracepoints, tracepoint);
			print(tracepoints, PERF_MAX_RECORD_SIZE);
		}
	}
	tep_free(tracepoints->library);
	_exit(write(verdict, "", 1) != 1);
}

static struct error *try_in_child(struct tracepoints *tracepoints, const struct metadata *metadata,
				  const struct tracing_data *data, bool *survived)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot check the descriptions of the tracepoints");

	pid_t child = fork();
	int cause = errno;

	if (!child)
		run_trial(tracepoints, metadata, data, ends[1]);
	close(ends[1]);
	*survived = TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) == 1;
	close(ends[0]);
	if (child < 0)
		return error_system(cause, "cannot check the descriptions of the tracepoints");
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return NULL;
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
	const struct kernel_namer *namer = context;
	uint64_t start = *address;
	const char *name = namer->name ? namer->name(namer->context, &start) : NULL;

	*address = start;
	*module = NULL;
	return (char *)name;
}

struct error *tracepoints_create(const struct metadata *metadata, struct notes *notes,
				 struct tracepoints **tracepoints)
{
	CLEANUP(tracing_data_free) struct tracing_data data = { 0 };
	struct tracepoints *made = calloc(1, sizeof(*made));
	bool survived = false;

	*tracepoints = made;
	TRY_ALLOC(made);
	pthread_mutex_init(&made->lock, NULL);
	trace_seq_init(&made->text);
	tep_set_loglevel(TEP_LOG_NONE);
	made->library = tep_alloc();
	TRY_ALLOC(made->library && !tep_set_function_resolver(made->library, name_function, &made->namer));
	TRY(tracing_data_read(metadata, &data));
	if (data.formats.count)
		TRY(try_in_child(made, metadata, &data, &survived));
	if (survived)
		TRY(parse(made, metadata, &data));
	vector_for_each(event, &metadata->events)
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT && !tracepoints_find(made, *event))
			notes_add(notes,
				  "%s has no valid description of %s, so its fields are not shown; "
				  "`sonde script --format jsonl` gives their bytes",
				  metadata->path, (*event)->name);
	return NULL;
}

void tracepoints_destroy(struct tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	vector_for_each(tracepoint, &tracepoints->by_id.values) {
		vector_free(&tracepoint->fields);
		vector_free(&tracepoint->counts);
	}
	map_free(&tracepoints->by_id);
	tep_free(tracepoints->library);
	trace_seq_destroy(&tracepoints->text);
	pthread_mutex_destroy(&tracepoints->lock);
	free(tracepoints);
}

const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, const struct event *event)
{
	uint64_t id = event->attr.config;
	const struct tracepoint *found = map_get(&tracepoints->by_id, &id);

	return found && found->fields.count && event->attr.type == PERF_TYPE_TRACEPOINT ? found : NULL;
}

struct cursor tracepoint_bytes(const struct tracepoint *tracepoint, const struct tracepoint_field *field,
			       struct sample_bytes payload)
{
	struct cursor whole = cursor_over(payload.bytes, payload.size, tracepoint->swapped), rest = whole;

	cursor_bytes(&rest, field->offset);

	/* An array of no size runs to the end. */
	struct cursor bytes = cursor_split(&rest, field->size ? field->size : rest.left);

	if (field->is_dynamic) {
		uint32_t place = cursor_u32(&bytes);

		if (bytes.overrun)
			return bytes;
		rest = field->is_relative ? rest : whole;
		cursor_bytes(&rest, place & UINT16_MAX);
		bytes = cursor_split(&rest, place >> 16);
	}
	if (field->is_text && bytes.at)
		bytes.left = strnlen((const char *)bytes.at, bytes.left);
	return bytes;
}

uint64_t tracepoint_number(const struct tracepoint_field *field, struct cursor *bytes)
{
	unsigned unused = (64 - 8 * field->item_size) % 64;
	uint64_t value = field->item_size == 1	 ? cursor_u8(bytes)
			 : field->item_size == 2 ? cursor_u16(bytes)
			 : field->item_size == 4 ? cursor_u32(bytes)
						 : cursor_u64(bytes);

	return field->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

static void write_number(struct buffer *out, const struct tracepoint_field *field, struct cursor *bytes)
{
	uint64_t value = tracepoint_number(field, bytes);

	if (field->is_pointer) {
		buffer_string(out, "0x");
		buffer_hex(out, value);
	} else if (field->is_signed) {
		buffer_signed(out, (int64_t)value, 0);
	} else {
		buffer_unsigned(out, value);
	}
}

void tracepoint_plain_value(const struct tracepoint_field *field, struct cursor bytes, struct buffer *out)
{
	if (field->is_text && bytes.left)
		text_append_sized(out, (const char *)bytes.at, bytes.left);
	for (size_t i = 0; !field->is_text && bytes.left >= field->item_size; i++) {
		buffer_string(out, i ? "," : "");
		write_number(out, field, &bytes);
	}
}

void tracepoint_plain_text(const struct tracepoint *tracepoint, struct sample_bytes payload,
			   struct buffer *out)
{
	const char *between = "";

	vector_for_each(field, &tracepoint->fields) {
		struct cursor bytes = tracepoint_bytes(tracepoint, field, payload);

		if (field->is_common || bytes.overrun)
			continue;
		buffer_string(out, between);
		between = " ";
		text_append(out, field->name);
		buffer_char(out, '=');
		tracepoint_plain_value(field, bytes, out);
	}
}

static bool can_print(const struct tracepoint *tracepoint, struct sample_bytes payload)
{
	if (!tracepoint->printable)
		return false;
	vector_for_each(field, &tracepoint->fields)
		if (tracepoint_bytes(tracepoint, field, payload).overrun)
			return false;
	vector_for_each(index, &tracepoint->counts) {
		const struct tracepoint_field *field = &tracepoint->fields.items[*index];
		struct cursor bytes = tracepoint_bytes(tracepoint, field, payload);

		if (tracepoint_number(field, &bytes) > payload.size)
			return false;
	}
	return true;
}

/* Returns false if the library would take the payload for another tracepoint's. */
static bool write_as_kernel(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
			    struct sample_bytes payload, struct buffer *out)
{
	struct tep_record record = { .data = tracepoints->payload, .size = (int)payload.size };
	const struct trace_seq *text = &tracepoints->text;

	memcpy(tracepoints->payload, payload.bytes, payload.size);

	bool matches = tep_find_event_by_record(tracepoints->library, &record) == tracepoint->printable;

	if (matches) {
		print(tracepoints, payload.size);
		out->failed |= text->state != TRACE_SEQ__GOOD;
		if (!out->failed)
			text_append_sized(out, text->buffer,
					  text->len - (text->len && text->buffer[text->len - 1] == '\n'));
	}
	memset(tracepoints->payload, 0, payload.size);
	return matches;
}

void tracepoint_text(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
		     struct sample_bytes payload, struct kernel_namer namer, struct buffer *out)
{
	bool written = false;

	if (payload.size && can_print(tracepoint, payload)) {
		pthread_mutex_lock(&tracepoints->lock);
		tracepoints->namer = namer;
		written = write_as_kernel(tracepoints, tracepoint, payload, out);
		pthread_mutex_unlock(&tracepoints->lock);
	}
	if (!written)
		tracepoint_plain_text(tracepoint, payload, out);
}
