#include "analysis/diff/comparison.h"

#include <math.h>

#include "analysis/diff/noise.h"
#include "analysis/stacks/stable_name.h"
#include "query/columns/task.h"

/* Runs whose lengths differ by less than this part were ended by a clock. */
#define SAME_LENGTH 0.01

struct run_span {
	uint64_t first, last;
};

struct builder {
	struct comparison *comparison;
	const struct stack_list *list;
	course_list courses; /* by stack */
	u32_vector functions; /* for each listed frame its own, then those inlined there */
	u32_vector first_functions; /* by listed frame */
	u32_vector last_stacks; /* by function: the last stack that is in its total, plus 1 */
	struct buffer scratch, stable;
};

static void builder_free(struct builder *builder)
{
	vector_free(&builder->courses);
	vector_free(&builder->functions);
	vector_free(&builder->first_functions);
	vector_free(&builder->last_stacks);
	buffer_free(&builder->scratch);
	buffer_free(&builder->stable);
}

static struct run_cost *new_runs(struct comparison *comparison)
{
	const uint32_t *runs = comparison->options.runs;

	return arena_zero(&comparison->arena, runs[0] + runs[1], sizeof(struct run_cost));
}

/* The object is no part of the key, since builds are often named apart. The kernel has names of its own. */
static struct error *add_function(struct builder *builder, const struct frame *frame, uint32_t depth)
{
	struct comparison *comparison = builder->comparison;
	enum code_kind kind = frame->kind;

	stable_name(frame_function_at(frame, depth, &builder->scratch), kind, &builder->stable);
	buffer_char(&builder->stable, '\0');
	buffer_char(&builder->stable, (char)kind);
	TRY_ALLOC(!builder->scratch.failed && !builder->stable.failed);

	uint32_t id = interner_add(&comparison->names, builder->stable.bytes, builder->stable.size);

	TRY_ALLOC(id != NO_ID && vector_push(&builder->functions, id));
	if (id < comparison->functions.count)
		return NULL;

	struct compared function = { interner_get(&comparison->names, id).bytes, NULL, kind,
				     new_runs(comparison),
				     !depth && frame_is_nameless(frame) ? frame : NULL };

	TRY_ALLOC(function.runs && vector_push(&comparison->functions, function));
	return NULL;
}

static void charge(struct compared *function, const struct listed_stack *stack, const struct course *course,
		   bool side, bool self)
{
	struct run_cost *run = &function->runs[stack->recording];

	*(self ? &run->self : &run->total) += (double)stack->weight.period;
	course_add(self ? &function->self_course[side] : &function->total_course[side], course);
	weight_add(self ? &function->self[side] : &function->total[side], stack->weight);
}

/*
 * As in a report, a sample is charged to the ELF symbol, and counts once in the total of each of its callers.
 */
static void add_stack(struct builder *builder, uint32_t index)
{
	struct comparison *comparison = builder->comparison;
	const struct listed_stack *stack = &builder->list->stacks.items[index];
	bool side = stack->recording >= comparison->options.runs[0];
	const struct course *course = &builder->courses.items[index];

	if (stack->entry->context->event != comparison->options.events[side])
		return;
	charge(&comparison->all, stack, course, side, true);
	charge(&comparison->all, stack, course, side, false);
	for (uint32_t level = 0; level < stack->entry->depth; level++) {
		uint32_t number = stack_list_frame(builder->list, stack, level);
		const struct frame *frame = builder->list->frames.items[number];
		const uint32_t *ids = builder->functions.items + builder->first_functions.items[number];

		if (!level)
			charge(&comparison->functions.items[*ids], stack, course, side, true);
		for (uint32_t depth = 0; depth <= frame->inlined_count; depth++) {
			struct compared *function = &comparison->functions.items[ids[depth]];

			if (builder->last_stacks.items[ids[depth]] == index + 1)
				continue;
			builder->last_stacks.items[ids[depth]] = index + 1;
			charge(function, stack, course, side, false);
			function->object = function->kind == CODE_JIT ? "[JIT]" : frame_object_name(frame);
		}
	}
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

struct error *comparison_build(struct comparison *comparison, const struct stack_list *list,
			       const struct profile *profile)
{
	CLEANUP(builder_free) struct builder builder = { comparison, list };
	size_t kept = 0;

	comparison->all = (struct compared){ .runs = new_runs(comparison) };
	TRY_ALLOC(comparison->all.runs);
	TRY(courses_trace(list, profile, &builder.courses));
	vector_for_each(frame, &list->frames) {
		TRY_ALLOC(vector_push(&builder.first_functions, builder.functions.count));
		for (uint32_t depth = 0; depth <= (*frame)->inlined_count; depth++)
			TRY(add_function(&builder, *frame, depth));
	}
	TRY_ALLOC(vector_resize(&builder.last_stacks, comparison->functions.count));
	for (uint32_t i = 0; i < list->stacks.count; i++)
		add_stack(&builder, i);
	vector_for_each(function, &comparison->functions) {
		const struct weight *weights =
			comparison->options.children ? function->total : function->self;

		if (weights[0].period || weights[1].period)
			comparison->functions.items[kept++] = *function;
	}
	comparison->functions.count = kept;
	if (!comparison->all.self[0].period || !comparison->all.self[1].period)
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "there are no samples from %s the change",
						 comparison->all.self[0].period ? "after" : "before"),
				       "check the filters, and with `sonde report` the recordings");
	TRY(compare_lengths(comparison, profile));
	TRY(noise_judge(comparison));
	vector_sort(&comparison->functions, compare_changes);
	return NULL;
}

void comparison_free(struct comparison *comparison)
{
	vector_free(&comparison->functions);
	interner_free(&comparison->names);
	arena_free(&comparison->arena);
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "noise", "small", "slower", "faster", "unknown" };

	return names[verdict];
}
