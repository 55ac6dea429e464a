/*
 * Fewer cache lines for the same work. That pays only where the objects are too many to stay in the cache,
 * and only for fields that are used together, which here means by one function.
 */
#include "analysis/layout/parts.h"

enum {
	MAX_FUNCTIONS = 8,
	MIN_SAMPLES_AT_STAKE = 30,
	MIN_SHARE_AT_STAKE = 200, /* as a divisor: 0.5% of all samples */
	MIN_SHARE_FOR_HOLES = 50, /* 2% likewise, of which a smaller size saves only a part */
	HOT_SHARE = 50, /* 2% of a function's accesses to the type */
	HOT_WRITES_SHARE = 10, /* or 10% of its writes */
	MIN_COMPANION_SAMPLES = 2,
	SMALL_STRUCT_SIZE = 32, /* is moved as a whole */
	MIN_SHRINKING = 8 /* by an eighth */
};

#define MIN_LINES_SAVED 0.45
#define MIN_LINES_SAVED_BY_ALIGNING 0.2

struct span_list {
	struct {
		uint64_t start, size;
	} items[2 * MAX_FINDING_FIELDS];
	size_t count;
};

static void add_span(struct span_list *parts, uint64_t start, uint64_t size)
{
	size_t at = parts->count++;

	for (; at && parts->items[at - 1].start > start; at--)
		parts->items[at] = parts->items[at - 1];
	parts->items[at].start = start;
	parts->items[at].size = size;
}

static void add_rows(struct span_list *parts, const struct layout *layout, const struct row_list *rows)
{
	for (uint32_t i = 0; i < rows->count; i++)
		add_span(parts, layout_row_start(&layout->rows.items[rows->items[i]]),
			 layout_row_size(&layout->rows.items[rows->items[i]]));
}

static unsigned lines_from(const struct span_list *parts, unsigned start, unsigned line_size)
{
	uint64_t next = 0;
	unsigned count = 0;

	for (size_t i = 0; i < parts->count; i++) {
		uint64_t first = max_u64((start + parts->items[i].start) / line_size, next);

		next = max_u64(next,
			       (start + parts->items[i].start + parts->items[i].size - 1) / line_size + 1);
		count += next - first;
	}
	return count;
}

static double mean_lines(const struct layout *layout, const struct span_list *parts, unsigned line_size)
{
	double sum = 0;

	for (unsigned start = 0; start < line_size; start++)
		sum += (double)layout->starts[start] * lines_from(parts, start, line_size);
	return sum / (double)layout->placed;
}

static bool is_near(const struct layout *layout, const struct row_list *list, const struct layout_row *row,
		    unsigned line_size)
{
	for (uint32_t i = 0; i < list->count; i++) {
		uint64_t other = layout_row_start(&layout->rows.items[list->items[i]]),
			 own = layout_row_start(row);

		if (max_u64(own, other) - min_u64(own, other) < line_size)
			return true;
	}
	return false;
}

/* A store seldom makes the CPU wait, and draws few samples. So writes are compared with each other. */
static bool is_hot(const struct layout_counts *field, const struct layout_counts *all)
{
	return field->samples >= MIN_FIELD_SAMPLES &&
	       (field->samples >= all->samples / HOT_SHARE ||
		field->writes >= max_u64(MIN_FIELD_SAMPLES, all->writes / HOT_WRITES_SHARE));
}

/*
 * Samples gather at the access that waits for a line, so a field that comes along on that line has few. If it
 * stayed behind it would miss in its turn, so it is moved too, as a companion. False if they are too many.
 */
static bool choose_fields(const struct layout *layout, const struct layout_function *function,
			  unsigned line_size, const struct row_list *companions_of,
			  struct layout_finding *finding)
{
	struct layout_counts all =
		layout_row_counts(layout, &(struct layout_row){ .is_flexible = true }, function->number);

