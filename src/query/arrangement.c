#include "query/arrangement.h"

#include "query/columns/figure.h"

struct item {
	const struct row *row;
	size_t section;
};

/* Items that agree in the keys up to a level. */
struct run {
	struct line line;
	size_t first, end;
};

struct arranger {
	struct arrangement *arrangement;
	const struct table *table;
	const struct arrangement_options *options;
	size_t section_count;
	VECTOR(struct item) items;
};

static int compare_cells(const struct arranger *arranger, const struct column *column, const struct row *a,
			 const struct row *b)
{
	const struct cell *first = table_cell(arranger->table, a, column);
	const struct cell *second = table_cell(arranger->table, b, column);

	return first == second ? 0 : column_compare(column, first, second);
}

static int compare_keys(const struct arranger *arranger, const struct row *a, const struct row *b,
			unsigned level)
{
	const struct arrangement_options *options = arranger->options;
	int order = 0;

	for (size_t i = 0; !order && i < options->keys.count && options->levels[i] <= level; i++)
		order = compare_cells(arranger, options->keys.items[i], a, b);
	return order;
}

static int compare_items(const void *left, const void *right, void *arranger)
{
	return compare_keys(arranger, ((const struct item *)left)->row, ((const struct item *)right)->row,
			    UINT32_MAX);
}

/* By the leading event, and then, as in perf, by the others from the second on. */
static int compare_figures(const struct arranger *arranger, const struct column *column, const struct line *a,
			   const struct line *b)
{
	int order = 0;

	for (size_t i = 0; !order && i <= arranger->section_count; i++) {
		size_t section = i ? i % arranger->section_count : arranger->options->leading;

		order = COMPARE(figure_cell(column, &b->figures[section], 0).number,
				figure_cell(column, &a->figures[section], 0).number);
	}
	return order;
}

/* Ties go by the table's own order, in which its rows lie. */
static int compare_runs(const void *left, const void *right, void *context)
{
	const struct arranger *arranger = context;
	const struct arrangement_options *options = arranger->options;
	const struct line *a = &((const struct run *)left)->line, *b = &((const struct run *)right)->line;
	int order = 0;

	for (size_t i = 0; !order && i < options->order.count; i++) {
		const struct column *column = options->order.items[i];

		if (column->is_figure)
			order = compare_figures(arranger, column, a, b);
		else if (options->levels[column_list_find(&options->keys, column)] == a->level)
			order = compare_cells(arranger, column, a->row, b->row);
	}
	order = order ? order
		      : compare_figures(arranger, options->by_total ? CHILDREN_COLUMN : OVERHEAD_COLUMN, a,
					b);
	return order ? order : COMPARE(a->row, b->row);
}

static bool is_heavy_enough(const struct arrangement_options *options, const struct line *line)
{
	const struct row *row = &line->figures[options->leading];

	return (options->by_total ? row->total : row->self).period >= options->min_period;
}

/* Takes the items from `run->first` on that agree with that one, and at most those before `end`. */
static struct error *fill_run(const struct arranger *arranger, struct run *run, size_t end)
{
	const struct item *items = arranger->items.items;
	struct row *figures =
		arena_zero(&arranger->arrangement->arena, arranger->section_count, sizeof(*figures));

	TRY_ALLOC(figures);
	run->line.figures = figures;
	run->line.row = items[run->first].row;
	for (run->end = run->first;
	     run->end < end && !compare_keys(arranger, run->line.row, items[run->end].row, run->line.level);
	     run->end++) {
		const struct row *row = items[run->end].row;
		struct row *sum = &figures[items[run->end].section];

		weight_add(&sum->self, row->self);
		weight_add(&sum->total, row->total);
		sum->plain_self += row->plain_self;
		sum->plain_total += row->plain_total;
		sum->kernel_period += row->kernel_period;
		sum->user_period += row->user_period;
		run->line.row = row < run->line.row ? row : run->line.row;
	}
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are keys */
static struct error *add_level(const struct arranger *arranger, unsigned level, size_t first, size_t end)
{
	const struct arrangement_options *options = arranger->options;
	CLEANUP(vector_cleanup) VECTOR(struct run) runs = { 0 };

	for (struct run run = { .line.level = level, first }; run.first < end; run.first = run.end) {
		TRY(fill_run(arranger, &run, end));
		TRY_ALLOC(!is_heavy_enough(options, &run.line) || vector_push(&runs, run));
	}
	if (runs.count)
		qsort_r(runs.items, runs.count, sizeof(struct run), compare_runs, (void *)arranger);
	vector_for_each(run, &runs) {
		TRY_ALLOC(vector_push(&arranger->arrangement->lines, run->line));
		if (options->keys.count && level < options->levels[options->keys.count - 1])
			TRY(add_level(arranger, level + 1, run->first, run->end));
	}
	return NULL;
}

static struct error *arrange(struct arranger *arranger, const struct section *const *sections)
{
	for (size_t section = 0; section < arranger->section_count; section++)
		for (size_t i = 0; i < sections[section]->row_count; i++)
			TRY_ALLOC(vector_push(&arranger->items,
					      (struct item){ &sections[section]->rows[i], section }));
	if (!arranger->items.count)
		return NULL;
	qsort_r(arranger->items.items, arranger->items.count, sizeof(struct item), compare_items, arranger);
	return add_level(arranger, 0, 0, arranger->items.count);
}

struct error *arrangement_build(struct arrangement *arrangement, const struct table *table,
				const struct section *const *sections, size_t section_count,
				const struct arrangement_options *options)
{
	bool is_nested = options->keys.count && options->levels[options->keys.count - 1];

	if (section_count > 1 || is_nested || options->order.count) {
		struct arranger arranger = { arrangement, table, options, section_count };
		struct error *error = arrange(&arranger, sections);

		vector_free(&arranger.items);
		return error;
	}
	for (size_t i = 0; i < sections[0]->row_count; i++) {
		struct line line = { &sections[0]->rows[i], &sections[0]->rows[i] };

		TRY_ALLOC(!is_heavy_enough(options, &line) || vector_push(&arrangement->lines, line));
	}
	return NULL;
}

void arrangement_free(struct arrangement *arrangement)
{
	vector_free(&arrangement->lines);
	arena_free(&arrangement->arena);
}
