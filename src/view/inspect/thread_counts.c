#include "view/inspect/thread_counts.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/sample.h"

enum {
	ID_WIDTH = 7,
	MIN_VALUE_WIDTH = 14
};

struct error *thread_counts_add(struct thread_counts *counts, const struct metadata *metadata,
				const struct record *record)
{
	const struct event *event =
		record->type == PERF_RECORD_READ ? metadata_event_of(metadata, record) : NULL;
	struct sample_counters counters;

	if (!event)
		return NULL;

	struct cursor body = record_body(record);
	int32_t key[2];

	key[0] = (int32_t)cursor_u32(&body);
	key[1] = (int32_t)cursor_u32(&body);
	sample_read_counters(&body, event->attr.read_format, &counters);
	if (body.overrun)
		return NULL;

	struct thread_count_row *row = map_put(&counts->rows, &key);

	TRY_ALLOC(row && vector_resize(&row->values, metadata->events.count));
	row->pid = key[0];
	row->tid = key[1];
	for (size_t i = 0; i < counters.count; i++) {
		struct sample_counter counter = sample_counter(&counters, i);
		const struct event *counted = counter.id ? metadata_event_of_id(metadata, counter.id) : event;

		if (counted)
			row->values.items[counted->index] += counter.value;
	}
	return NULL;
}

static int width_of(const struct event *event)
{
	return 2 + (int)min_u64(max_u64(text_width(event->name), MIN_VALUE_WIDTH), UINT8_MAX);
}

void thread_counts_print(struct buffer *out, const struct thread_counts *counts,
			 const struct metadata *metadata)
{
	buffer_printf(out, "# %*s  %*s", ID_WIDTH, "PID", ID_WIDTH, "TID");
	vector_for_each(event, &metadata->events)
		if ((*event)->attr.inherit_stat)
			text_append_padded(out, (*event)->name, width_of(*event));
	buffer_char(out, '\n');
	vector_for_each(row, &counts->rows.values) {
		buffer_printf(out, "  %*d  %*d", ID_WIDTH, row->pid, ID_WIDTH, row->tid);
		vector_for_each(event, &metadata->events)
			if ((*event)->attr.inherit_stat)
				buffer_printf(out, "%*" PRIu64, width_of(*event),
					      (*event)->index < row->values.count
						      ? row->values.items[(*event)->index]
						      : 0);
		buffer_char(out, '\n');
	}
}

void thread_counts_free(struct thread_counts *counts)
{
	vector_for_each(row, &counts->rows.values)
		vector_free(&row->values);
	map_free(&counts->rows);
}
