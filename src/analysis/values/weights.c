#include "analysis/values/weights.h"

#include <inttypes.h>

#include "analysis/values/gaps.h"
#include "arch/frame_convention.h"
#include "base/clock.h"
#include "engine/call_weights.h"
#include "format/sample_values.h"
#include "record/breakpoints/hits.h"

enum {
	GO_REGISTER = 14, /* r14 */
	GO_REGISTER_AARCH64 = 28
};

/* Why a call has no weight. */
enum shortfall {
	SHORT_UNAVAILABLE,
	SHORT_UNPAIRED,
	SHORT_NEGATIVE,
	SHORT_TOO_LARGE,
	SHORT_COUNT
};

/* Where the timed calls are in the list, and which are nested. Each index is one too high, and 0 is none. */
struct timed_call {
	size_t listed;
	size_t outer; /* among the timed calls: the innermost that its thread or goroutine was in */
};

struct call_weigher {
	struct weight_options options;
	const char *value_name; /* NULL unless the weight is a value */
	enum arch arch;
	const struct calls *calls;
	call_weights list;
	VECTOR(struct timed_call) timed; /* parallel to the list of `calls` */
	MAP(size_t) innermost; /* by process, and thread or goroutine: as `outer` */
	size_t current; /* as `listed` */
	uint64_t sum, weighed, shortfalls[SHORT_COUNT], gaps[GAP_COUNT];
};

static void weigher_free(struct call_weigher *weigher)
{
	vector_free(&weigher->list);
	vector_free(&weigher->timed);
	map_free(&weigher->innermost);
}

static bool is_by_duration(const struct weight_options *options)
{
	return options->name && !strcmp(options->name, CALL_DURATION);
}

/*
 * A stack's cost includes that of the stacks above it, so a nested call's time is taken from the outer one.
 */
static struct error *add_duration(struct call_weigher *weigher, uint64_t owner, const struct call *call)
{
	const struct call *calls = weigher->calls->list.items;
	struct timed_call *timed = weigher->timed.items;
	size_t *innermost = map_put(&weigher->innermost, &((uint64_t[]){ (uint32_t)call->pid, owner }));

	TRY_ALLOC(innermost);

	size_t outer = *innermost;

	while (outer && calls[outer - 1].end < call->end)
		outer = timed[outer - 1].outer;
	if (outer) {
		uint64_t *weight = &weigher->list.items[timed[outer - 1].listed - 1].weight;

		*weight -= min_u64(*weight, call->duration);
	}
	timed[call - calls].outer = outer;
	*innermost = call - calls + 1;
	vector_last(&weigher->list)->weight = call->duration;
	weigher->weighed++;
	return NULL;
}

static uint64_t owner_of(const struct call_weigher *weigher, const struct sample *sample,
			 const struct value_function *function)
{
	unsigned number = weigher->arch == ARCH_X86_64 ? GO_REGISTER : GO_REGISTER_AARCH64;

	return function->language == LANG_GO
		       ? sample_user_register(sample, frame_convention(weigher->arch)->perf_register[number])
		       : (uint32_t)sample->tid;
}

/* Returns the function's parameter or result of that name, or NULL. */
static const struct value_parameter *find_value(const struct value_function *function, const char *name)
{
	for (uint32_t i = 0; name && i < value_column_count(function); i++)
		if (!strcmp(function->parameters[i].name, name))
			return &function->parameters[i];
	return NULL;
}

