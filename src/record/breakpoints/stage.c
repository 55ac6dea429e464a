/* The stage behind `values --function`; record/breakpoints/breakpoints.h has its design. */
#include "base/clock.h"
#include "format/calls.h"
#include "record/breakpoints/state.h"
#include "record/breakpoints/stops.h"
#include "record/system/priority.h"
#include "record/system/program.h"

enum {
	STALE_EXEC = 100000000, /* nanoseconds */
	/* Where ring buffers are small, the depth of stacks is traded against the time to drain them. */
	WINDOW_IN_RING = 128,
	HITS_IN_RING = 16384,
	SHOWN_HITS_IN_RING = 1024,
	/* With larger copies, a hot function fills any ring buffer faster than it can be drained. */
	MAX_EVERY_CALL_COPY = 8192,
	SLOW_CALL_COPY_SIZE = 8192
};

/* Returns the option of `sonde record` that conflicts with breakpoints, or NULL. */
static const char *find_conflict(const event_list *events, const struct scope *scope,
				 const struct sampling *sampling, bool is_alone)
{
	const struct {
		bool is_given;
		const char *option;
	} conflicts[] = {
		{ is_alone && sampling->off_cpu, "--off-cpu" },
		{ is_alone && sampling->wall, "--wall" },
		{ is_alone && events->count, "-e" },
		{ is_alone && sampling->rate_given, "-F or -c" },
		{ scope->kind != SCOPE_COMMAND && (scope->kind != SCOPE_TASKS || scope->tids.count),
		  "another target than a command or -p" },
		{ scope->cpus.count, "-C" },
		{ sampling->delay, "--delay" },
		{ sampling->no_inherit, "--no-inherit" },
		{ sampling->kernel_only, "--all-kernel" },
		{ is_alone && sampling->fields.branches, "-b or -j" },
		{ sampling->clock != CLOCK_MONOTONIC, "-k" },
		{ is_alone && (sampling->stacks == STACKS_FRAME_POINTERS || sampling->stacks == STACKS_LBR),
		  "other stacks than --call-graph auto or dwarf" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].is_given)
			return conflicts[i].option;
	return NULL;
}

/* Makes the sampling fit for the dummy event, or refuses it. */
static struct error *prepare(void *state)
{
	struct breakpoints *stage = state;
	const struct record_plan *plan = stage->base.context->plan;
	struct sampling *sampling = &stage->base.context->sampling;

	stage->request = plan->breakpoints;
	stage->base.is_unneeded = !stage->request;
	if (!stage->request)
		return NULL;

	const char *conflict =
		rotation_switches(&plan->rotation) && !plan->window.memory
			? "--switch-output"
			: find_conflict(&plan->events, &plan->scope, sampling, !stage->request->with_samples);

	if (conflict && stage->request->with_samples)
		return error_with_cure(error_new(ERROR_USAGE,
						 "calls are timed by breakpoints, which do not go with %s",
						 conflict),
				       "leave that out");
	if (conflict)
		return error_with_cure(error_new(ERROR_USAGE,
						 "--function records nothing but calls, into one file, so it "
						 "does not go with %s",
						 conflict),
				       "leave that out");
	if (stage->request->with_samples) {
		sampling->call_copy_size =
			stage->request->only_times ? sizeof(uint64_t) : SLOW_CALL_COPY_SIZE;
		return NULL;
	}
	sampling->stacks = sampling->stacks == STACKS_NONE ? STACKS_AUTO : sampling->stacks;
	sampling->max_hit_copy = stage->request->every_call ? MAX_EVERY_CALL_COPY : SAMPLING_MAX_STACK_COPY;
	sampling->hits_in_ring = !stage->request->every_call	? WINDOW_IN_RING
				 : stage->request->wants_stacks ? SHOWN_HITS_IN_RING
								: HITS_IN_RING;
	sampling->default_event = DEFAULT_DUMMY;
	sampling->frequency = 0;
	sampling->period = 1;
	return NULL;
}

static struct error *open_stage(void *state)
{
	struct breakpoints *stage = state;
	struct stage_context *context = stage->base.context;
	const struct target *target = &context->target;
	const struct perf_event_attr *attr = &stage->tree.context.attr;

	vector_for_each(counter, &context->counters.events)
		if (counter->event.is_for_calls)
			stage->event = counter - context->counters.events.items;

	struct writer_event *event = &context->events.items[stage->event];

