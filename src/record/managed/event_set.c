#include "record/managed/event_set.h"

#include "base/clock.h"
#include "base/search.h"
#include "base/sort.h"
#include "record/counters/request.h"
#include "record/resident/events.h"
#include "record/system/proc.h"

enum {
	/* Each repetition takes a second hardware counter, and too many would have to take turns. */
	MAX_HARDWARE_EVENTS = 2,
	MAX_INSTANCE_SIZE = 128 << 20
};

static bool is_hardware(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

static bool can_repeat(const struct counter *counter)
{
	const struct event_spec *event = &counter->event;

	return !counter->is_tracker && !event->is_uncore && !event->cgroup && !event->reads_values &&
	       !event->serves_wall && event->resident_role != RESIDENT_FAULTS &&
	       counter->attr.type != PERF_TYPE_BREAKPOINT &&
	       !(counter->attr.type == PERF_TYPE_SOFTWARE && counter->attr.config == PERF_COUNT_SW_DUMMY);
}

static struct error *choose_events(struct event_sets *sets)
{
	const struct counters *counters = &sets->context->counters;
	size_t hardware = 0;

	vector_for_each(counter, &counters->events) {
		struct event_spec spec = counter->event;

		if (!can_repeat(counter))
			continue;
		/* Each kind of core has counters of its own. */
		hardware += is_hardware(&counter->attr) && !(spec.is_hybrid && spec.is_more_of_word);
		if (is_hardware(&counter->attr) && hardware > MAX_HARDWARE_EVENTS)
			continue;
		/* A walk starts from the registers, which a precise address is ahead of. */
		spec.best_precision &=
			counter->attr.sample_type & PERF_SAMPLE_DATA_SRC || spec.attr.precise_ip;
		spec.is_member = spec.leads_group = false;
		TRY_ALLOC(vector_push(&sets->specs, spec) &&
			  vector_push(&sets->originals, counter - counters->events.items));
	}
	return NULL;
}

/* Its samples are laid out as those of the breakpoints, which have a period and no frequency. */
static struct error *choose_timer(struct event_sets *sets)
{
	sets->only_finds_code = true;
	sets->sampling.period = SECOND / SAMPLING_RUNTIME_FREQUENCY;
	sets->sampling.rate_given = true;
	TRY_ALLOC(vector_push(&sets->originals, 0));
	return event_list_parse(&sets->specs, "cpu-clock:u");
}

struct error *event_sets_init(struct event_sets *sets, const struct stage_context *context)
{
	struct sampling *sampling = &sets->sampling;

	sets->context = context;
	sets->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	*sampling = context->sampling;
	sampling->wakes_readers = true;
	sampling->delay = 0;
	sampling->can_pause = false;
	sampling->lacks_stack_copies = !counters_unwound(&context->counters);
	sampling_slow_for_runtime(sampling);
	vector_for_each(event, &context->metadata.events) {
		struct event layout = **event;

		if (context->counters.events.items[layout.index].event.is_off_cpu)
			layout.meaning = SAMPLE_IS_WAIT;
		if (context->counters.events.items[layout.index].event.is_wall)
			layout.meaning = SAMPLE_IS_WALL;
		layout.attr.sample_type |= PERF_SAMPLE_REGS_USER;
		layout.attr.sample_regs_user |= sample_fields_general_registers();
		TRY_ALLOC(vector_push(&sets->layouts, layout));
	}
	TRY(ring_groups_init(&sets->groups, &context->counters));
	return context->plan->breakpoints && !context->plan->breakpoints->with_samples ? choose_timer(sets)
										       : choose_events(sets);
}

void event_sets_free(struct event_sets *sets)
{
	ring_groups_free(&sets->groups);
	vector_free(&sets->specs);
	vector_free(&sets->originals);
	vector_free(&sets->layouts);
	vector_free(&sets->sources);
	map_free(&sets->timer_ids);
}

void instances_release(struct instances *instances)
{
	for (size_t i = 0; i < MAX_RUNTIMES; i++)
		instance_release(instances->items[i]);
	*instances = (struct instances){ 0 };
}

void instances_hold(struct instances *to, const struct instances *from)
{
	*to = (struct instances){ 0 };
	for (size_t i = 0; i < MAX_RUNTIMES && from->items[i]; i++)
		to->items[i] = instance_hold(from->items[i]);
}

static void close_set(struct event_sets *sets, struct event_set *set)
{
	size_t kept = 0;

	pthread_mutex_lock(&sets->lock);
	vector_for_each(source, &sets->sources)
		if (source->set != set)
			sets->sources.items[kept++] = *source;
	sets->sources.count = kept;
	pthread_mutex_unlock(&sets->lock);
	vector_for_each(member, &set->members)
		instances_release(&member->instances);
	vector_free(&set->members);
	instances_release(&set->models);
	counters_close(&set->counters);
	ring_groups_give_back(&sets->groups, &set->share);
	free(set);
}

/* Only the threads that the recording has: with -t those that were named. */
static struct error *choose_threads(const struct scope *recorded, int32_t pid, struct scope *scope)
{
	struct proc_status status;

	scope->kind = SCOPE_TASKS;
	vector_for_each(cpu, &recorded->cpus)
		TRY_ALLOC(vector_push(&scope->cpus, *cpu));
	vector_for_each(tid, &recorded->tids)
		if (!u32_vector_has(&recorded->pids, pid) && proc_read_status(*tid, &status) &&
		    status.pid == (uint32_t)pid)
			TRY_ALLOC(vector_push(&scope->tids, *tid));
	TRY_ALLOC(scope->tids.count || vector_push(&scope->pids, pid));
	return NULL;
}

static struct error *add_sources(struct event_sets *sets, struct event_set *set)
{
	const struct counters *counters = &set->counters;

	if (counters->events.count - counters_tracking(counters)->is_tracker != sets->specs.count)
		return error_new(ERROR_UNAVAILABLE, "an event cannot be opened a second time");
	vector_for_each(counter, &counters->events) {
		uint32_t event =
			counter->is_tracker ? NO_ID : sets->originals.items[counter - counters->events.items];

		if (event != NO_ID &&
		    counter->attr.sample_type != sets->layouts.items[event].attr.sample_type)
			return error_new(ERROR_UNAVAILABLE, "%s cannot be opened a second time",
					 counter->event.name);
		vector_for_each(id, &counter->ids)
			TRY_ALLOC(vector_push(&sets->sources, (struct set_source){ *id, set, event }) &&
				  (!sets->only_finds_code || map_put(&sets->timer_ids, id)));
	}
	TRY_ALLOC(vector_sort_by_key(&sets->sources));
	return NULL;
}

static struct error *fill_set(struct event_sets *sets, int32_t pid, struct event_set *set)
{
	const struct stage_context *context = sets->context;
	CLEANUP(scope_free) struct scope scope = { 0 };
	struct counter_request request = { &sets->specs, &sets->sampling, &scope,
					   .cpus = context->counters.cpus, .rings = &sets->groups.rings };
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };

	vector_for_each(spec, &sets->specs)
		if (spec->resident_role)
			resident_slow_for_runtime(spec, context->plan->scope.kind != SCOPE_COMMAND ||
								set->models.items[0]->runtime->has_code);
	TRY(choose_threads(&context->plan->scope, pid, &scope));
	TRY(scope_list_threads(&scope, &tids));
	ring_groups_make_room(&sets->groups, tids.count * sets->specs.count);
	TRY(counters_open(&set->counters, &request));
	TRY(ring_groups_assign(&sets->groups, &set->counters, &set->share));
	pthread_mutex_lock(&sets->lock);

	struct error *error = add_sources(sets, set);

	pthread_mutex_unlock(&sets->lock);
	return error;
}