struct error *call_weigher_enter(struct call_weigher *weigher, const struct item *item,
				 const struct sample *sample, const struct value_function *function,
				 const struct call *call)
{
	const struct weight_options *options = &weigher->options;

	weigher->current = 0;
	if (options->slower && !(call && call_is_slower(call, options->slower)))
		return NULL;
	TRY_ALLOC(vector_push(&weigher->list,
			      (struct call_weight){ item->block->position + item->offset, !options->name }));
	weigher->current = weigher->list.count;
	if (!call)
		return NULL;
	weigher->timed.items[call - weigher->calls->list.items].listed = weigher->current;
	if (call_is_paired(call))
		return is_by_duration(options)
			       ? add_duration(weigher, owner_of(weigher, sample, function), call)
			       : NULL;

	const struct value_parameter *value = find_value(function, weigher->value_name);

	weigher->shortfalls[SHORT_UNPAIRED] +=
		is_by_duration(options) || (value && value >= value_results(function));
	return NULL;
}

void call_weigher_return(struct call_weigher *weigher, const struct call *call)
{
	weigher->current = weigher->timed.items[call - weigher->calls->list.items].listed;
}

static bool can_be_weight(const struct data_type *type)
{
	return type == &value_register_type ||
	       (type->size <= sizeof(uint64_t) &&
		(type->kind == DATA_INTEGER || type->kind == DATA_BOOL || type->kind == DATA_CHAR));
}

struct error *call_weigher_take(struct call_weigher *weigher, const struct value_parameter *parameter,
				const struct value_reading *reading)
{
	const struct data_type *type = parameter->type;

	if (!weigher->current || !weigher->value_name || strcmp(parameter->name, weigher->value_name) != 0)
		return NULL;
	if (!can_be_weight(type))
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "a weight is a whole number of at most 64 bits, but %s has the type %s",
				  parameter->name, type->name),
			"name an integer; a member of a struct is written as in --weight 'r->len'");

	struct call_weight *call = &weigher->list.items[weigher->current - 1];

	weigher->current = 0;
	if (reading->gap) {
		weigher->gaps[reading->gap]++;
		return NULL;
	}

	uint64_t number = value_number(type, &reading->datum);

	if (number > INT64_MAX - weigher->sum) {
		weigher->shortfalls[number > INT64_MAX && type->is_signed ? SHORT_NEGATIVE
									  : SHORT_TOO_LARGE]++;
		return NULL;
	}
	call->weight = number;
	weigher->sum += number;
	weigher->weighed++;
	return NULL;
}

/* It is enough that one of several functions has the value. */
static struct error *check_name(const struct call_weigher *weigher, const struct values *values)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	const struct value_function *first = NULL;

	vector_for_each(function, &values->functions) {
		if (find_value(*function, weigher->value_name))
			return NULL;
		first = first ?: (*function)->samples ? *function : NULL;
	}
	if (!first)
		return NULL;
	for (uint32_t i = 0; i < value_column_count(first); i++)
		if (can_be_weight(first->parameters[i].type))
			buffer_printf(&names, "%s, ", first->parameters[i].name);
	return error_with_cure(error_new(ERROR_USAGE, "the recorded calls of %s have no value '%s'",
					 first->symbol, weigher->value_name),
			       "--weight takes %s%sor an expression that was recorded with --show",
			       buffer_text(&names), values->has_returns ? CALL_DURATION ", " : "");
}

static void note_shortfalls(struct call_weigher *weigher, struct notes *notes)
{
	static const char *const reasons[SHORT_COUNT] = { "unavailable", "not seen to return", "negative",
							  "too large to add up" };
	CLEANUP(buffer_free) struct buffer list = { 0 };
	uint64_t *counts = weigher->shortfalls, lacking = weigher->list.count - weigher->weighed;
	enum value_gap commonest = GAP_NONE;

	counts[SHORT_UNAVAILABLE] =
		lacking - counts[SHORT_UNPAIRED] - counts[SHORT_NEGATIVE] - counts[SHORT_TOO_LARGE];
	for (enum value_gap gap = 0; gap < GAP_COUNT; gap++)
		commonest = weigher->gaps[gap] > weigher->gaps[commonest] ? gap : commonest;
	for (enum shortfall why = 0; why < SHORT_COUNT; why++) {
		if (counts[why])
			buffer_printf(&list, "%s%" PRIu64 " %s", list.size ? ", " : "", counts[why],
				      reasons[why]);
		if (why == SHORT_UNAVAILABLE && commonest)
			buffer_printf(&list, " (%s)", value_gap_name(commonest));
	}
	if (lacking)
		notes_add(notes, "%" PRIu64 " of %zu calls add nothing to the weight %s: %s", lacking,
			  weigher->list.count, weigher->options.name, buffer_text(&list));
}