	for (uint32_t i = 0; i < layout->rows.count;) {
		const struct layout_row *row = &layout->rows.items[i];

		if (!layout_row_is_unit(layout, row, SMALL_STRUCT_SIZE)) {
			i++;
			continue;
		}

		struct layout_counts own = layout_row_counts(layout, row, function->number);
		struct row_list *list = row->is_movable ? &finding->fields : &finding->others;

		if (layout_row_size(row) - 1 < line_size && !row->is_flexible &&
		    (companions_of ? !is_hot(&own, &all) && own.samples >= MIN_COMPANION_SAMPLES &&
					     row->is_movable && is_near(layout, companions_of, row, line_size)
				   : is_hot(&own, &all))) {
			if (list->count == MAX_FINDING_FIELDS)
				return false;
			row_list_add(list, i);
			finding->samples += own.samples;
		}
		i = row->end;
	}
	return true;
}

/* Where the fields end if they are declared from `start` on, in their present order. */
static uint64_t packed_end(const struct layout *layout, const struct row_list *fields, uint64_t start)
{
	uint64_t bits = 8 * start;

	for (uint32_t i = 0; i < fields->count; i++) {
		const struct layout_row *row = &layout->rows.items[fields->items[i]];
		uint64_t unit = 8 * (uint64_t)row->type->alignment;

		if (!row->is_bit_field || bits % unit + row->bit_size > unit)
			bits = (bits + unit - 1) / unit * unit;
		bits += row->bit_size;
	}
	return (bits + 7) / 8;
}

static struct span_list moved_to(const struct layout *layout, const struct layout_finding *finding,
				 uint64_t start)
{
	struct span_list parts = { 0 };

	add_rows(&parts, layout, &finding->others);
	if (finding->fields.count)
		add_span(&parts, start, packed_end(layout, &finding->fields, start) - start);
	return parts;
}

/* The first place that a member of the same struct as `row` can have: after bases and the vtable pointer. */
static uint64_t start_of_holder(const struct layout *layout, const struct layout_row *row,
				const struct layout_row **holder)
{
	const struct layout_row *first = row, *at = row;

	for (*holder = NULL; at > layout->rows.items && !*holder;) {
		if ((--at)->depth < row->depth)
			*holder = at;
		else if (at->depth == row->depth && at->is_movable)
			first = at;
	}
	return layout_row_start(first);
}

/* Aligning rounds the size up, which must not cost more than it gains. */
static bool can_align(const struct layout *layout, unsigned line_size)
{
	uint64_t size = layout->type->size;

	return layout->language != LANG_GO && !type_is_fixed(layout->type) &&
	       !type_flexible_member(layout->type) && align_up(size, line_size) - size <= size / 4;
}

static bool weigh_changes(const struct layout *layout, unsigned line_size, struct layout_finding *finding)
{
	const struct layout_row *first = &layout->rows.items[finding->fields.items[0]];
	struct span_list now = { 0 };

	add_rows(&now, layout, &finding->others);
	add_rows(&now, layout, &finding->fields);

	struct span_list in_place = moved_to(layout, finding, layout_row_start(first)),
			 in_front =
				 moved_to(layout, finding, start_of_holder(layout, first, &finding->holder));

	/* Rust keeps the declared order only with repr(C), and then all of today's offsets change. */
	finding->moves_to_start =
		layout->language == LANG_RUST ||
		mean_lines(layout, &in_front, line_size) < mean_lines(layout, &in_place, line_size);

	const struct span_list *moved = finding->moves_to_start ? &in_front : &in_place;

	finding->lines = mean_lines(layout, &now, line_size);
	finding->lines_if_moved = mean_lines(layout, moved, line_size);
	finding->kind = finding->lines - finding->lines_if_moved >= MIN_LINES_SAVED ? FINDING_SCATTERED
										    : FINDING_STRADDLING;
	if (finding->kind == FINDING_STRADDLING) {
		moved = &now;
		finding->lines_if_moved = finding->lines;
	}

	double saved = finding->lines_if_moved - lines_from(moved, 0, line_size);

	if (can_align(layout, line_size) &&
	    saved >= (finding->kind == FINDING_SCATTERED ? MIN_LINES_SAVED_BY_ALIGNING : MIN_LINES_SAVED))
		finding->lines_if_aligned = lines_from(moved, 0, line_size);
	return finding->kind == FINDING_SCATTERED || finding->lines_if_aligned > 0;
}

