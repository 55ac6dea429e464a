#include "timeline/range_history.h"

#include "base/search.h"

enum {
	MIN_CELL_BITS = 8,
	TOP_LEVEL = 27,
	PART_BITS = 6
};

struct range_link {
	struct range *range;
	uint64_t born; /* the range's, which a search by time would otherwise have to fetch */
	/* How many links remain to be searched if this range misses: those in between lie within it. */
	size_t remaining;
	/*
	 * A bit for each 64th of the cell that is touched by this link, the Nth, or by one that is skipped
	 * when N loses its lowest bit. A search thus passes any amount of churn elsewhere in the cell.
	 */
	uint64_t touched;
};

static unsigned cell_bits(unsigned level)
{
	return MIN_CELL_BITS + 2 * level;
}

static uint64_t cell_key(unsigned level, uint64_t number)
{
	return number << MIN_CELL_BITS | level;
}

/* Returns NULL if there is none. */
static inline struct range_cell *find_cell(const struct range_history *history, uint64_t key)
{
	id_table_for_each_match(probe, &history->index, hash_u64(key))
		if (history->cells.items[probe.id].key == key)
			return &history->cells.items[probe.id];
	return NULL;
}

/* Returns NULL without memory. */
static struct range_cell *find_or_add_cell(struct range_history *history, uint64_t key)
{
	struct range_cell *cell = find_cell(history, key);

	if (cell)
		return cell;
	return vector_push(&history->cells, (struct range_cell){ key }) &&
			       id_table_insert(&history->index, hash_u64(key), history->cells.count - 1)
		       ? vector_last(&history->cells)
		       : NULL;
}

static unsigned level_of(const struct range *range)
{
	unsigned level = 0;

	while (level < TOP_LEVEL && (range->end - range->start - 1) >> cell_bits(level))
		level++;
	return level;
}

/* The number of links born by `time`. */
static size_t born_by(const struct range_cell *cell, uint64_t time)
{
	return search_boundary(i, 0, cell->links.count, cell->links.items[i].born <= time);
}

/* Which 64th of the cell with that number holds the address, or lies nearest to it. */
static unsigned part_of(uint64_t address, unsigned bits, uint64_t number)
{
	uint64_t start = number << bits;

	return address < start ? 0 : min_u64((address - start) >> (bits - PART_BITS), 63);
}

static size_t without_lowest_bit(size_t number)
{
	return number & (number - 1);
}

static struct error *link_into(struct range_cell *cell, unsigned bits, uint64_t number, struct range *range)
{
	size_t at = born_by(cell, range->born);

	/* Most cells never get a second link, and a vector would start with room for several. */
	if (!cell->links.items && (cell->links.items = malloc(sizeof(struct range_link))))
		cell->links.capacity = 1;
	TRY_ALLOC(vector_resize(&cell->links, cell->links.count + 1));

	struct range_link *links = cell->links.items;

	memmove(links + at + 1, links + at, (cell->links.count - at - 1) * sizeof(*links));
	links[at].range = range;
	links[at].born = range->born;
	for (; at < cell->links.count; at++) {
		const struct range *outer = links[at].range;
		size_t remaining = at;

		while (remaining && links[remaining - 1].range->start >= outer->start &&
		       links[remaining - 1].range->end <= outer->end)
			remaining = links[remaining - 1].remaining;
		links[at].remaining = remaining;
		links[at].touched = UINT64_MAX << part_of(outer->start, bits, number) &
				    UINT64_MAX >> (63 - part_of(outer->end - 1, bits, number));
		for (size_t i = at; i > without_lowest_bit(at + 1); i = without_lowest_bit(i))
			links[at].touched |= links[i - 1].touched;
	}
	return NULL;
}

static struct error *add(struct range_history *history, struct range *range, bool standing)
{
	unsigned level = level_of(range), bits = cell_bits(level);

