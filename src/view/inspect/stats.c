#include "view/inspect/stats.h"

#include <inttypes.h>

#include "base/text.h"

struct error *stats_add(struct stats *stats, const struct metadata *metadata, const struct record *record)
{
	const struct event *event = metadata_event_of(metadata, record);
	struct lost_record lost;

	stats->total++;
	if (record->type < STATS_RECORD_TYPES && record_type_name(record->type))
		stats->by_type[record->type]++;
	else
		stats->unknown++;
	if (!event) {
		stats->samples_without_event += record->type == PERF_RECORD_SAMPLE;
		return NULL;
	}
	if (event->index >= stats->events.count)
		TRY_ALLOC(vector_resize(&stats->events, event->index + 1));
	if (record->type == PERF_RECORD_SAMPLE)
		stats->events.items[event->index].samples++;
	else if (record->type == PERF_RECORD_LOST_SAMPLES && record_read_lost(record, &lost))
		stats->events.items[event->index].lost_samples += lost.count;
	return NULL;
}

/* Without a `total` the share is left out. */
static void print_count(struct buffer *out, const char *name, uint64_t count, uint64_t total)
{
	if (!count)
		return;
	buffer_printf(out, "%16s events: %10" PRIu64, name, count);
	if (total)
		buffer_printf(out, "  (%4.1f%%)", percentage(count, total));
	buffer_char(out, '\n');
}

void stats_print(struct buffer *out, const struct stats *stats, const struct metadata *metadata)
{
	buffer_printf(out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", stats->total);
	for (uint32_t type = 0; type < STATS_RECORD_TYPES; type++)
		print_count(out, record_type_name(type), stats->by_type[type], stats->total);
	print_count(out, "UNKNOWN", stats->unknown, stats->total);
	if (metadata->unknown_features)
		buffer_printf(out, "%14s features: %10u\n", "UNKNOWN", metadata->unknown_features);
	for (size_t i = 0; i < stats->events.count; i++) {
		const struct event_stats *counts = &stats->events.items[i];

		if (!counts->samples && !counts->lost_samples)
			continue;
		text_append(out, metadata->events.items[i]->name);
		buffer_string(out, " stats:\n");
		print_count(out, "SAMPLE", counts->samples, 0);
		print_count(out, "LOST_SAMPLES", counts->lost_samples, 0);
	}
	if (stats->samples_without_event) {
		buffer_string(out, "[unknown] stats:\n");
		print_count(out, "SAMPLE", stats->samples_without_event, 0);
	}
}

void stats_free(struct stats *stats)
{
	vector_free(&stats->events);
}
