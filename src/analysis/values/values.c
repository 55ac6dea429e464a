#include "analysis/values/values.h"

#include "analysis/values/functions.h"
#include "analysis/values/pointers.h"
#include "analysis/values/reading.h"
#include "analysis/values/returns.h"
#include "analysis/values/slow_time.h"
#include "analysis/values/weights.h"
#include "engine/frame_filter.h"

enum {
	MAX_VALUES = 1024, /* that one histogram tells apart */
	MAX_ENTRY_VALUES = 8192,
	MAX_REGIONS = 32
};

struct value_collector {
	struct values *values;
	struct values_options options;
	struct value_points points;
	struct value_table table;
	struct hit_sifter hits;
	struct value_reader reader;
	struct value_pointers pointers;
	struct value_returns returns;
	struct slow_time slow_time;
	struct sequence *sequence;
};

static struct error *count_region(struct value_parameter *parameter, const char *name, bool is_null)
{
	static const char others[] = "[other]";

	vector_for_each(region, &parameter->regions)
		if (region->name == name || region->name == others) {
			region->count++;
			return NULL;
		}
	TRY_ALLOC(vector_push(&parameter->regions, parameter->regions.count < MAX_REGIONS
							   ? (struct value_region){ name, 1, is_null }
							   : (struct value_region){ others, 1 }));
	return NULL;
}

static struct error *count(struct value_parameter *parameter, const struct value_reading *reading,
			   struct value_target target, size_t limit)
{
	struct value_parameter *contents = parameter->contents;

	if (contents && reading->contents_gap)
		contents->gaps[reading->contents_gap]++;
	else if (contents)
		TRY(value_histogram_add_text(&contents->histogram, contents->type,
					     (struct value_text){ reading->contents, reading->contents_size,
								  reading->is_string, reading->is_cut },
					     limit));
	if (reading->gap) {
		parameter->gaps[reading->gap]++;
		return NULL;
	}
	parameter->from_callers += reading->is_from_caller;
	parameter->is_assigned |= reading->is_assigned;
	if (reading->text)
		return value_histogram_add_text(&parameter->histogram, parameter->type,
						(struct value_text){ reading->text, strlen(reading->text) },
						limit);
	if (target.region)
		TRY(count_region(parameter, target.region, !value_number(parameter->type, &reading->datum)));
	return value_histogram_add(&parameter->histogram, parameter->type, &reading->datum, target, limit);
}

/* Counts a parameter or result in each of the shares, some of which may be NULL. */
static struct error *count_reading(struct value_collector *collector, const struct value_reading *reading,
				   uint32_t index, struct value_function *const shares[MAX_CALL_SHARES])
{
	const struct data_type *type = shares[0]->parameters[index].type;
	struct value_target target = { 0 };

	if (collector->options.weigher)
		return call_weigher_take(collector->options.weigher, &shares[0]->parameters[index], reading);
	if (!reading->gap && type->kind == DATA_POINTER)
		TRY(value_find_target(collector->reader.callers.frames, value_number(type, &reading->datum),
				      &collector->pointers, &target));
	for (size_t i = 0; i < MAX_CALL_SHARES; i++)
		if (shares[i])
			TRY(count(&shares[i]->parameters[index], reading, target,
				  !i && shares[i]->is_entry ? MAX_ENTRY_VALUES : MAX_VALUES));
	return NULL;
}

static struct error *count_parameter(struct value_collector *collector, const struct point_scope *scope,
				     uint32_t index, struct value_function *const shares[MAX_CALL_SHARES])
{
	const struct value_function *function = scope->function;
	struct value_reading reading;

	if (function->shows_registers)
		reading = value_read_register(&collector->reader, function->registers[index]);
	else if (scope->plan)
		TRY(value_read_planned(&collector->reader, scope->plan, &scope->plan->at_entry.items[index],
				       &reading));
	else
		TRY(value_read_parameter(&collector->reader, scope, index, &reading));
	return count_reading(collector, &reading, index, shares);
}

/* The reader is at the return. */
static struct error *count_results(struct value_collector *collector, const struct pending_call *ended)
{
	const struct value_function *function = ended->shares[0];

