#include "analysis/diff/comparison.h"

#include <math.h>

#include "analysis/diff/bytes.h"
#include "analysis/diff/elapsed.h"
#include "analysis/diff/noise.h"
#include "analysis/diff/stable_keys.h"
#include "base/text.h"
#include "query/columns/code.h"
#include "query/columns/task.h"

/* Runs whose lengths differ by less than this part were ended by a clock. */
#define SAME_LENGTH 0.01

struct run_span {
	uint64_t first, last;
};

/* The row in which a key about code was last counted. */
struct last_row {
	uint32_t entry_key_plus_one, row;
	uint32_t stack_plus_one; /* the last that is in its total */
};

struct builder {
	struct comparison *comparison;
	const struct admitted *admitted;
	struct stack_list list;
	course_list courses; /* by stack */
	VECTOR(const char *) objects; /* by step */
	VECTOR(struct last_row) last_rows; /* by key about code */
	struct interner rows; /* pairs of keys */
	struct buffer name;
	/* Of the stack at hand. */
	enum time_part part;
	bool side;
};

static void builder_free(struct builder *builder)
{
	stack_list_free(&builder->list);
	vector_free(&builder->courses);
	vector_free(&builder->objects);
	vector_free(&builder->last_rows);
	interner_free(&builder->rows);
	buffer_free(&builder->name);
}

static struct run_cost *new_runs(struct comparison *comparison)
{
	const uint32_t *runs = comparison->options.runs;

	return arena_zero(&comparison->arena, runs[0] + runs[1], sizeof(struct run_cost));
}

struct cell comparison_cell(const struct comparison *comparison, const struct compared *row,
			    const struct column *column)
{
	const struct cell *cell = column->of_code ? keys_cell(&comparison->code_keys, row->code_key, column)
						  : keys_cell(comparison->entry_keys, row->entry_key, column);

	return cell ? *cell : (struct cell){ row->object, .is_known = true };
}

bool comparison_is_by_function(const struct comparison_options *options)
{
	return options->sort.count == 1 && options->sort.items[0] == SYMBOL_COLUMN;
}

static struct error *add_row(struct builder *builder, struct compared row)
{
	struct comparison *comparison = builder->comparison;
	const struct column_list *sort = &comparison->options.sort;
	const struct cell *function = keys_function(&comparison->code_keys, row.code_key);

	row.name = row.symbol = function ? function->text : NULL;
	if (!comparison_is_by_function(&comparison->options)) {
		builder->name.size = 0;
		for (size_t i = 0; i < sort->count; i++) {
			struct cell cell = comparison_cell(comparison, &row, sort->items[i]);

			buffer_string(&builder->name, i ? ", " : "");
			if (sort->items[i]->type != COLUMN_TEXT)
				buffer_printf(&builder->name, "%s ", sort->items[i]->name);
			column_format(&builder->name, sort->items[i], &cell, &(struct cell_style){ 0 });
		}
		row.name = arena_string(&comparison->arena, buffer_text(&builder->name));
	}
	row.runs = new_runs(comparison);
	TRY_ALLOC(!builder->name.failed && row.name && row.runs && vector_push(&comparison->functions, row));
	return NULL;
}

static void charge(const struct builder *builder, struct compared *function, uint32_t index, bool self)
{
	const struct comparison_options *options = &builder->comparison->options;
	const struct listed_stack *stack = &builder->list.stacks.items[index];
	const struct course *course = &builder->courses.items[index];
	struct run_cost *run = &function->runs[stack->recording];
	bool side = builder->side, is_compared = self != options->children;

	run->parts[builder->part] += is_compared ? (double)stack->weight.period : 0;
	if (builder->part != PART_RUNNING) {
		weight_add(&function->waits[side], is_compared ? stack->weight : (struct weight){ 0 });
		return;
	}
	*(self ? &run->self : &run->total) += (double)stack->weight.period;
	course_add(self ? &function->self_course[side] : &function->total_course[side], course);
	weight_add(self ? &function->self[side] : &function->total[side], stack->weight);
}

/* The order of the stacks has no say, since it depends on whether they have their callers. */
static void note_object(const struct builder *builder, struct compared *row, uint32_t step)
{
	const char *object = builder->objects.items[step];
	bool is_after = builder->side;

	if (row->object && (is_after == row->is_object_after
				    ? object == row->object || text_compare(object, row->object) <= 0
				    : !is_after))
		return;
	row->object = object;
	row->is_object_after = is_after;
}

/* Counts the stack in the total of the step's row, unless it is there already. */
static inline struct error *count_step(struct builder *builder, uint32_t index, uint32_t entry_key,
				       uint32_t step, struct compared **row)
{
	struct comparison *comparison = builder->comparison;
	const uint32_t keys[] = { entry_key, comparison->step_keys.items[step] };
	struct last_row *last = &builder->last_rows.items[keys[1]];
	enum code_kind kind = grouping_step(&builder->admitted->grouping, step)->kind;

	if (last->entry_key_plus_one != entry_key + 1) {
		*last = (struct last_row){ entry_key + 1, interner_add(&builder->rows, keys, sizeof(keys)) };
		TRY_ALLOC(last->row != NO_ID);
		if (last->row == comparison->functions.count)
			TRY(add_row(builder, (struct compared){ keys[0], keys[1], .kind = kind }));
	}
	*row = &comparison->functions.items[last->row];
	if ((*row)->kind != kind && (*row)->kind != CODE_JIT)
		(*row)->kind = kind == CODE_JIT ? CODE_JIT : CODE_NATIVE;
	if (last->stack_plus_one == index + 1)
		return NULL;
	last->stack_plus_one = index + 1;
	if (comparison->options.children)
		note_object(builder, *row, step);
	charge(builder, *row, index, false);
	return NULL;
}

