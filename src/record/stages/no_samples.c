/* Says why a recording of CPU time has no samples, which only the recorder can see. */
#include <unistd.h>

#include "base/clock.h"
#include "engine/cures.h"
#include "record/stages/emit.h"
#include "record/system/proc.h"
#include "record/target/descendants.h"

enum {
	BUSY_NANOSECONDS = 20000000, /* /proc counts in steps of half this */
	IDLE_NANOSECONDS = 100000000,
	IDLE_DIVISOR = 10
};

struct no_samples {
	struct stage base;
	uint64_t earlier_child_time;
	uint64_t armed; /* on the recording's clock */
};

static struct error *open_stage(void *state)
{
	struct stage *stage = state;
	const struct stage_context *context = stage->context;
	const struct perf_event_attr *attr = &context->counters.events.items->attr;

	stage->is_unneeded = !attr_measures_cpu_time(attr) || context->sampling.wall || context->plan->live ||
			     context->plan->breakpoints || context->plan->scope.kind == SCOPE_CPUS;
	return NULL;
}

/* The CPU time so far of the descendants that --no-inherit leaves out, running or waited for. */
static struct error *read_child_time(const struct stage_context *context, uint64_t *time)
{
	uint32_t command = context->target.pid;
	const struct scope *scope = &context->plan->scope;
	u32_vector roots = scope->kind == SCOPE_COMMAND ? (u32_vector){ &command, 1 } : scope->pids;
	CLEANUP(vector_cleanup) u32_vector descendants = { 0 };
	struct proc_times times;

	*time = 0;
	if (!context->sampling.no_inherit)
		return NULL;
	TRY(descendants_list(&roots, getpid(), &descendants));
	vector_for_each(pid, &roots)
		*time += proc_read_process_times(*pid, &times) ? times.children : 0;
	vector_for_each(pid, &descendants)
		*time += proc_read_process_times(*pid, &times) ? times.user + times.system + times.children
							       : 0;
	return NULL;
}

static struct error *arm(void *state)
{
	struct no_samples *stage = state;

	stage->armed = clock_now(stage->base.context->sampling.clock);
	return read_child_time(stage->base.context, &stage->earlier_child_time);
}

static uint64_t counted_time(const struct counters *counters)
{
	const struct counter *timer = counters->events.items;
	uint64_t time = 0;

	for (size_t i = 0; i < timer->descriptors.count; i++) {
		struct reading reading = counters_read(counters, timer, i);

		time += timer->attr.type == PERF_TYPE_SOFTWARE ? reading.value : reading.running;
	}
	return time;
}

static struct error *explain(const struct no_samples *stage, struct buffer *text)
{
	const struct stage_context *context = stage->base.context;
	const struct perf_event_attr *attr = &context->counters.events.items->attr;
	uint64_t own = counted_time(&context->counters), elapsed = context->stopped - stage->armed, others;
	uint64_t whole = context->target.user_time + context->target.system_time;

	TRY(read_child_time(context, &others));
	others -= min_u64(others, stage->earlier_child_time);
	if (context->sampling.no_inherit && context->plan->scope.kind == SCOPE_COMMAND && whole > own)
		others = max_u64(others, whole - own);
	if (context->counters.start_time && context->plan->control)
		buffer_string(text, "sampling was disabled; `enable` through --control starts it");
	else if (context->counters.start_time)
		buffer_string(text, "the recording ended before --delay let sampling start");
	else if (others >= BUSY_NANOSECONDS)
		buffer_printf(text,
			      "the target's children or other threads used %.2f s of CPU time, and "
			      "--no-inherit left them out; record without it",
			      (double)others / SECOND);
	else if (own < elapsed / IDLE_DIVISOR && elapsed >= IDLE_NANOSECONDS)
		buffer_printf(
			text,
			"the target was idle or got no CPU, with %.1f ms of CPU time in %.2f s; --wall shows "
			"where it waits",
			(double)own / 1e6, (double)elapsed / SECOND);
	else if (attr->freq && own > 4 * SECOND / attr->sample_freq &&
		 (attr->exclude_kernel || attr->exclude_user))
		buffer_printf(text, "the target's %.1f ms of CPU time were in %s, which was not sampled",
			      (double)own / 1e6, attr->exclude_kernel ? "the kernel" : "user space");
	else
		buffer_printf(
			text,
			"the run was too short for this rate, with %.1f ms of CPU time; give the target "
			"more work, or record with %s",
			(double)own / 1e6,
			cure_spell_rate((struct rate_change){ .for_analysis = context->plan->for_analysis,
							      .by_frequency = attr->freq }));
	return NULL;
}

static struct error *stop(void *state)
{
	struct no_samples *stage = state;
	struct stage_context *context = stage->base.context;
	const struct drain_totals *totals = &context->outcome->totals;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (context->has_failed || totals->samples || totals->lost || totals->dropped ||
	    notes_count(&context->warnings))
		return NULL;
	TRY(explain(stage, &text));
	stage_warn(&stage->base, CHUNK_WARNING, "nothing was sampled: %s", buffer_text(&text));
	TRY_ALLOC(!text.failed);
	return NULL;
}

const struct stage_ops no_samples_stage = { sizeof(struct no_samples), .open = open_stage, .arm = arm,
					    .stop = stop };
