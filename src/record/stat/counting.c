#include "record/stat/counting.h"

#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/counters/request.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

enum {
	MAX_ATTEMPTS = 8
};

/*
 * A thread that is born while the events are opened may or may not inherit them, and a count, unlike a
 * sample, cannot be told from its duplicate. So this starts over until no thread is born meanwhile.
 */
static struct error *open_counters(struct counting *counting, struct notes *notes)
{
	const struct count_plan *plan = counting->plan;
	struct counters *counters = &counting->counters;
	struct counter_request request = {
		&plan->events,	      &plan->sampling, &plan->scope,
		counting->target.pid, &counting->cpus, .skips_late_threads = !plan->sampling.no_inherit
	};

	for (int attempt = 0; attempt < MAX_ATTEMPTS && (!attempt || counters->late_threads); attempt++) {
		counters_close(counters);
		TRY(counters_open(counters, &request));
	}
	if (counters->late_threads)
		notes_add(
			notes,
			"up to %zu threads that started while sonde attached may be missing from the counts; "
			"start the program under sonde, or count its cgroup with -G",
			counters->late_threads);
	counters_note_compromises(counters, notes);
	return NULL;
}

static struct error *label_thread(struct counting *counting, int32_t tid)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct count_label *label = map_put(&counting->thread_labels, &tid);

	TRY_ALLOC(label);
	if (!label->text[0] && proc_read_name(tid, &name))
		snprintf(label->text, sizeof(label->text), "%.32s", buffer_text(&name));
	return NULL;
}

static struct error *label_threads(struct counting *counting)
{
	TRY(scope_list_threads(&counting->plan->scope, &counting->threads));
	vector_for_each(tid, &counting->threads)
		TRY(label_thread(counting, (int32_t)*tid));
	vector_for_each(counter, &counting->counters.events)
		vector_for_each(descriptor, &counter->descriptors)
			TRY(label_thread(counting, descriptor->tid));
	return NULL;
}

struct error *counting_start(struct counting *counting, const struct count_plan *plan,
			     const struct signals *signals, struct notes *notes)
{
	size_t descriptors = 0;

	counting->plan = plan;
	TRY(machine_online_cpus(&counting->cpus));
	TRY(target_prepare(&counting->target, plan->command, &plan->scope, plan->stdout_to_stderr, signals));
	TRY(open_counters(counting, notes));
	if (plan->split == SPLIT_BY_THREAD)
		TRY(label_threads(counting));
	else if (plan->split)
		TRY(cpu_places_read(&counting->places, &counting->cpus, plan->split));
	vector_for_each(counter, &counting->counters.events)
		descriptors += counter->ids.count;
	TRY_ALLOC(vector_resize(&counting->readings, descriptors));
	getrusage(RUSAGE_CHILDREN, &counting->start_usage);
	counting->start = clock_now(CLOCK_MONOTONIC) +
			  (plan->sampling.delay == DELAY_UNTIL_ENABLED ? 0 : plan->sampling.delay);
	counting_rewind(counting);
	if (plan->duration)
		counting->target.deadline = counting->start + plan->duration;
	if (plan->sampling.delay)
		plan->announce_command("disable", NULL);
	counters_start(&counting->counters, plan->sampling.delay);
	return target_start(&counting->target);
}

void counting_rewind(struct counting *counting)
{
	vector_for_each(reading, &counting->readings)
		*reading = (struct reading){ 0 };
	counting->read_time = counting->start;
	counting->usage = counting->start_usage;
}

static void stop(struct counting *counting)
{
	if (counting->end)
		return;
	counters_stop(&counting->counters);
	counting->end = clock_now(CLOCK_MONOTONIC);
	counting->stop = signals_take_stop(counting->target.signals);
}

/* Takes one command at a time, so that a flood of them cannot hold up the intervals or the end. */
static bool obey_command(struct counting *counting)
{
	const struct count_plan *plan = counting->plan;
	char command[CONTROL_MAX_LINE + 1];

	if (!plan->control || !control_next(plan->control, command))
		return false;
	if (text_is_any(command, "enable", "disable"))
		counters_set_sampling(&counting->counters, !strcmp(command, "enable"));
	if (!strcmp(command, "stop"))
		counting->target.deadline = clock_now(CLOCK_MONOTONIC);
	plan->announce_command(command, text_is_any(command, "enable", "disable", "stop", "ping")
						? NULL
						: "the commands are enable, disable, stop and ping");
	control_acknowledge(plan->control);
	return true;
}