/*
 * The samples that a change could save: those of fields that miss the busiest one's line. A field that is
 * read for only some of the objects, or whose miss overlaps another, adds few.
 */
static double samples_at_stake(const struct layout *layout, const struct layout_finding *finding,
			       uint32_t function, unsigned line_size)
{
	const struct layout_row *rows[2 * MAX_FINDING_FIELDS];
	uint64_t samples[ARRAY_SIZE(rows)];
	uint32_t count = finding->fields.count + finding->others.count, busiest = 0;
	double sum = 0;

	for (uint32_t i = 0; i < count; i++) {
		rows[i] = &layout->rows.items[i < finding->fields.count
						      ? finding->fields.items[i]
						      : finding->others.items[i - finding->fields.count]];
		samples[i] = layout_row_counts(layout, rows[i], function).samples;
		busiest = samples[i] > samples[busiest] ? i : busiest;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct span_list parts = { 0 };

		add_span(&parts, layout_row_start(rows[busiest]), 1);
		add_span(&parts, layout_row_start(rows[i]), layout_row_size(rows[i]));

		double lines = mean_lines(layout, &parts, line_size);

		sum += (double)samples[i] * (lines - 1) / (i == busiest ? lines : lines > 2 ? lines - 1 : 1);
	}
	return sum;
}

static bool judge_function(const struct layouts *layouts, const struct layout *layout,
			   const struct layout_function *function, struct layout_finding *finding)
{
	*finding = (struct layout_finding){ .function = function->frame };
	if (!choose_fields(layout, function, layouts->line_size, NULL, finding) || !finding->fields.count ||
	    finding->samples < MIN_FINDING_SAMPLES ||
	    samples_at_stake(layout, finding, function->number, layouts->line_size) <
		    (double)max_u64(MIN_SAMPLES_AT_STAKE, layouts->summary->samples / MIN_SHARE_AT_STAKE) ||
	    !weigh_changes(layout, layouts->line_size, finding))
		return false;

	struct row_list hot = finding->fields;

	finding->lines_if_aligned = 0;
	return choose_fields(layout, function, layouts->line_size, &hot, finding) &&
	       weigh_changes(layout, layouts->line_size, finding);
}

/*
 * The size with the most aligned members first; or 0 unless the plain rules explain today's layout, as they
 * do not with bases, bit-fields, packing or a stated alignment.
 */
static uint64_t smallest_size(const struct layout *layout)
{
	uint64_t at = 0, sum = 0, alignment = 1;

	vector_for_each(row, &layout->rows) {
		if (row->depth || layout_row_is_gap(row))
			continue;
		if (!row->is_movable || row->is_bit_field || !row->bit_size ||
		    row->type->kind == DATA_UNKNOWN || row->type->size % row->type->alignment ||
		    layout_row_start(row) != align_up(at, row->type->alignment))
			return 0;
		at = layout_row_start(row) + row->type->size;
		sum += row->type->size;
		alignment = max_u64(alignment, row->type->alignment);
	}
	return align_up(at, alignment) == layout->type->size ? align_up(sum, alignment) : 0;
}

struct error *layout_judge_locality(const struct layouts *layouts, struct layout *layout)
{
	struct layout_finding finding;
	uint64_t size = layout->type->size, smallest = smallest_size(layout);

	/* Packing fields that threads fight over would make that worse. */
	if (2 * layout->spread <= layout->placed || layout->findings.count)
		return NULL;
	for (size_t i = 0; i < min_u64(layout->functions.count, MAX_FUNCTIONS); i++) {
		if (judge_function(layouts, layout, &layout->functions.items[i], &finding)) {
			TRY_ALLOC(vector_push(&layout->findings, finding));
			return NULL;
		}
	}
	if (smallest && smallest < size && size - smallest >= size / MIN_SHRINKING &&
	    layout->counts.samples >= layouts->summary->samples / MIN_SHARE_FOR_HOLES)
		TRY_ALLOC(
			vector_push(&layout->findings,
				    (struct layout_finding){ FINDING_HOLES, .samples = layout->counts.samples,
							     .smaller_size = smallest }));
	return NULL;
}