static void note_coverage(const struct call_weigher *weigher, const struct values *values,
			  struct notes *notes)
{
	if (!values->counts_calls && values->samples)
		notes_add(notes,
			  "calls came too fast to see them all, so the %s are not totals: they are from "
			  "short windows, in which each stretch of "
			  "the run counts by its time and not by its calls; for totals, record with "
			  "--every-call",
			  weigher->options.name ? "weights" : "counts");
	if (weigher->options.slower && !weigher->list.count && values->samples)
		notes_add(notes, "none of the %" PRIu64 " calls took longer than %s", values->samples,
			  time_text(weigher->options.slower).text);
	vector_for_each(function, &values->functions)
		if ((*function)->has_rounds && !values->has_returns)
			notes_add(notes,
				  "%s starts with a loop, whose rounds count as calls here; record it alone "
				  "with --every-call",
				  (*function)->symbol);
}

static struct error *check_recording(const struct engine *engine, const struct weight_options *options,
				     bool has_calls)
{
	const char *path = engine_metadata(engine)->path;
	bool needs_returns = options->slower || is_by_duration(options) ||
			     (options->name && !strcmp(options->name, CALL_RESULT));

	if (!has_calls && options->name)
		return error_with_cure(error_new(ERROR_USAGE,
						 "--weight takes '%s' for a value of calls, and %s has none",
						 options->name, path),
				       "record them with --function NAME; for other recordings, export takes "
				       "--weight samples or period");
	if (!has_calls && options->slower)
		return error_with_cure(
			error_new(ERROR_USAGE,
				  "--slower is about the calls of a function, but none is named"),
			"add --within NAME");
	if (needs_returns && !calls_are_timed(timeline_calls(engine_timeline(engine))))
		return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no returns of calls", path),
				       "record it with --returns");
	return NULL;
}

struct error *calls_weigh(struct engine *engine, const struct weight_options *options,
			  const struct collect_options *collect)
{
	const struct metadata *metadata = engine_metadata(engine);
	CLEANUP(weigher_free)
	struct call_weigher weigher = { *options, is_by_duration(options) ? NULL : options->name,
					metadata->arch, timeline_calls(engine_timeline(engine)) };
	CLEANUP(values_free) struct values values = { 0 };
	struct notes *notes = engine_notes(engine);
	struct filter everything = { 0 };
	bool has_calls = false;

	/* Where calls are only timed, their event copies just the return address, and has no samples. */
	vector_for_each(event, &metadata->events)
		has_calls |= (*event)->meaning == SAMPLE_IS_CALL &&
			     event_samples(*event, PERF_SAMPLE_REGS_USER) &&
			     (*event)->attr.sample_stack_user != sizeof(uint64_t);
	TRY(check_recording(engine, options, has_calls));
	if (!has_calls)
		return NULL;
	/* A frame is named only once, and the preview meets some. */
	collector_set_detail(engine, collect);
	TRY_ALLOC(vector_resize(&weigher.timed, weigher.calls->list.count));
	TRY(values_choose_event(engine, notes, &values));
	TRY(values_collect(engine,
			   &(struct values_options){ &everything, .registers = !weigher.value_name,
						     .weigher = &weigher },
			   &values));
	TRY(weigher.value_name ? check_name(&weigher, &values) : NULL);
	note_coverage(&weigher, &values, notes);
	if (options->name)
		note_shortfalls(&weigher, notes);
	return engine_weigh_calls(engine, &weigher.list, options->name);
}