	if (collector->options.weigher)
		call_weigher_return(collector->options.weigher, ended->call);
	for (uint32_t i = function->parameter_count; i < value_column_count(function); i++) {
		struct value_reading reading = value_read_register(&collector->reader, 0);

		if (ended->plan)
			TRY(value_read_planned(&collector->reader, ended->plan,
					       &ended->plan->at_exit.items[i - function->parameter_count],
					       &reading));
		TRY(count_reading(collector, &reading, i, ended->shares));
	}
	return NULL;
}

/* Without a copy of the stack, a recorded callchain may still tell. */
static struct error *find_calling_point(struct value_collector *collector, const struct item *item,
					struct value_point **point)
{
	const struct value_callers *callers = &collector->reader.callers;
	const struct value_frame *caller = value_caller_of(callers->frames);

	*point = caller ? caller->point : NULL;
	if (caller || callers->is_at_entry || item->depth < 2 ||
	    item->stack[1].frame->key.mode != callers->from.mode)
		return NULL;
	return value_point_at(&collector->points, &callers->from, RUNTIME_ADDRESS(item->stack[1].address),
			      true, point);
}

/* The nearest caller that the frame filter keeps. An inlined function's callers start with its host. */
static struct error *find_kept_share(struct value_collector *collector, const struct item *item,
				     const struct point_scope *scope, struct value_function **share)
{
	CLEANUP(vector_cleanup) located_vector kept = { 0 };
	struct located sampled = { .frame = item->frame };
	struct engine *engine = collector->points.engine;

	TRY(frame_filter_stack(engine, &sampled, 1, item->comm, &kept));

	const struct frame *caller = vector_last(&kept)->frame;

	if (!scope->routine || !scope->routine->host || caller->is_inlined || frame_is_stand_in(caller)) {
		kept.count = 0;
		TRY(frame_filter_stack(engine, item->stack + !!item->depth, max_u64(item->depth, 1) - 1,
				       item->comm, &kept));
		caller = kept.items[0].frame;
	}
	TRY(value_table_caller(&collector->table, scope->function, caller->function ?: UNKNOWN_NAME,
			       caller->key.object, share));
	(*share)->function_start = frame_is_nameless(caller) ? caller->symbol_start : 0;
	return NULL;
}

/* The callers of an inlined function start with its hosts. */
static struct error *name_callers(struct value_collector *collector, const struct item *item,
				  const struct point_scope *scope, name_stack *names)
{
	CLEANUP(vector_cleanup) located_vector kept = { 0 };
	struct engine *engine = collector->points.engine;

	for (const struct routine *host = scope->routine ? scope->routine->host : NULL; host;
	     host = host->host) {
		const char *name =
			host->name ? value_shown_name(&collector->points,
						      collector->reader.point->binary->image, host->name)
				   : UNKNOWN_NAME;

		TRY_ALLOC(name && vector_push(names, name));
	}
	if (item->depth < 2)
		return NULL;
	if (!engine_filters_frames(engine))
		return name_stack_append(names, item->stack + 1, item->depth - 1);
	TRY(frame_filter_stack(engine, item->stack + 1, item->depth - 1, item->comm, &kept));
	return name_stack_append(names, kept.items, kept.count);
}

static struct error *find_stack_share(struct value_collector *collector, const struct item *item,
				      const struct point_scope *scope, struct value_function **share)
{
	CLEANUP(vector_cleanup) name_stack names = { 0 };

	TRY(name_callers(collector, item, scope, &names));
	TRY_ALLOC(names.count || vector_push(&names, UNKNOWN_NAME));
	names.count = min_u64(names.count, collector->options.caller_depth);
	return value_table_callers(&collector->table, scope->function, names, share);
}

static struct error *find_share(struct value_collector *collector, const struct item *item,
				const struct point_scope *scope, struct value_function **share)
{
	struct value_point *point = collector->reader.point;
	const struct routine *caller = scope->routine ? scope->routine->host : NULL;

	if (!caller) {
		TRY(find_calling_point(collector, item, &point));
		caller = point ? point->routine : NULL;
	}

	const char *symbol = caller && caller->name ? value_shown_name(&collector->points,
								       point->binary->image, caller->name)
			     : point		    ? point->symbol
						    : UNKNOWN_NAME;

	TRY_ALLOC(symbol);
	TRY(value_table_caller(&collector->table, scope->function, symbol, point ? point->object : NULL,
			       share));
	(*share)->function_start = point ? point->function_start : 0;
	return NULL;
}

static struct error *count_scope(struct value_collector *collector, const struct item *item,
				 struct point_scope *scope, const struct call *call)
{
	struct values *values = collector->values;
	struct pending_call untimed = { 0 }, *pending = &untimed;

