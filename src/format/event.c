#include "format/event.h"

#include "base/text.h"

enum {
	FLAGS_OFFSET = 40,
	FLAG_DEFER_CALLCHAIN = 38
};

static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;

	for (int i = 0; i < 8; i++)
		reversed |= ((byte >> i) & 1) << (7 - i);
	return reversed;
}

static void swap_attr(struct perf_event_attr *attr)
{
	/* The width of each field in turn, up to sig_data; 0 stands for the 8 bytes of flags. */
	static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8 };
	uint8_t *field = (uint8_t *)attr;

	for (size_t i = 0; i < ARRAY_SIZE(widths); field += widths[i] ? widths[i] : 8, i++) {
		for (int low = 0, high = widths[i] - 1; low < high; low++, high--) {
			uint8_t byte = field[low];

			field[low] = field[high];
			field[high] = byte;
		}
	}

	/* Compilers lay out bit fields from the other end of each byte, which turns wider ones round too. */
	field = (uint8_t *)attr + FLAGS_OFFSET;
	for (int i = 0; i < 8; i++)
		field[i] = reverse_bits(field[i]);
	attr->precise_ip = (attr->precise_ip >> 1) | (attr->precise_ip & 1) << 1;
}

static int8_t words_of(uint64_t sample_type, uint64_t fields)
{
	return (int8_t)__builtin_popcountll(sample_type & fields);
}

static void find_words(struct event *event)
{
	const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const uint64_t from_id =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	uint64_t type = event->attr.sample_type;

	event->sample_time_word = event->sample_id_word = event->stamp_time_word = event->stamp_id_word = -1;
	if (type & PERF_SAMPLE_TIME)
		event->sample_time_word = words_of(type, before_time);
	if (type & PERF_SAMPLE_IDENTIFIER)
		event->sample_id_word = 0;
	else if (type & PERF_SAMPLE_ID)
		event->sample_id_word = words_of(type, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
	if (!event->attr.sample_id_all)
		return;
	event->stamp_words = words_of(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | from_id);
	if (type & PERF_SAMPLE_TIME)
		event->stamp_time_word = words_of(type, PERF_SAMPLE_TIME | from_id);
	if (type & PERF_SAMPLE_IDENTIFIER)
		event->stamp_id_word = 1;
	else if (type & PERF_SAMPLE_ID)
		event->stamp_id_word = words_of(type, from_id);
}

void event_read_attr(struct event *event, struct cursor attr)
{
	uint64_t flags;

	memcpy(&event->attr, attr.at, min_u64(attr.left, sizeof(event->attr)));
	if (attr.swapped)
		swap_attr(&event->attr);
	event->attr_size = attr.left;
	event->swapped = attr.swapped;
	memcpy(&flags, (const uint8_t *)&event->attr + FLAGS_OFFSET, sizeof(flags));
	event->defers_callchains = (flags >> FLAG_DEFER_CALLCHAIN) & 1;
	find_words(event);
}

const char *event_call_weight(const struct event *event)
{
	size_t length = strlen(WEIGHED_CALL_EVENT);

	return !strncmp(event->name, WEIGHED_CALL_EVENT, length) ? event->name + length : NULL;
}

void event_set_name(struct event *event, const char *name)
{
	event->name = name;
	event->counts_cycles = strstr(name, "cycles");
	event->is_ibs = strstr(name, "ibs_");
	event->meaning = !strcmp(name, OFF_CPU_EVENT)					   ? SAMPLE_IS_WAIT
			 : !strcmp(name, WALL_EVENT) || !strcmp(name, CRITICAL_PATH_EVENT) ? SAMPLE_IS_WALL
			 : !strcmp(name, CALL_EVENT) || event_call_weight(event)	   ? SAMPLE_IS_CALL
											   : SAMPLE_IS_COUNT;
	event->unit = event->meaning == SAMPLE_IS_WAIT || event_counts_cpu_time(event) ||
				      !strcmp(name, WEIGHED_CALL_EVENT CALL_DURATION)
			      ? UNIT_NANOSECONDS
			      : UNIT_EVENTS;
	if (text_is_any(name, HEAP_ALLOCATED_EVENT, HEAP_PEAK_EVENT, HEAP_LIVE_EVENT, RESIDENT_GROWTH_EVENT,
			RESIDENT_KEPT_EVENT)) {
		event->meaning = SAMPLE_IS_BLOCK;
		event->unit = UNIT_BYTES;
	}
}

const char *event_unit_name(const struct event *event)
{
	return event->unit == UNIT_NANOSECONDS ? "nanoseconds" : event->unit == UNIT_BYTES ? "bytes" : NULL;
}