	if (target->scope->kind == SCOPE_COMMAND && program_changes_privileges(target->command[0]))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s is set-user-id, set-group-id or has capabilities, so the kernel would "
				  "remove its breakpoints",
				  target->command[0]),
			"run sonde itself with those privileges, as in `sudo sonde values ...`");
	stage->names = (struct breakpoint_names){ stage->request, .out = &stage->base.out };
	stage->names.plans.request = stage->request->capture;
	stage->tree.names = &stage->names;
	slot_context_init(&stage->tree.context, &context->counters, stage->event);
	stage->tree.context.keeps_ids = stage->request->returns;
	if (stage->request->returns)
		stage->costs = hit_costs_measure(attr);
	TRY_ALLOC(vector_resize(&stage->names.states, stage->request->count));
	if (stage->request->only_times)
		return NULL;
	/* Readers see a breakpoint in place of the dummy event. */
	event->name = CALL_EVENT;
	event->attr.type = attr->type;
	event->attr.config = attr->config;
	event->attr.bp_type = attr->bp_type;
	event->attr.bp_len = attr->bp_len;
	return NULL;
}

/* A segment stands alone, so it repeats the functions that are known. */
static struct error *start(void *state)
{
	struct breakpoints *stage = state;
	struct buffer *opening = &stage->base.context->opening;

	if (stage->request->returns)
		timed_functions_chunk_encode(opening,
					     (struct timed_functions_chunk){ stage->costs.breakpoint },
					     stage->request->names, stage->request->count);
	vector_for_each(chunk, &stage->names.announced.entries)
		encode_chunk(opening, CHUNK_WATCHED_FUNCTION, WATCH_VERSION, chunk->bytes, chunk->size);
	return NULL;
}

static struct error *observe(void *state, const struct sideband *sideband)
{
	struct breakpoints *stage = state;

	/* The process is caught before anything slow is done, since it runs on meanwhile. */
	if (sideband->kind == SIDEBAND_EXEC && clock_now(CLOCK_MONOTONIC) - sideband->time < STALE_EXEC)
		tracer_catch(&stage->tree.tracer, sideband->pid);
	if (sideband->kind == SIDEBAND_LOST) {
		stage->lost += sideband->lost.count;
		breakpoint_tree_rescan(&stage->tree);
	}
	return sideband_queue_push(&stage->queue, sideband);
}

static struct error *observe_sample(void *state, const struct sample_head *sample)
{
	struct breakpoints *stage = state;

	if (!stage->request->returns)
		hit_budget_charge(&stage->budget, sample->tid);
	return NULL;
}

struct error *breakpoints_take_code(struct breakpoints *stage, int32_t pid, const struct sonde_jit_code *code)
{
	vector_for_each(member, &stage->tree.members)
		if (member->process.pid == (uint32_t)pid)
			return breakpoint_process_take_code(&member->process, &stage->names, code);
	return NULL;
}

/* With returns, the calls stage closes the windows. */
static void keep_to_budget(struct breakpoints *stage, uint64_t now)
{
	struct hit_budget *budget = &stage->budget;

	hit_budget_earn(budget, now);
	if (!budget->is_on || stage->request->returns)
		return;
	if (budget->credit < 0)
		hit_budget_close(budget, now);
	else if (now >= budget->turn_end && breakpoint_tree_takes_turns(&stage->tree))
		hit_budget_start_turn(budget, now);
}

/*
 * A wrong expression is found as the loader maps its function. The program has then done nothing yet. It is
 * held, or still in the system call that maps it.
 */
static struct error *end_unstarted(struct breakpoints *stage, struct error *error)
{
	if (error && error->kind == ERROR_USAGE && stage->base.context->plan->scope.kind == SCOPE_COMMAND)
		vector_for_each(member, &stage->tree.members)
			if (!member->process.has_started &&
			    (tracer_holds(&stage->tree.tracer, member->process.pid) ||
			     tracer_follows_calls(&stage->tree.tracer, member->process.pid)))
				kill((pid_t)member->process.pid, SIGKILL);
	return error;
}

static struct error *end_pass(void *state)
{
	struct breakpoints *stage = state;

	TRY(sideband_queue_flush(&stage->queue, breakpoint_tree_apply, &stage->tree));

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	keep_to_budget(stage, now);
	TRY(end_unstarted(
		stage, breakpoint_tree_update(&stage->tree, now, stage->budget.turn, stage->budget.is_on)));
	/* Once the libraries are there, an ambiguous name is not worth a whole run. */
	if (stage->tree.has_libc && !stage->is_checked) {
		stage->is_checked = true;
		TRY(breakpoint_names_check(&stage->names));
	}
	return NULL;
}