bool counting_wait(struct counting *counting, uint64_t time)
{
	struct target *target = &counting->target;
	struct pollfd waits[] = { { target->signals->stop_fd, POLLIN },
				  { target->signals->child_fd, POLLIN },
				  { -1, POLLIN } };
	const struct control *control = counting->plan->control;

	while (!waits[0].revents && !target_has_ended(target) && !target_is_over(target)) {
		int wait = time ? clock_limit_wait(-1, counting->start + time) : -1;

		if (!wait)
			return true;
		wait = obey_command(counting) ? 0 : wait;

		uint64_t delayed = counting->counters.start_time;

		waits[2].fd = control && !control->has_ended ? control->fd : -1;
		poll(waits, ARRAY_SIZE(waits),
		     target_limit_wait(target, delayed ? clock_limit_wait(wait, delayed) : wait));
		counters_start_if_due(&counting->counters);
		if (delayed && !counting->counters.start_time)
			counting->plan->announce_command("enable", NULL);
	}
	stop(counting);
	return false;
}

static struct count row_for(const struct counter *counter)
{
	const struct event_spec *event = &counter->event;
	struct count row = { .type = event->attr.type,
			     .config = event->attr.config,
			     .cgroup = event->cgroup,
			     .tool = event->tool,
			     .place = -1,
			     .tid = -1,
			     .is_supported = !counter->unsupported };

	memcpy(row.name, event->name, sizeof(row.name));
	memcpy(row.unit, event->unit, sizeof(row.unit));
	row.scale = event->scale ? event->scale : 1;
	row.levels = event->attr.exclude_user | event->attr.exclude_kernel << 1;
	if (count_is_clock(&row)) {
		row.scale = 1e-6;
		strcpy(row.unit, "msec");
	}
	return row;
}

static uint64_t nanoseconds_between(struct timeval from, struct timeval to)
{
	return ((to.tv_sec - from.tv_sec) * 1000000LL + to.tv_usec - from.tv_usec) * 1000;
}

static void read_times(struct counting *counting, struct counts *counts)
{
	uint64_t now =
		max_u64(counting->end ? counting->end : clock_now(CLOCK_MONOTONIC), counting->read_time);
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	*counts = (struct counts){
		.rows = counts->rows,
		.time = now - counting->start,
		.elapsed.mean = (double)(now - counting->read_time),
		.user_time.mean = (double)nanoseconds_between(counting->usage.ru_utime, usage.ru_utime),
		.system_time.mean = (double)nanoseconds_between(counting->usage.ru_stime, usage.ru_stime),
		.context_switches = usage.ru_nvcsw + usage.ru_nivcsw - counting->usage.ru_nvcsw -
				    counting->usage.ru_nivcsw,
		.has_usage = counting->plan->scope.kind == SCOPE_COMMAND && counting->target.ended &&
			     !counting->target.outlasted,
		.runs = 1,
	};
	counts->rows.count = 0;
	counting->read_time = now;
	counting->usage = usage;
}

static struct error *add_tool_row(struct counts *counts, struct count row)
{
	const struct spread *times[] = { NULL, &counts->elapsed, &counts->user_time, &counts->system_time };

	if (row.tool == TOOL_DURATION || counts->has_usage)
		count_add(&row, (uint64_t)times[row.tool]->mean, (uint64_t)counts->elapsed.mean,
			  (uint64_t)counts->elapsed.mean);
	TRY_ALLOC(vector_push(&counts->rows, row));
	return NULL;
}

