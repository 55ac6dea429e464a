#include "analysis/stacks/tree_walk.h"
#include "view/html/parts.h"

enum {
	MAX_NUMBER_LENGTH = 10,
	MATCH_BITS = 2 /* of an enum function_match */
};

static inline void put(struct buffer *out, uint64_t number)
{
	char *at = buffer_reserve(out, MAX_NUMBER_LENGTH);

	if (!at)
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	out->size = at - out->bytes;
}

static void put_window(struct buffer *out, const struct time_series *times, const struct time_cell *cell)
{
	struct sample_window window = times->windows.items[cell - times->cells.items];

	put(out, cell->slot - (max_u64(window.start, times->start) - times->start) / times->slot_length);
	put(out, !window.on_path ? 0 : window.on_path == cell->period ? 1 : window.on_path + 1);
}

static void put_series(struct buffer *out, const struct time_series *times, const struct series *series)
{
	const struct time_cell *cells = times->cells.items + series->first_cell;
	uint64_t mean = series->weight.period / series->weight.samples;
	uint32_t slot = 0;

	put(out, series->stack);
	put(out, mean);
	put(out, series->cell_count);
	for (const struct time_cell *cell = cells; cell < cells + series->cell_count; slot = cell++->slot) {
		bool unusual = cell->period != cell->samples * mean;

		put(out, cell->slot - slot);
		put(out, (uint64_t)cell->samples << 1 | unusual);
		if (unusual)
			put(out, cell->period);
		if (times->windows.count)
			put_window(out, times, cell);
	}
}

struct node_writer {
	struct buffer *out;
	uint32_t count;
	uint32_t *ends; /* for each entry its innermost node */
};

static struct error *put_node(void *context, uint32_t depth, uint64_t key)
{
	struct node_writer *writer = context;

	writer->count++;
	put(writer->out, depth);
	put(writer->out, depth ? tree_key_rank(key) >> MATCH_BITS : 0);
	return NULL;
}

static void note_end(void *context, uint32_t depth, uint32_t entry)
{
	struct node_writer *writer = context;

	(void)depth;
	writer->ends[entry] = writer->count - 1;
}

static struct error *put_nodes(const struct admitted *admitted, const struct page_functions *functions,
			       u32_vector *ends, struct buffer *out)
{
	const struct grouping *grouping = &admitted->grouping;
	CLEANUP(tree_keys_free) struct tree_keys keys = { grouping, .level_count = 1 };
	CLEANUP(buffer_free) struct buffer nodes = { 0 };

	vector_for_each(step, &grouping->steps.values) {
		uint64_t call = functions->numbers.items[keys.steps.count];

		TRY_ALLOC(vector_push(&keys.steps, tree_key(call << MATCH_BITS | step->match, 0)));
	}
	for (uint32_t event = 0; event < admitted->totals.count; event++)
		TRY_ALLOC(vector_push(&keys.levels, tree_key(event, 0)));
	vector_for_each(entry, &grouping->profile->entries)
		TRY_ALLOC(vector_push(&keys.entries,
				      admitted_has(admitted, ends->count) ? entry->context->event : NO_ID) &&
			  vector_push(ends, NO_ID));

	struct node_writer writer = { &nodes, 0, ends->items };

	TRY(tree_walk(&keys, &(struct tree_visitor){ &writer, put_node, note_end }));
	TRY_ALLOC(!nodes.failed);
	put(out, writer.count);
	buffer_append(out, nodes.bytes, nodes.size);
	return NULL;
}

struct error *html_numbers(const struct export_input *input, const struct page_functions *functions,
			   struct time_series *times, u32_vector *places, struct buffer *out)
{
	const struct profile *profile = input->profile;
	size_t cells = 0, tracks = 0;

	TRY(put_nodes(input->admitted, functions, places, out));
	for (size_t i = 0; input->wall && i < places->count; i++)
		if (places->items[i] != NO_ID)
			places->items[i] = places->items[i] * THREAD_STATE_COUNT +
					   wall_class_of(profile, &profile->entries.items[i]).state;
	TRY(time_series_build(times, profile, places->items,
			      input->wall ? input->wall->windows.items : NULL));
	vector_for_each(series, &times->series)
		cells += series->cell_count;
	put(out, times->series.count);
	put(out, cells);
	vector_for_each(series, &times->series) {
		tracks += series_starts_track(times, series);
		put(out, tracks - 1);
		put_series(out, times, series);
	}
	return NULL;
}