	if (!scope->function)
		TRY(value_table_find(&collector->table, collector->reader.point,
				     values->source == SOURCE_BREAKPOINT, scope));

	struct value_function *function = scope->function;

	if (function->last_sample == values->samples ||
	    !filter_admits_frame(collector->options.symbols, item->frame, function->symbol))
		return NULL;
	function->last_sample = values->samples;
	untimed.shares[0] = function;
	if (call)
		TRY(value_returns_enter(&collector->returns, call, item, function, &pending));
	if (!pending)
		return NULL;
	if (collector->options.weigher)
		TRY(call_weigher_enter(collector->options.weigher, item, collector->reader.callers.sample,
				       function, call));
	pending->plan = scope->plan;
	if (collector->options.by_caller && pending->shares[0] == function)
		TRY(collector->options.caller_depth > 1
			    ? find_stack_share(collector, item, scope, &pending->shares[1])
		    : engine_filters_frames(collector->points.engine)
			    ? find_kept_share(collector, item, scope, &pending->shares[1])
			    : find_share(collector, item, scope, &pending->shares[1]));
	for (size_t i = 0; i < MAX_CALL_SHARES; i++) {
		if (!pending->shares[i])
			continue;
		pending->shares[i]->samples++;
		pending->shares[i]->inlined_samples += scope->routine && scope->routine->host;
	}
	for (uint32_t i = 0; i < function->parameter_count; i++)
		TRY(count_parameter(collector, scope, i, pending->shares));
	return NULL;
}

/* Leaves the reader at the function's entry if the hit is a call. */
static struct error *sift_hit(struct value_collector *collector, const struct item *item,
			      struct sample *sample, bool *is_call)
{
	struct value_reader *reader = &collector->reader;
	struct watched_place place;

	TRY(value_table_watched(&collector->table, reader->point, &place));
	/* Forked processes share their breakpoints, though one may have other code at such an address. */
	if (!place.name && reader->point->binary && !reader->point->is_entry) {
		*is_call = false;
		return NULL;
	}
	if (!collector->values->has_returns)
		TRY(hit_sifter_sift(&collector->hits, &place, sample, is_call));
	if (!*is_call || !place.past_entry)
		return NULL;
	sample->ip -= place.past_entry;
	return value_reader_start(reader, item, sample, SOURCE_BREAKPOINT);
}

/* A sample can be the return of several calls, after tail calls. */
static struct error *count_returns(struct value_collector *collector, const struct item *item,
				   struct sample *sample)
{
	struct pending_call ended;

	for (;;) {
		TRY(value_returns_leave(&collector->returns, item, sample, &ended));
		if (!ended.call)
			return NULL;
		TRY(count_results(collector, &ended));
	}
}

static struct error *count_sample(struct value_collector *collector, const struct item *item)
{
	struct value_reader *reader = &collector->reader;
	struct sample sample;
	bool is_call = true;

	if (!sample_decode(&item->record, item->event, &sample))
		return NULL;
	TRY(value_reader_start(reader, item, &sample, collector->values->source));

	const struct call *call = collector->values->has_returns
					  ? calls_find(collector->returns.calls, sample.tid, sample.time)
					  : NULL;

	if (collector->values->has_returns && !call)
		return count_returns(collector, item, &sample);
	if (collector->table.watched.values.count)
		TRY(sift_hit(collector, item, &sample, &is_call));
	if (!is_call)
		return NULL;
	collector->values->samples++;

	struct value_point *point = reader->point;
	bool only_outermost =
		collector->options.registers || collector->options.no_inlines || reader->callers.is_at_entry;

	for (uint32_t i = only_outermost ? point->scope_count - 1 : 0; i < point->scope_count; i++)
		TRY(count_scope(collector, item, &point->scopes[i], call));
	/* A function's first instruction can also be its last. */
	return call && call->end == call->start ? count_returns(collector, item, &sample) : NULL;
}

struct error *values_choose_event(const struct engine *engine, struct notes *notes, struct values *values)
{
	const struct metadata *metadata = engine_metadata(engine);

	vector_for_each(event, &metadata->events)
		if ((*event)->meaning == SAMPLE_IS_CALL)
			values->event = *event;

	bool has_calls = values->event;

