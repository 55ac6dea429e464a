#include "format/writer_features.h"

#include "format/deflater.h"
#include "format/encode.h"

enum {
	CLOCK_DATA_VERSION = 1,
	COMPRESSION_ZSTD = 1
};

static void put_words(struct buffer *out, const char *const *words)
{
	uint32_t count = 0;

	while (words[count])
		count++;
	encode_u32(out, count);
	for (; *words; words++)
		encode_feature_text(out, *words);
}

static void put_events(struct buffer *out, const struct writer_header *header)
{
	encode_u32(out, header->event_count);
	encode_u32(out, WRITER_ATTR_SIZE);
	for (size_t i = 0; i < header->event_count; i++) {
		const struct writer_event *event = &header->events[i];

		writer_attr_encode(out, header, event);
		encode_u32(out, event->id_count);
		encode_feature_text(out, event->name);
		buffer_append(out, event->ids, event->id_count * sizeof(uint64_t));
	}
}

static size_t group_size(const struct writer_header *header, size_t leader)
{
	size_t end = leader + 1;

	while (end < header->event_count && header->events[end].is_member)
		end++;
	return end - leader;
}

static void put_groups(struct buffer *out, const struct writer_header *header)
{
	uint32_t count = 0;

	for (size_t i = 0; i < header->event_count; i += group_size(header, i))
		count += group_size(header, i) > 1;
	if (count)
		encode_u32(out, count);
	for (size_t i = 0; i < header->event_count; i += group_size(header, i)) {
		if (group_size(header, i) > 1) {
			encode_feature_text(out, ANONYMOUS_GROUP);
			encode_u32(out, i);
			encode_u32(out, group_size(header, i));
		}
	}
}

static void put_compression(struct buffer *out, int level)
{
	/* A version, the method, its level, the ratio, and the most that one record can hold. */
	const uint32_t fields[] = { 0, COMPRESSION_ZSTD, level, 0, DEFLATER_MAX_CONTENT_SIZE };

	if (level)
		buffer_append(out, fields, sizeof(fields));
}

static void put_from_header(struct buffer *out, enum perf_feature feature, const struct writer_header *header)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		buffer_append(out, header->tracing_data.bytes, header->tracing_data.size);
		break;
	case FEATURE_GROUP_DESC:
		put_groups(out, header);
		break;
	case FEATURE_COMPRESSED:
		put_compression(out, header->compression_level);
		break;
	case FEATURE_HOSTNAME:
		encode_feature_text(out, header->machine.hostname);
		break;
	case FEATURE_OSRELEASE:
		encode_feature_text(out, header->machine.os_release);
		break;
	case FEATURE_VERSION:
		encode_feature_text(out, header->version);
		break;
	case FEATURE_ARCH:
		encode_feature_text(out, header->machine.arch);
		break;
	case FEATURE_NRCPUS:
		encode_u32(out, header->machine.cpus_available);
		encode_u32(out, header->machine.cpus_online);
		break;
	case FEATURE_CPUDESC:
		encode_feature_text(out, header->machine.cpu_description);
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
	case FEATURE_NUMA_TOPOLOGY:
	case FEATURE_MEM_TOPOLOGY:
	case FEATURE_PMU_MAPPINGS:
	case FEATURE_HYBRID_TOPOLOGY:
		if (header->topology)
			buffer_append(out, header->topology[feature].bytes, header->topology[feature].size);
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

static bool has_branches(const struct writer_header *header)
{
	uint64_t kinds = header->events[0].attr.branch_sample_type;

	return kinds && !(kinds & PERF_SAMPLE_BRANCH_CALL_STACK);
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
	} else if (feature == FEATURE_BRANCH_STACK) {
		return trailer && has_branches(header); /* a section with nothing in it */
	} else {
		put_from_header(out, feature, header);
	}
	return out->size > start;
}

void writer_attr_encode(struct buffer *out, const struct writer_header *header,
			const struct writer_event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.sample_type &= header->drops_identifier ? ~(uint64_t)PERF_SAMPLE_IDENTIFIER : UINT64_MAX;
	encode_attr(out, &attr);
}
