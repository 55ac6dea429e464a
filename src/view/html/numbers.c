#include "view/html/parts.h"

enum {
	MAX_NUMBER_LENGTH = 10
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

static void put_series(struct buffer *out, const struct series *series, const struct time_cell *cells)
{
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
	}
}

void html_numbers(const struct ordered_tree *tree, const struct time_series *times, struct buffer *out)
{
	size_t cells = 0, tracks = 0;

	put(out, tree->nodes.count);
	vector_for_each(node, &tree->nodes) {
		put(out, node->depth);
		put(out, (uint64_t)node->function << 1 | node->inlined);
	}
	vector_for_each(series, &times->series)
		cells += series->cell_count;
	put(out, times->series.count);
	put(out, cells);
	vector_for_each(series, &times->series) {
		tracks += series_starts_track(times, series);
		put(out, tracks - 1);
		put_series(out, series, times->cells.items + series->first_cell);
	}
}
