#include "view/inspect/dump.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/chunk.h"
#include "format/managed.h"
#include "view/inspect/dump_sample.h"
#include "view/script/records.h"

enum {
	ROW_BYTES = 16
};

/*
 * The records that are a plain run of fields. After a %, the next field is read and shown: h, u and q are
 * unsigned numbers of 16, 32 and 64 bits, d is a signed one of 32, x is 64 bits in hex, and s is a string.
 */
static const char *const layouts[] = {
	[PERF_RECORD_LOST] = ": id:%q: lost:%q",
	[PERF_RECORD_THROTTLE] = ": time: %q id: %q stream id: %q",
	[PERF_RECORD_UNTHROTTLE] = ": time: %q id: %q stream id: %q",
	[PERF_RECORD_AUX] = " offset: %x size: %x flags: %x",
	[PERF_RECORD_ITRACE_START] = " pid: %d tid: %d",
	[PERF_RECORD_LOST_SAMPLES] = ": lost samples :%q",
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = " hw_id: %x",
	[RECORD_HEADER_ATTR] = " type: %u size: %u config: %x",
	[RECORD_HEADER_EVENT_TYPE] = " config: %x name: %s",
	[RECORD_HEADER_TRACING_DATA] = " size: %u",
	[RECORD_ID_INDEX] = " nr: %q",
	[RECORD_AUXTRACE_INFO] = " type: %u",
	[RECORD_AUXTRACE] = " size: %x  offset: %x  ref: %x  idx: %u  tid: %d  cpu: %d",
	[RECORD_AUXTRACE_ERROR] = " type %u code %u cpu %d pid %d tid %d",
	[RECORD_THREAD_MAP] = " nr: %q",
	[RECORD_STAT] = " id %q, cpu %d, thread %d, value %q, enabled %q, running %q",
	[RECORD_STAT_ROUND] = " type %q, time %q",
	[RECORD_EVENT_UPDATE] = " type: %q id: %q",
	[RECORD_TIME_CONV] = " shift: %q multiplier: %q zero: %q",
	[RECORD_HEADER_FEATURE] = " feature: %q",
	[RECORD_COMPRESSED2] = " size: %q",
};

static void dump_field(struct buffer *out, char kind, struct cursor *body)
{
	if (kind == 's')
		text_append(out, cursor_string(body));
	else if (kind == 'x')
		buffer_printf(out, "%#" PRIx64, cursor_u64(body));
	else if (kind == 'd')
		buffer_signed(out, (int32_t)cursor_u32(body), 0);
	else if (kind == 'h')
		buffer_unsigned(out, cursor_u16(body));
	else
		buffer_unsigned(out, kind == 'u' ? cursor_u32(body) : cursor_u64(body));
}

static void dump_fields(struct buffer *out, const char *layout, struct cursor *body)
{
	for (; *layout; layout++) {
		if (*layout == '%')
			dump_field(out, *++layout, body);
		else
			buffer_char(out, *layout);
	}
}

static void dump_bytes(struct buffer *out, const struct record *record)
{
	buffer_printf(out, ".\n. ... raw event: size %u bytes\n", record->size);
	for (size_t start = 0; start < record->size; start += ROW_BYTES) {
		const uint8_t *row = record->bytes + start;
		ptrdiff_t count = (ptrdiff_t)min_u64(ROW_BYTES, record->size - start);

		buffer_string(out, ".  ");
		buffer_hex_padded(out, start, 4, '0');
		buffer_string(out, ": ");
		for (ptrdiff_t i = 0; i < count; i++) {
			buffer_char(out, ' ');
			buffer_hex_bytes(out, &row[i], 1);
		}
		buffer_repeat(out, ' ', 3 * (ROW_BYTES - count) + 2);
		for (ptrdiff_t i = 0; i < count; i++)
			buffer_char(out, (char)(row[i] >= ' ' && row[i] <= '~' ? row[i] : '.'));
		buffer_repeat(out, ' ', ROW_BYTES - count);
		buffer_char(out, '\n');
	}
	buffer_char(out, '\n');
}

/* The functions from here on continue a line and end it. False says that the record is too short. */
static bool dump_as_script_does(struct buffer *out, const struct record *record)
{
	size_t start = out->size;

	script_record_details(out, record);
	buffer_char(out, '\n');
	return out->size > start + 1;
}