/* These events happen only in the kernel, so a counter that was confined to user space stays at 0. */
static bool is_blind(const struct counting *counting, const struct event_spec *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && !event->tool && event->attr.exclude_kernel &&
	       !event->levels_given && !counting->plan->sampling.user_only &&
	       (event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		event->attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

/* The resource usage of a command has its context switches, but only for the whole of its run. */
static struct error *add_blind_row(const struct counting *counting, struct counts *counts, struct count row)
{
	bool is_whole_run = counts->time == (uint64_t)counts->elapsed.mean &&
			    !counting->plan->sampling.delay && !counting->plan->control;

	row.is_supported = row.config == PERF_COUNT_SW_CONTEXT_SWITCHES && counts->has_usage &&
			   is_whole_run && !counting->plan->sampling.no_inherit;
	if (row.is_supported)
		count_add(&row, counts->context_switches, (uint64_t)counts->elapsed.mean,
			  (uint64_t)counts->elapsed.mean);
	TRY_ALLOC(vector_push(&counts->rows, row));
	return NULL;
}

static void set_place(const struct counting *counting, struct count *row, uint32_t place)
{
	row->place = (int32_t)place;
	row->label = counting->places.list.items[place].label;
}

static void set_thread(const struct counting *counting, struct count *row, int32_t tid)
{
	const struct count_label *label = map_get(&counting->thread_labels, &tid);

	row->tid = tid;
	row->label = label ? *label : (struct count_label){ 0 };
}

/* An event that cannot be counted has a row for each thread too, so that no column moves. */
static struct error *add_uncounted_thread_rows(const struct counting *counting, struct count row,
					       struct counts *counts)
{
	row.is_supported = false;
	vector_for_each(tid, &counting->threads) {
		set_thread(counting, &row, (int32_t)*tid);
		TRY_ALLOC(vector_push(&counts->rows, row));
	}
	return NULL;
}

/* Adds an empty row for each place. An event that is not counted has one in each, so that no column moves. */
static struct error *add_place_rows(const struct counting *counting, const struct counter *counter,
				    struct count row, struct counts *counts)
{
	const u32_vector *chosen = &counting->plan->scope.cpus;
	size_t first = counts->rows.count;

	for (size_t place = 0; place < counting->places.list.count; place++) {
		set_place(counting, &row, place);
		TRY_ALLOC(vector_push(&counts->rows, row));
	}
	vector_for_each(descriptor, &counter->descriptors)
		counts->rows.items[first + counting->places.of_cpu.items[descriptor->cpu]].cpus++;
	vector_for_each(cpu, &counting->cpus)
		if (!counter->ids.count && (!chosen->count || u32_vector_has(chosen, *cpu)))
			counts->rows.items[first + counting->places.of_cpu.items[*cpu]].cpus++;
	return NULL;
}

/* Drops the places where nothing was counted. As in perf, the sums of a place stand together. */
static struct error *arrange_places(const struct counting *counting, struct counts *counts)
{
	CLEANUP(vector_cleanup) count_list rows = counts->rows;
	bool by_place = counting->plan->split != SPLIT_BY_CPU;

	counts->rows = (count_list){ 0 };
	for (int32_t place = 0; place < (by_place ? (int32_t)counting->places.list.count : 1); place++)
		vector_for_each(row, &rows)
			if (row->cpus && (!by_place || row->place == place))
				TRY_ALLOC(vector_push(&counts->rows, *row));
	return NULL;
}

/* `earlier` has the last reading of each descriptor. */
static struct error *add_rows(struct counting *counting, const struct counter *counter,
			      struct reading *earlier, struct counts *counts)
{
	enum count_split split = counting->plan->split;
	struct count row = row_for(counter);
	size_t first = counts->rows.count;

	if (split >= SPLIT_BY_CPU) {
		set_place(counting, &row, 0);
		row.cpus = row.tool || is_blind(counting, &counter->event);
	}
	if (counting->threads.count)
		set_thread(counting, &row, (int32_t)counting->threads.items[0]);
	if (row.tool)
		return add_tool_row(counts, row);
	if (counting->threads.count && (counter->unsupported || is_blind(counting, &counter->event)))
		return add_uncounted_thread_rows(counting, row, counts);
	if (is_blind(counting, &counter->event))
		return add_blind_row(counting, counts, row);
	if (split >= SPLIT_BY_CPU)
		TRY(add_place_rows(counting, counter, row, counts));
	else if (!split || !counter->ids.count)
		TRY_ALLOC(vector_push(&counts->rows, row));
	for (size_t i = 0; i < counter->ids.count; i++) {
		const struct descriptor *descriptor = &counter->descriptors.items[i];
		struct reading now = counters_read(&counting->counters, counter, i);

		if (split == SPLIT_BY_THREAD) {
			set_thread(counting, &row, descriptor->tid);
			TRY_ALLOC(vector_push(&counts->rows, row));
		}

		struct count *sum =
			split >= SPLIT_BY_CPU
				? &counts->rows.items[first + counting->places.of_cpu.items[descriptor->cpu]]
				: vector_last(&counts->rows);

		if (descriptor->tid >= 0 && counter->event.is_hybrid)
			sum->cores = counter->event.cpus;
		if (now.enabled < earlier[i].enabled)
			continue;
		count_add(sum, now.value - earlier[i].value, now.enabled - earlier[i].enabled,
			  now.running - earlier[i].running);
		earlier[i] = now;
	}
	return NULL;
}

struct error *counting_read(struct counting *counting, struct counts *counts)
{
	size_t position = 0;

	read_times(counting, counts);
	vector_for_each(counter, &counting->counters.events) {
		TRY(add_rows(counting, counter,
			     counter->ids.count ? counting->readings.items + position : NULL, counts));
		position += counter->ids.count;
	}
	if (counting->plan->split >= SPLIT_BY_CPU)
		TRY(arrange_places(counting, counts));
	counts_settle(counts, !counting->plan->no_scaling);
	return NULL;
}

struct target_ending counting_end(struct counting *counting)
{
	stop(counting);
	target_end(&counting->target, counting->stop);
	return target_ending(&counting->target, counting->stop);
}

void counting_free(struct counting *counting)
{
	counters_close(&counting->counters);
	if (counting->target.waiting || (counting->target.pid && !counting->end))
		target_end(&counting->target, counting->stop);
	vector_free(&counting->cpus);
	vector_free(&counting->threads);
	vector_free(&counting->readings);
	cpu_places_free(&counting->places);
	map_free(&counting->thread_labels);
}