struct error *event_set_open(struct event_sets *sets, int32_t pid, const struct instances *models,
			     struct event_set **set)
{
	struct event_set *made = calloc(1, sizeof(*made));

	*set = NULL;
	TRY_ALLOC(made);
	*made = (struct event_set){ ++sets->opened, 1 };
	instances_hold(&made->models, models);

	struct error *error = fill_set(sets, pid, made);

	if (error)
		close_set(sets, made);
	else
		*set = made;
	return error;
}

static struct set_member *find_member(const struct event_set *set, int32_t pid)
{
	vector_for_each(member, &set->members)
		if (member->pid == pid)
			return member;
	return NULL;
}

void event_set_leave(struct event_sets *sets, struct event_set *set, int32_t pid)
{
	struct instances gone = { 0 };

	if (!set)
		return;
	pthread_mutex_lock(&sets->lock);

	struct set_member *member = find_member(set, pid);

	if (member) {
		gone = member->instances;
		*member = set->members.items[--set->members.count];
	}
	pthread_mutex_unlock(&sets->lock);
	instances_release(&gone);
	if (!--set->users)
		close_set(sets, set);
}

void event_set_end_thread(struct event_sets *sets, struct event_set *set, int32_t pid, int32_t tid)
{
	struct instances instances = { 0 };

	if (!set)
		return;
	pthread_mutex_lock(&sets->lock);

	const struct set_member *member = find_member(set, pid);

	if (member)
		instances_hold(&instances, &member->instances);
	pthread_mutex_unlock(&sets->lock);
	for (size_t i = 0; i < MAX_RUNTIMES && instances.items[i]; i++)
		instance_end_thread(instances.items[i], tid);
	instances_release(&instances);
}

