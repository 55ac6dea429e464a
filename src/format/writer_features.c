#include "format/writer_features.h"

#include "format/encode.h"

enum {
	CLOCK_DATA_VERSION = 1,
	TEXT_ALIGNMENT = 64
};

static void put_text(struct buffer *out, const char *text)
{
	if (!text)
		return;

	size_t length = strlen(text), padded = align_up(length + 1, TEXT_ALIGNMENT);

	encode_u32(out, padded);
	buffer_append(out, text, length);
	buffer_repeat(out, 0, (ptrdiff_t)(padded - length));
}

static void put_words(struct buffer *out, const char *const *words)
{
	uint32_t count = 0;

	while (words[count])
		count++;
	encode_u32(out, count);
	for (; *words; words++)
		put_text(out, *words);
}

static void put_events(struct buffer *out, const struct writer_header *header)
{
	encode_u32(out, header->event_count);
	encode_u32(out, WRITER_ATTR_SIZE);
	for (size_t i = 0; i < header->event_count; i++) {
		const struct writer_event *event = &header->events[i];

		encode_attr(out, &event->attr);
		encode_u32(out, event->id_count);
		put_text(out, event->name);
		buffer_append(out, event->ids, event->id_count * sizeof(uint64_t));
	}
}

static void put_from_header(struct buffer *out, enum perf_feature feature, const struct writer_header *header)
{
	switch (feature) {
	case FEATURE_HOSTNAME:
		put_text(out, header->machine.hostname);
		break;
	case FEATURE_OSRELEASE:
		put_text(out, header->machine.os_release);
		break;
	case FEATURE_VERSION:
		put_text(out, header->version);
		break;
	case FEATURE_ARCH:
		put_text(out, header->machine.arch);
		break;
	case FEATURE_NRCPUS:
		encode_u32(out, header->machine.cpus_available);
		encode_u32(out, header->machine.cpus_online);
		break;
	case FEATURE_CPUDESC:
		put_text(out, header->machine.cpu_description);
		break;
	case FEATURE_TOTAL_MEM:
		encode_u64(out, header->machine.memory_kilobytes);
		break;
	case FEATURE_CMDLINE:
		put_words(out, header->command_line);
		break;
	case FEATURE_EVENT_DESC:
		put_events(out, header);
		break;
	case FEATURE_CLOCKID:
		encode_u64(out, header->clock.resolution);
		break;
	case FEATURE_CLOCK_DATA:
		encode_u32(out, CLOCK_DATA_VERSION);
		encode_u32(out, header->clock.id);
		encode_u64(out, header->clock.wall_time);
		encode_u64(out, header->clock.time);
		break;
	default:
		break;
	}
}

bool writer_feature_encode(struct buffer *out, enum perf_feature feature, const struct writer_header *header,
			   const struct writer_trailer *trailer)
{
	size_t start = out->size;

	if (trailer && feature == FEATURE_BUILD_ID) {
		buffer_append(out, trailer->build_ids->bytes, trailer->build_ids->size);
	} else if (trailer && feature == FEATURE_SAMPLE_TIME) {
		encode_u64(out, trailer->first_sample_time);
		encode_u64(out, trailer->last_sample_time);
	} else {
		put_from_header(out, feature, header);
	}
	return out->size > start;
}