static uint64_t timeout(void *state)
{
	const struct breakpoints *stage = state;

	return tracer_holds_any(&stage->tree.tracer) ? 0 : hit_budget_timeout(&stage->budget);
}

/* Adds a note for each name that was not found, or returns an error if no name was. */
static struct error *account_for_names(struct breakpoints *stage, bool may_yet_come)
{
	size_t found = 0;

	vector_for_each(state, &stage->names.states)
		found += state->is_found;
	for (size_t i = 0; i < stage->request->count; i++) {
		if (stage->names.states.items[i].is_found)
			continue;

		struct error *error = breakpoint_names_explain(&stage->names, i);

		if (!found && !may_yet_come && i + 1 == stage->request->count)
			return error;
		notes_add_error(stage->base.context->notes, error);
		if (may_yet_come)
			notes_add(stage->base.context->notes,
				  "waiting for it to be loaded; Ctrl-C ends the wait");
	}
	return NULL;
}

/* A descendant can exit at any moment, and is then no reason to fail. */
static struct error *attach_to_running(struct breakpoint_tree *tree, const struct scope *scope)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	TRY(scope_list_processes(scope, &pids));
	vector_for_each(pid, &pids) {
		struct error *error = breakpoint_tree_attach(tree, *pid);

		if (error && (u32_vector_has(&scope->pids, *pid) || error->kind == ERROR_NO_MEMORY))
			return error;
		error_destroy(error);
	}
	return NULL;
}

static struct error *arm(void *state)
{
	struct breakpoints *stage = state;
	struct stage_context *context = stage->base.context;
	const struct scope *scope = &context->plan->scope;
	struct breakpoint_tree *tree = &stage->tree;

	exec_notifier_open(&context->notifier, scope, context->target.pid, &context->machine.online_cpus);
	context->notifier.is_urgent = true;
	priority_shorten_slice();
	tracer_start(&tree->tracer, &context->target);
	if (scope->kind == SCOPE_COMMAND) {
		struct error *error = tracer_take_command(&tree->tracer, stage->request->every_call);

		stage->can_hold = !error;
		notes_add_error(stage->base.context->notes, error);
	}
	tree->context.attr.inherit_thread = tree->tracer.has_tree;
	TRY(attach_to_running(tree, scope));
	tree->start_time = clock_now(CLOCK_MONOTONIC);
	hit_budget_start(&stage->budget, stage->request, stage->costs.breakpoint, tree->start_time);
	TRY(breakpoint_tree_update(tree, tree->start_time, 0, true));
	if (!scope->pids.count)
		return NULL;
	TRY(breakpoint_names_check(&stage->names));
	/* Generated code is yet to be seen. */
	return stage->names.has_jit ? NULL : account_for_names(stage, true);
}

/* Lets the target go. It is an error if no name was found. */
static struct error *stop(void *state)
{
	struct breakpoints *stage = state;
	const struct breakpoint_misses *misses = &stage->tree.misses;
	bool every_call = stage->request->every_call;

	breakpoint_tree_end(&stage->tree);

	struct watch_end_chunk end = { every_call && !breakpoint_misses_any(misses) ? WATCH_EVERY_CALL
				       : stage->budget.was_limited		    ? WATCH_WINDOWS
										    : WATCH_UNLIMITED,
				       0, max_u64(stage->lost, stage->tree.context.lost) };

	encode_chunk(&stage->base.out, CHUNK_WATCH_END, WATCH_VERSION, &end, sizeof(end));
	TRY(stage_flush(&stage->base));
	TRY(account_for_names(stage, false));
	TRY(stage->base.context->has_failed ? NULL : breakpoint_names_check_expressions(&stage->names, true));
	stops_note(&stage->tree, stage->base.context->notes);
	breakpoint_misses_note(misses, every_call, stage->can_hold, stage->base.context->notes);
	if (every_call && end.lost)
		notes_add(stage->base.context->notes, "calls were lost, so the counts are not exact");
	return breakpoint_names_note_inlining(&stage->names, stage->base.context->notes);
}

static void destroy(void *state)
{
	struct breakpoints *stage = state;

	breakpoint_tree_end(&stage->tree);
	map_free(&stage->tree.context.ids);
	breakpoint_names_free(&stage->names);
	sideband_queue_free(&stage->queue);
}

const struct stage_ops breakpoints_stage = {
	sizeof(struct breakpoints),
	.prepare = prepare,
	.open = open_stage,
	.start = start,
	.arm = arm,
	.observe_sample = observe_sample,
	.observe = observe,
	.end_pass = end_pass,
	.timeout = timeout,
	.stop = stop,
	.destroy = destroy,
};