/*
 * As in a report, a sample is charged to the ELF symbol, and counts once in the total of each of its
 * callers.
 */
static struct error *add_stack(struct builder *builder, uint32_t index)
{
	struct comparison *comparison = builder->comparison;
	const struct grouping *grouping = &builder->admitted->grouping;
	const struct listed_stack *stack = &builder->list.stacks.items[index];
	const struct profile_entry *entry = stack->entry;
	uint32_t key = grouping_group(grouping,
				      grouping->entry_groups.items[entry - grouping->profile->entries.items])
			       ->key;
	struct compared *row;

	builder->side = comparison_side(&comparison->options, stack->recording);
	if (entry->context->event != comparison->options.events[builder->side])
		return NULL;
	builder->part = comparison->options.wall_runs ? time_part_of(grouping->profile, entry) : PART_RUNNING;
	charge(builder, &comparison->all, index, true);
	charge(builder, &comparison->all, index, false);

	uint32_t charged = grouping_charged(grouping, grouping_stack(grouping, entry));

	TRY(count_step(builder, index, key, charged, &row));
	note_object(builder, row, charged);
	charge(builder, row, index, true);
	for (uint32_t level = 0; level < entry->depth; level++) {
		struct step_range range = grouping_calls(grouping, entry->frames[level]);

		for (const uint32_t *step = range.first; step < range.end; step++)
			TRY(count_step(builder, index, key, *step, &row));
	}
	return NULL;
}

/* A run lasts from its first sample to its last. */
static struct error *compare_lengths(struct comparison *comparison, const struct profile *profile)
{
	const struct comparison_options *options = &comparison->options;
	CLEANUP(vector_cleanup) VECTOR(struct run_span) runs = { 0 };
	double shortest = INFINITY, longest = 0;

	TRY_ALLOC(vector_resize(&runs, options->runs[0] + options->runs[1]));
	vector_for_each(span, &runs)
		span->first = UINT64_MAX;
	vector_for_each(sample, &profile->samples) {
		uint32_t run = entry_recording(profile, &profile->entries.items[sample->entry]);

		if (sample->time < runs.items[run].first)
			runs.items[run].first = sample->time;
		if (sample->time > runs.items[run].last)
			runs.items[run].last = sample->time;
	}
	vector_for_each(span, &runs) {
		double length = (double)span->last - (double)span->first;

		shortest = fmin(shortest, length);
		longest = fmax(longest, length);
	}
	comparison->has_fixed_length = longest - shortest < SAME_LENGTH * longest;
	return NULL;
}

static int compare_changes(const void *left, const void *right)
{
	const struct compared *a = left, *b = right;
	int order = COMPARE(fabs(b->change), fabs(a->change));

	order = order ? order : strcmp(a->name, b->name);
	return order ? order : COMPARE(a->kind, b->kind);
}

static bool has_cost(const struct comparison *comparison, const struct compared *row, int side)
{
	return (comparison->options.children ? row->total : row->self)[side].period ||
	       row->waits[side].period;
}

/* No bytes are an answer, as when a leak is fixed. */
static struct error *judge(struct comparison *comparison, const struct profile *profile)
{
	if (comparison->options.counts_bytes) {
		bytes_judge(comparison);
		return NULL;
	}
	if (!has_cost(comparison, &comparison->all, 0) || !has_cost(comparison, &comparison->all, 1))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "there are no samples from %s the change",
				  has_cost(comparison, &comparison->all, 0) ? "after" : "before"),
			"check the filters, and with `sonde report` the recordings");
	if (comparison->options.wall_runs)
		return elapsed_judge(comparison);
	TRY(compare_lengths(comparison, profile));
	return noise_judge(comparison);
}

struct error *comparison_build(struct comparison *comparison, const struct admitted *admitted)
{
	CLEANUP(builder_free) struct builder builder = { comparison, admitted };
	size_t kept = 0;

	comparison->entry_keys = &admitted->grouping.entry_keys;
	comparison->all = (struct compared){ .runs = new_runs(comparison) };
	comparison->elapsed = (struct compared){ .runs = new_runs(comparison) };
	TRY(stack_list_build(&builder.list, admitted));
	TRY(courses_trace(&builder.list, &builder.courses));
	if (comparison->options.counts_bytes)
		bytes_find_variances(comparison->options.block_sizes, &builder.list, builder.courses.items);
	TRY(stable_keys_build(&comparison->code_keys, admitted, &comparison->options.sort,
			      &comparison->step_keys));
	TRY_ALLOC(comparison->all.runs && comparison->elapsed.runs &&
		  vector_resize(&builder.last_rows, keys_count(&comparison->code_keys)));
	vector_for_each(step, &admitted->grouping.steps.values)
		TRY_ALLOC(vector_push(&builder.objects,
				      step->kind == CODE_JIT
					      ? ANY_JIT_NAME
					      : admitted_cell(admitted, step, DSO_COLUMN)->text));
	for (uint32_t i = 0; i < builder.list.stacks.count; i++)
		TRY(add_stack(&builder, i));
	vector_for_each(function, &comparison->functions)
		if (has_cost(comparison, function, 0) || has_cost(comparison, function, 1))
			comparison->functions.items[kept++] = *function;
	comparison->functions.count = kept;
	TRY(judge(comparison, admitted->grouping.profile));
	vector_sort(&comparison->functions, compare_changes);
	return NULL;
}

void comparison_free(struct comparison *comparison)
{
	vector_free(&comparison->functions);
	keys_free(&comparison->code_keys);
	vector_free(&comparison->step_keys);
	arena_free(&comparison->arena);
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "noise", "small", "slower", "faster", "unknown" };

	return names[verdict];
}
