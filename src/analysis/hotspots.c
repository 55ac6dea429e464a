#include "analysis/hotspots.h"

/* The row that a label had in the context where it was last seen, which is nearly always the next one too. */
struct last_row {
	uint32_t context_plus_one, row;
};

struct tally {
	struct hotspots *hotspots;
	const struct hotspots_options *options;
	struct interner row_keys;
	VECTOR(struct last_row) last_rows; /* by label */
	u64_vector last_visits; /* by row: so that a path counts once for it */
	uint64_t visit;
};

/* Returns NO_ID without memory. */
static uint32_t find_row(struct tally *tally, uint32_t context, uint32_t label)
{
	struct hotspots *hotspots = tally->hotspots;
	struct last_row *last = &tally->last_rows.items[label];

	if (LIKELY(last->context_plus_one == context + 1))
		return last->row;

	const uint32_t key[2] = { context, label };
	uint32_t id = interner_add(&tally->row_keys, key, sizeof(key));

	if (id == hotspots->rows.count) {
		const struct labels *labels = &hotspots->paths.labels;
		struct row row = { paths_context(&hotspots->paths, context), labels_get(labels, label),
				   .only_inlined = true };

		if (tally->options->paths.branches)
			row.branch_source = labels_get(labels, row.context->branch_source);
		if (!vector_push(&hotspots->rows, row) || !vector_push(&tally->last_visits, 0))
			return NO_ID;
	}
	*last = (struct last_row){ context + 1, id };
	return id;
}

typedef struct error *row_visitor(struct tally *tally, struct row *row, struct row_path path);

/* Calls `visit` once for each row that the path counts toward, first for the one that is charged with it. */
static inline struct error *for_rows_of(struct tally *tally, uint32_t id, row_visitor *visit)
{
	struct hotspots *hotspots = tally->hotspots;
	uint32_t depth;
	const struct path *path = paths_get(&hotspots->paths, id, &depth);

	if (!paths_context(&hotspots->paths, path->context)->admitted)
		return NULL;
	tally->visit++;
	for (uint32_t i = 0; i <= depth; i++) {
		uint32_t level = !i ? NO_ID : tally->options->outermost ? depth - i : i - 1;
		const struct step *step = paths_step(&hotspots->paths, i ? path->steps[level] : path->self);

		if (!step->admitted)
			continue;

		uint32_t row = find_row(tally, path->context, step->row_label);

		TRY_ALLOC(row != NO_ID);
		hotspots->rows.items[row].only_inlined &= step->inlined;
		if (tally->last_visits.items[row] == tally->visit)
			continue;
		tally->last_visits.items[row] = tally->visit;
		TRY(visit(tally, &hotspots->rows.items[row], (struct row_path){ id, level }));
	}
	return NULL;
}

static struct error *add_weight(struct tally *tally, struct row *row, struct row_path path)
{
	struct weight weight = tally->hotspots->paths.all.values.items[path.path];

	weight_add(&row->total, weight);
	if (path.level == NO_ID) {
		weight_add(&row->self, weight);
		weight_add(&tally->hotspots->sections.items[row->context->event].admitted, weight);
	}
	return NULL;
}

static struct error *keep_path(struct tally *tally, struct row *row, struct row_path path)
{
	const struct hotspots_options *options = tally->options;
	double all = (double)tally->hotspots->sections.items[row->context->event].admitted.period;
	double shown = (double)(options->callers ? row->total.period : row->self.period);

	if ((options->callers || path.level == NO_ID) && shown >= options->keep_paths_from * all)
		TRY_ALLOC(vector_push(&row->paths, path));
	return NULL;
}

static struct error *count(struct tally *tally)
{
	const struct paths *paths = &tally->hotspots->paths;

	TRY_ALLOC(vector_resize(&tally->last_rows, interner_count(&paths->labels.all)));
	for (uint32_t id = 0; id < paths_count(paths); id++)
		TRY(for_rows_of(tally, id, add_weight));
	for (uint32_t id = 0; tally->options->paths.graph_aspects && id < paths_count(paths); id++)
		TRY(for_rows_of(tally, id, keep_path));
	return NULL;
}

static int compare_contexts(const struct row_context *a, const struct row_context *b)
{
	int order = text_compare(a->comm, b->comm);

	order = order ? order : COMPARE(a->pid, b->pid);
	order = order ? order : COMPARE(a->tid, b->tid);
	order = order ? order : COMPARE(a->cpu, b->cpu);
	order = order ? order : COMPARE(a->branch_cycles, b->branch_cycles);
	return order ? order : COMPARE(a->branch_prediction, b->branch_prediction);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(a->context->event, b->context->event);

	/* Of two with the same total, the one with less of its own is likely the caller, and comes first. */
	if (*(const bool *)context) {
		order = order ? order : COMPARE(b->total.period, a->total.period);
		order = order ? order : COMPARE(a->self.period, b->self.period);
	}
	order = order ? order : COMPARE(b->self.period, a->self.period);
	order = order ? order : COMPARE(b->self.samples, a->self.samples);
	if (!order && !a->self.samples)
		order = COMPARE(b->total.period, a->total.period);
	order = order ? order : compare_contexts(a->context, b->context);
	if (!order && a->branch_source)
		order = label_compare(a->branch_source, b->branch_source);
	return order ? order : label_compare(a->label, b->label);
}

static void order_rows(struct hotspots *hotspots, const struct hotspots_options *options)
{
	bool by_total = options->by_total;
	size_t kept = 0;

	vector_for_each(row, &hotspots->rows) {
		if (options->callers || row->self.samples)
			hotspots->rows.items[kept++] = *row;
		else
			vector_free(&row->paths);
	}
	hotspots->rows.count = kept;
	if (kept)
		qsort_r(hotspots->rows.items, kept, sizeof(struct row), compare_rows, &by_total);
	vector_for_each(row, &hotspots->rows) {
		struct section *section = &hotspots->sections.items[row->context->event];

		if (!section->row_count++)
			section->rows = row;
	}
}

struct error *hotspots_build(struct hotspots *hotspots, const struct engine *engine,
			     const struct profile *profile, const struct hotspots_options *options)
{
	struct tally tally = { hotspots, options };

	vector_for_each(event, &engine->metadata->events)
		TRY_ALLOC(vector_push(
			&hotspots->sections,
			(struct section){ *event, profile->totals.items[(*event)->index],
					  .lost = scan_counts_lost(&engine->scanner.counts, *event) }));
	TRY(paths_build(&hotspots->paths, engine, profile, &options->paths));

	struct error *error = count(&tally);

	interner_free(&tally.row_keys);
	vector_free(&tally.last_rows);
	vector_free(&tally.last_visits);
	if (!error)
		order_rows(hotspots, options);
	return error;
}

void hotspots_free(struct hotspots *hotspots)
{
	vector_for_each(row, &hotspots->rows)
		vector_free(&row->paths);
	vector_free(&hotspots->rows);
	vector_free(&hotspots->sections);
	paths_free(&hotspots->paths);
}