static bool dump_build_id(struct buffer *out, const struct record *record)
{
	struct build_id_record entry;
	bool is_whole = record_read_build_id(record, true, &entry);

	buffer_printf(out, " pid: %d id: ", entry.pid);
	buffer_hex_bytes(out, entry.id.bytes, entry.id.size);
	buffer_char(out, ' ');
	text_append(out, entry.path);
	buffer_char(out, '\n');
	return is_whole;
}

static void dump_function(struct buffer *out, struct cursor *payload)
{
	dump_fields(out, " function %u pid %u first line %u flags %u", payload);
	for (const char *text; payload->left && (text = cursor_string(payload));) {
		buffer_char(out, ' ');
		text_append(out, text);
	}
}

static void dump_chunk(struct buffer *out, const struct record *record, struct cursor *body)
{
	struct cursor function;

	if (body->left >= sizeof(struct chunk_header) &&
	    !memcmp(cursor_bytes(body, sizeof(CHUNK_MAGIC)), CHUNK_MAGIC, sizeof(CHUNK_MAGIC)))
		dump_fields(out, " sonde chunk: kind %h version %h size %u", body);
	if (chunk_read_kind(record, CHUNK_MANAGED_FUNCTION, MANAGED_CHUNK_VERSION, &function))
		dump_function(out, &function);
	buffer_char(out, '\n');
}

static bool dump_sample_record(struct buffer *out, const struct record *record, const struct event *event,
			       enum arch arch)
{
	struct sample sample;

	if (!event) {
		buffer_string(out, ": no event has its id\n");
		return true;
	}
	if (!sample_decode(record, event, &sample))
		return false;
	dump_sample(out, &sample, record->misc, arch);
	buffer_string(out, " ... event: ");
	text_append(out, event->name);
	buffer_char(out, '\n');
	return true;
}

static bool dump_contents(struct buffer *out, const struct record *record, const struct event *event,
			  enum arch arch)
{
	struct cursor body = record_body(record);
	struct sample_counters counters;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return dump_sample_record(out, record, event, arch);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_NAMESPACES:
	case PERF_RECORD_CGROUP:
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_BPF_EVENT:
	case PERF_RECORD_TEXT_POKE:
		return dump_as_script_does(out, record);
	case PERF_RECORD_READ:
		dump_fields(out, ": %d %d\n", &body);
		sample_read_counters(&body, event ? event->attr.read_format : 0, &counters);
		dump_counters(out, &counters);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		dump_fields(out, ": cookie: %x\n", &body);
		dump_callchain(out, cursor_words(&body, cursor_u64(&body)));
		break;
	case RECORD_HEADER_BUILD_ID:
		return dump_build_id(out, record);
	case RECORD_FINISHED_INIT:
		dump_chunk(out, record, &body);
		break;
	default:
		if (record->type < ARRAY_SIZE(layouts) && layouts[record->type])
			dump_fields(out, layouts[record->type], &body);
		buffer_char(out, '\n');
	}
	return !body.overrun;
}

static void dump_cpu_and_time(struct buffer *out, const struct record *record, const struct event *event)
{
	struct sample_id stamp = record_read_stamp(record, event);
	struct sample sample;

	if (event && record->type == PERF_RECORD_SAMPLE && sample_decode(record, event, &sample))
		stamp = (struct sample_id){ event->attr.sample_type, .cpu = sample.cpu, .time = sample.time };
	if (stamp.fields & PERF_SAMPLE_CPU)
		buffer_printf(out, "%d ", stamp.cpu);
	if (stamp.fields & PERF_SAMPLE_TIME)
		buffer_printf(out, "%" PRIu64 " ", stamp.time);
}

void dump_record(struct buffer *out, const struct metadata *metadata, const struct record *record,
		 const struct record_origin *origin, const char *file)
{
	const char *name = record_type_name(record->type);
	const struct event *event = name ? metadata_event_of(metadata, record) : NULL;

	buffer_printf(out, "\n%#" PRIx64 "@", origin->offset);
	text_append(out, file);
	buffer_printf(out, " [%#x]: event: %u%s\n", record->size, record->type,
		      origin->was_compressed ? " (from compressed data)" : "");
	dump_bytes(out, record);
	dump_cpu_and_time(out, record, event);
	buffer_printf(out, "%#" PRIx64 " [%#x]: PERF_RECORD_%s", origin->offset, record->size,
		      name ? name : "UNKNOWN");

	size_t fields_start = out->size;

	if (!dump_contents(out, record, event, metadata->arch)) {
		out->size = fields_start;
		buffer_string(out, ": damaged: too short for its fields\n");
	}
}