	vector_for_each(each, &metadata->events) {
		const struct event *event = *each;

		if (has_calls ||
		    !(event->attr.sample_type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)) ||
		    event_is_dummy(event) || event->merged_into)
			continue;
		/* A thread waits inside a system call, where no function of the program is running. */
		if (event_is_off_cpu(event) && metadata->events.count > 1)
			continue;
		if (values->event)
			notes_add(notes, "only the samples of %s are shown, not those of %s",
				  values->event->name, event->name);
		else
			values->event = event;
	}
	if (!values->event)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "the samples in %s have no registers", metadata->path),
			"run `sonde values -- COMMAND`, or record with --call-graph dwarf, -I or "
			"--user-regs");
	if (!frame_convention(metadata->arch))
		return error_new(
			ERROR_UNAVAILABLE, "sonde reads values on x86-64 and aarch64, and %s is from %s",
			metadata->path, metadata->arch_name ? metadata->arch_name : "an unknown machine");
	values->is_fresh = engine_records_itself(engine);
	values->source = value_source_of(metadata, values->event);
	values->counts_calls = values->source == SOURCE_BREAKPOINT && !values->event->attr.freq;
	return NULL;
}

static struct error *read_all(struct value_collector *collector)
{
	struct window window;

	do {
		TRY(sequence_next(collector->sequence, &window));
		for (const struct item *item = window.items; item < window.items + window.count; item++) {
			TRY(value_pointers_note(&collector->pointers, &item->record));
			if (item->record.type != PERF_RECORD_SAMPLE)
				TRY(value_table_note(&collector->table, &item->record, collector->values));
			else if (event_merged(item->event) == collector->values->event)
				TRY(count_sample(collector, item));
			else if (event_is_wall(item->event) && collector->values->slower)
				TRY(slow_time_add(&collector->slow_time, item));
		}
	} while (window.count);
	return NULL;
}

struct error *values_collect(struct engine *engine, const struct values_options *options,
			     struct values *values)
{
	struct value_collector *collector = values->collector = calloc(1, sizeof(*collector));
	const struct calls *calls = timeline_calls(engine_timeline(engine));
	bool filters = engine_filters_frames(engine);
	bool needs_stacks = options->slower || options->caller_depth > 1;
	bool needs_chains =
		options->by_caller && (filters || !event_samples(values->event, PERF_SAMPLE_STACK_USER));

	TRY_ALLOC(collector);
	collector->values = values;
	collector->options = *options;
	collector->points.engine = engine;
	collector->table = (struct value_table){ &collector->points, engine_metadata(engine)->arch,
						 options->registers, options->symbols };
	collector->reader.callers.points = &collector->points;
	collector->table.has_returns = values->has_returns = calls_are_timed(calls);
	collector->table.max_listed = options->max_listed;
	collector->returns = (struct value_returns){ &collector->table, options->slower };
	values->hit_cost = calls->hit_cost;
	values->slower = options->slower;
	TRY(value_returns_start(&collector->returns, calls, options->max_listed));
	if (options->caller_depth > 1)
		engine_set_detail(engine, DETAIL_SYMBOLS, !options->no_inlines);
	if (options->slower) {
		engine_set_detail(engine, DETAIL_LINES, !options->no_inlines);
		TRY(slow_time_start(&collector->slow_time, engine, options->slower));
	}
	TRY(sequence_create(engine,
			    &(struct sequence_options){ .all_records = true,
							.stacks = needs_chains || needs_stacks,
							.max_depth = filters || needs_stacks ? 0 : 2,
							.is_preview = options->weigher,
							.visitors = options->visitors,
							.visitor_count = options->visitor_count },
			    &collector->sequence));
	TRY(read_all(collector));
	TRY(value_table_finish(&collector->table, &values->functions));
	TRY(slow_time_finish(&collector->slow_time, &values->functions));
	return value_table_add_names(&collector->table, &values->functions);
}

void values_free(struct values *values)
{
	struct value_collector *collector = values->collector;

	vector_free(&values->functions);
	if (!collector)
		return;
	sequence_destroy(collector->sequence);
	value_callers_free(&collector->reader.callers);
	value_scratch_free(&collector->reader.scratch);
	hit_sifter_free(&collector->hits);
	value_returns_free(&collector->returns);
	slow_time_free(&collector->slow_time);
	value_table_free(&collector->table);
	value_points_free(&collector->points);
	value_pointers_free(&collector->pointers);
	free(collector);
}