static void trim(struct set_member *member, size_t max)
{
	size_t size = 0;

	for (size_t i = 0; i < MAX_RUNTIMES && member->instances.items[i]; i++)
		size += instance_size(member->instances.items[i]);
	if (size > max)
		instances_release(&member->instances);
}

void event_sets_trim(struct event_sets *sets, size_t max)
{
	pthread_mutex_lock(&sets->lock);
	vector_for_each(source, &sets->sources)
		if (source == sets->sources.items || source->set != source[-1].set)
			vector_for_each(member, &source->set->members)
				trim(member, max);
	pthread_mutex_unlock(&sets->lock);
}

void event_sets_set_sampling(struct event_sets *sets, bool is_on)
{
	vector_for_each(source, &sets->sources)
		if (source == sets->sources.items || source->set != source[-1].set)
			counters_set_sampling(&source->set->counters, is_on);
}

const struct set_source *event_sets_find(const struct event_sets *sets, uint64_t id)
{
	const struct set_source *sources = sets->sources.items;
	size_t at = search_boundary(i, 0, sets->sources.count, sources[i].id < id);

	return at < sets->sources.count && sources[at].id == id ? &sources[at] : NULL;
}

/* A fork is sampled before the draining thread learns of it, so a member is made by its first sample. */
static bool hold_member(struct event_sets *sets, struct event_set *set, int32_t pid,
			struct instances *instances)
{
	struct set_member *member = find_member(set, pid);

	if (!member && !vector_push(&set->members, (struct set_member){ pid }))
		return false;
	member = member ?: vector_last(&set->members);
	trim(member, MAX_INSTANCE_SIZE);
	for (size_t i = 0; i < MAX_RUNTIMES && set->models.items[i]; i++) {
		const struct runtime_instance *model = set->models.items[i];
		struct runtime_instance **own = &member->instances.items[i];

		if (!*own && !(*own = instance_create(model->runtime, model->layout, ++sets->instance_count)))
			return false;
	}
	instances_hold(instances, &member->instances);
	return true;
}

bool event_set_instances(struct event_sets *sets, struct event_set *set, int32_t pid,
			 struct instances *instances)
{
	pthread_mutex_lock(&sets->lock);

	bool is_held = hold_member(sets, set, pid, instances);

	pthread_mutex_unlock(&sets->lock);
	return is_held;
}

const struct event *event_sets_identify(struct event_sets *sets, uint64_t id, int32_t pid,
					struct instances *instances)
{
	pthread_mutex_lock(&sets->lock);

	const struct set_source *source = event_sets_find(sets, id);
	const struct event *layout =
		source && source->event != NO_ID && hold_member(sets, source->set, pid, instances)
			? &sets->layouts.items[source->event]
			: NULL;

	pthread_mutex_unlock(&sets->lock);
	return layout;
}
