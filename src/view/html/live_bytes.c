#include "analysis/stacks/live_bytes.h"
#include "view/html/parts.h"
#include "view/json.h"

/* A recorder that was killed has written only the blocks that were freed, and no peak. */
static const struct heap_blocks *whole_heap(const struct export_input *input)
{
	const struct engine *engine = recordings_only(input->recordings);
	const struct heap_blocks *blocks = engine ? timeline_heap(engine_timeline(engine)) : NULL;

	if (!blocks || !blocks->own.list.count)
		return NULL;
	vector_for_each(event, &input->profile->dictionary->events)
		if (!strcmp((*event)->name, HEAP_PEAK_EVENT) &&
		    input->profile->totals.items[(*event)->index].samples)
			return blocks;
	return NULL;
}

struct span html_live_span(const struct export_input *input)
{
	const struct heap_blocks *blocks = whole_heap(input);
	const struct filter *filter = &input->where->filter;

	return blocks && !filter->times.count && !filter->time_shares.count ? live_bytes_span(blocks)
									    : (struct span){ 0 };
}

struct error *html_live_bytes(const struct export_input *input, const struct time_series *times,
			      struct buffer *out)
{
	const struct heap_blocks *blocks = whole_heap(input);
	struct json json = { out, JSON_COMPACT };
	struct live_bytes live = { 0 };
	struct error *error = blocks ? live_bytes_build(&live, blocks, times) : NULL;

	if (!error && live.peak) {
		json_object(&json, NULL);
		json_unsigned(&json, "slotsPerPoint", live.slots_per_point);
		json_unsigned(&json, "peak", live.peak);
		json_unsigned(&json, "peakTime", live.peak_time - times->start);
		json_array(&json, "most");
		vector_for_each(most, &live.most)
			json_unsigned(&json, NULL, *most);
		json_end(&json);
		json_end(&json);
	}
	vector_free(&live.most);
	return error;
}
