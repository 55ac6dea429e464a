#include "analysis/stacks/tree_walk.h"
#include "view/html/parts.h"

enum {
	MATCH_BITS = 2 /* of an enum function_match */
};

static void put_window(struct buffer *out, const struct time_series *times, const struct time_cell *cell)
{
	struct sample_window window = times->windows.items[cell - times->cells.items];

	html_number(out,
		    cell->slot - (max_u64(window.start, times->start) - times->start) / times->slot_length);
	html_number(out, !window.on_path ? 0 : window.on_path == cell->period ? 1 : window.on_path + 1);
}

static void put_series(struct buffer *out, const struct time_series *times, const struct series *series)
{
	const struct time_cell *cells = times->cells.items + series->first_cell;
	uint64_t mean = series->weight.period / series->weight.samples;
	uint32_t slot = 0;

	html_number(out, series->stack);
	html_number(out, mean);
	html_number(out, series->cell_count);
	for (const struct time_cell *cell = cells; cell < cells + series->cell_count; slot = cell++->slot) {
		bool unusual = cell->period != cell->samples * mean;

		html_number(out, cell->slot - slot);
		html_number(out, (uint64_t)cell->samples << 1 | unusual);
		if (unusual)
			html_number(out, cell->period);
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
	html_number(writer->out, depth);
	html_number(writer->out, depth ? tree_key_rank(key) >> MATCH_BITS : 0);
	return NULL;
}

static void note_end(void *context, uint32_t depth, uint32_t entry)
{
	struct node_writer *writer = context;

	(void)depth;
	writer->ends[entry] = writer->count - 1;
}

struct error *html_nodes(const struct admitted *admitted, const struct page_functions *functions,
			 const uint32_t *roots, u32_vector *ends, struct buffer *out)
{
	const struct grouping *grouping = &admitted->grouping;
	CLEANUP(tree_keys_free) struct tree_keys keys = { grouping, .level_count = 1 };
	CLEANUP(buffer_free) struct buffer nodes = { 0 };

	vector_for_each(step, &grouping->steps.values) {
		uint64_t call =
			functions->all.count
				? functions->all.items[functions->numbers.items[keys.steps.count]].number
				: 0;

		TRY_ALLOC(vector_push(&keys.steps, tree_key(call << MATCH_BITS | step->match, 0)));
	}
	for (uint32_t event = 0; event < admitted->totals.count; event++)
		TRY_ALLOC(vector_push(&keys.levels, tree_key(event, 0)));
	vector_for_each(entry, &grouping->profile->entries)
		TRY_ALLOC(vector_push(&keys.entries, roots ? roots[ends->count]
						     : admitted_has(admitted, ends->count)
							     ? entry->context->event
							     : NO_ID) &&
			  vector_push(ends, NO_ID));

	struct node_writer writer = { &nodes, 0, ends->items };

	TRY(tree_walk(&keys, &(struct tree_visitor){ &writer, put_node, note_end }));
	TRY_ALLOC(!nodes.failed);
	html_number(out, writer.count);
	buffer_append(out, nodes.bytes, nodes.size);
	return NULL;
}

void html_built_series(const struct time_series *times, struct buffer *out)
{
	size_t tracks = 0;

	html_number(out, times->series.count);
	html_number(out, time_series_cell_count(times));
	vector_for_each(series, &times->series) {
		tracks += series_starts_track(times, series);
		html_number(out, tracks - 1);
		put_series(out, times, series);
	}
}

struct error *html_series(const struct export_input *input, struct time_series *times, u32_vector *places,
			  struct buffer *out)
{
	const struct profile *profile = input->profile;

	for (size_t i = 0; input->wall && i < places->count; i++)
		if (places->items[i] != NO_ID)
			places->items[i] = places->items[i] * THREAD_STATE_COUNT +
					   wall_class_of(profile, &profile->entries.items[i]).state;
	TRY(time_series_build(times, profile, places->items,
			      input->wall ? input->wall->windows.items : NULL));
	html_built_series(times, out);
	return NULL;
}