	range->order = history->count++;
	history->levels |= 1U << level;
	for (uint64_t number = range->start >> bits; number <= (range->end - 1) >> bits; number++) {
		uint64_t key = cell_key(level, number);
		struct range_cell *cell = find_or_add_cell(history, key);

		TRY_ALLOC(cell);
		TRY(link_into(cell, bits, number, range));
		TRY_ALLOC(!standing || vector_push(&cell->standing, range));
	}
	return NULL;
}

struct error *range_history_add(struct range_history *history, struct range *range)
{
	return range->start < range->end ? add(history, range, false) : NULL;
}

static void displace_in_cell(struct range_cell *cell, struct range *range, range_displaced *displaced)
{
	size_t kept = 0;

	for (size_t i = 0; cell && i < cell->standing.count; i++) {
		struct range *other = cell->standing.items[i];

		if (!other->displaced && other->start < range->end && range->start < other->end) {
			other->displaced = true;
			displaced(other, range);
		}
		if (!other->displaced)
			cell->standing.items[kept++] = other;
	}
	if (cell)
		cell->standing.count = kept;
}

struct error *range_history_displace(struct range_history *history, struct range *range,
				     range_displaced *displaced)
{
	if (range->start >= range->end)
		return NULL;
	if ((range->end - range->start) >> MIN_CELL_BITS > history->cells.count) {
		/* It spans more cells than there are. */
		vector_for_each(cell, &history->cells)
			displace_in_cell(cell, range, displaced);
		return add(history, range, true);
	}
	for (uint32_t levels = history->levels; levels; levels &= levels - 1) {
		unsigned level = __builtin_ctz(levels), bits = cell_bits(level);

		for (uint64_t number = range->start >> bits; number <= (range->end - 1) >> bits; number++) {
			uint64_t key = cell_key(level, number);

			displace_in_cell(find_cell(history, key), range, displaced);
		}
	}
	return add(history, range, true);
}

static bool lies_above(const struct range *range, const struct range *other)
{
	return range->born != other->born ? range->born > other->born : range->order > other->order;
}

/* The last of the first `remaining` links that holds the address, unless `top` lies above it. */
static struct range *search_cell(const struct range_link *links, size_t remaining, struct runtime_address at,
				 unsigned part, struct range *top)
{
	while (remaining) {
		const struct range_link *link = &links[remaining - 1];

		if (!(link->touched >> part & 1))
			remaining = min_u64(without_lowest_bit(remaining), link->remaining);
		else if (top && !lies_above(link->range, top))
			break;
		else if (link->range->start <= at.value && at.value < link->range->end)
			return link->range;
		else
			remaining = link->remaining;
	}
	return top;
}

struct range *range_history_find(const struct range_history *history, struct runtime_address at,
				 uint64_t time, struct lifetime *valid)
{
	struct range *top = NULL;

	for (uint32_t levels = history->levels; levels; levels &= levels - 1) {
		unsigned level = __builtin_ctz(levels);

		id_table_prefetch(&history->index, hash_u64(cell_key(level, at.value >> cell_bits(level))));
	}
	for (uint32_t levels = history->levels; levels; levels &= levels - 1) {
		unsigned level = __builtin_ctz(levels), bits = cell_bits(level);
		uint64_t key = cell_key(level, at.value >> bits);
		const struct range_cell *cell = find_cell(history, key);

		if (!cell)
			continue;

		size_t born = born_by(cell, time);

		if (born < cell->links.count)
			lifetime_cut(valid, cell->links.items[born].born, time);
		top = search_cell(cell->links.items, born, at, part_of(at.value, bits, at.value >> bits),
				  top);
	}
	if (top)
		lifetime_cut(valid, top->born, time);
	return top;
}

void range_history_free(struct range_history *history)
{
	vector_for_each(cell, &history->cells) {
		vector_free(&cell->links);
		vector_free(&cell->standing);
	}
	vector_free(&history->cells);
	id_table_free(&history->index);
	*history = (struct range_history){ 0 };
}
