/* The stage behind `values --function`; record/breakpoints/breakpoints.h has its design. */
#include "record/stages/stage.h"
#include "base/clock.h"
#include "record/breakpoints/tree.h"
#include "record/system/priority.h"
#include "record/system/proc.h"
#include "record/system/program.h"

/* Times are in nanoseconds. Credit is time too: it grows as time passes, and each hit takes HIT_SPACING. */
enum {
	HIT_SPACING = 400000,
	MAX_CREDIT = 64 * HIT_SPACING,
	MIN_WINDOW_CREDIT = 10 * HIT_SPACING,
	WINDOW_CREDIT_SPREAD = 30 * HIT_SPACING,
	/* The interval starts here when the breakpoints are switched on, and doubles while credit is left. */
	MIN_POLL_INTERVAL = 150000,
	MAX_POLL_INTERVAL = 2000000,
	TURN = 5000000,
	STALE_EXEC = 100000000,
	STALE_DELAY = 1000000000
};

struct breakpoints {
	struct stage base;
	const struct breakpoint_request *request;
	struct breakpoint_names names;
	struct breakpoint_tree tree;
	struct sideband_queue queue;

	bool is_on, is_checked, can_hold;
	int64_t credit;
	uint64_t counted_until, poll_interval, turn, turn_end, reopening;
	uint32_t last_thread, timed_thread; /* that hit a breakpoint */
	uint64_t timed_delay, timed_at;
	bool was_limited;
	uint64_t lost;
};

/* Returns the option of `sonde record` that conflicts with breakpoints, or NULL. */
static const char *find_conflict(const event_list *events, const struct scope *scope,
				 const struct sampling *sampling)
{
	const struct {
		bool is_given;
		const char *option;
	} conflicts[] = {
		{ sampling->off_cpu, "--off-cpu" },
		{ sampling->wall, "--wall" },
		{ events->count, "-e" },
		{ sampling->rate_given, "-F or -c" },
		{ scope->kind != SCOPE_COMMAND && (scope->kind != SCOPE_TASKS || scope->tids.count),
		  "another target than a command or -p" },
		{ scope->cpus.count, "-C" },
		{ sampling->delay, "--delay" },
		{ sampling->no_inherit, "--no-inherit" },
		{ sampling->kernel_only, "--all-kernel" },
		{ sampling->fields.branches, "-b or -j" },
		{ sampling->clock != CLOCK_MONOTONIC, "-k" },
		{ sampling->stacks != STACKS_DWARF, "other stacks than --call-graph dwarf,SIZE" },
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

	const char *conflict = rotation_switches(&plan->rotation)
				       ? "--switch-output"
				       : find_conflict(&plan->events, &plan->scope, sampling);

	if (conflict)
		return error_with_cure(error_new(ERROR_USAGE,
						 "--function records nothing but calls, into one file, so it "
						 "does not go with %s",
						 conflict),
				       "take that out of --record");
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
	struct writer_event *event = context->events.items;

	if (target->scope->kind == SCOPE_COMMAND && program_changes_privileges(target->command[0]))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s is set-user-id, set-group-id or has capabilities, so the kernel would "
				  "remove its breakpoints",
				  target->command[0]),
			"run sonde itself with those privileges, as in `sudo sonde values ...`");
	stage->names = (struct breakpoint_names){ stage->request, .out = &stage->base.out };
	stage->tree.names = &stage->names;
	stage->is_on = true;
	stage->credit = MAX_CREDIT;
	stage->poll_interval = MIN_POLL_INTERVAL;
	slot_context_init(&stage->tree.context, &context->counters);
	/* Readers see a breakpoint in place of the dummy event. */
	event->name = "function-entries";
	event->attr.type = attr->type;
	event->attr.config = attr->config;
	event->attr.bp_type = attr->bp_type;
	event->attr.bp_len = attr->bp_len;
	TRY_ALLOC(vector_resize(&stage->names.states, stage->request->count));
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

	stage->credit -= HIT_SPACING;
	if (!stage->last_thread)
		stage->last_thread = sample->tid;
	return NULL;
}

struct error *breakpoints_take_code(struct breakpoints *stage, int32_t pid, const struct sonde_jit_code *code)
{
	vector_for_each(member, &stage->tree.members)
		if (member->process.pid == (uint32_t)pid)
			return breakpoint_process_take_code(&member->process, &stage->names, code);
	return NULL;
}

static void start_turn(struct breakpoints *stage, uint64_t now)
{
	stage->is_on = true;
	stage->turn++;
	stage->turn_end = now + TURN / 2 + hash_u64(now) % TURN;
	stage->poll_interval = MIN_POLL_INTERVAL;
}

/* Time that the target has spent waiting for a CPU earns no credit. One thread stands for all. */
static int64_t take_delay(struct breakpoints *stage, uint64_t now)
{
	uint64_t delay = proc_run_delay(stage->timed_thread);
	uint64_t gained = delay > stage->timed_delay && now - stage->timed_at < STALE_DELAY
				  ? delay - stage->timed_delay
				  : 0;

	stage->timed_delay =
		stage->timed_thread == stage->last_thread ? delay : proc_run_delay(stage->last_thread);
	stage->timed_thread = stage->last_thread;
	stage->timed_at = now;
	stage->last_thread = 0;
	return (int64_t)min_u64(gained, STALE_DELAY);
}

static void keep_to_budget(struct breakpoints *stage, uint64_t now)
{
	stage->credit += (int64_t)(now - stage->counted_until);
	stage->counted_until = now;
	if (stage->credit > MAX_CREDIT || stage->request->every_call)
		stage->credit = MAX_CREDIT;
	stage->poll_interval = min_u64(2 * stage->poll_interval, MAX_POLL_INTERVAL);
	if (stage->is_on && stage->credit < 0) {
		stage->is_on = false;
		stage->was_limited = true;
		stage->credit -= take_delay(stage, now);
		stage->reopening =
			now - stage->credit + MIN_WINDOW_CREDIT + hash_u64(now) % WINDOW_CREDIT_SPREAD;
	} else if (stage->is_on ? now >= stage->turn_end && breakpoint_tree_takes_turns(&stage->tree)
				: now >= stage->reopening) {
		start_turn(stage, now);
	}
}

static struct error *end_pass(void *state)
{
	struct breakpoints *stage = state;

	TRY(sideband_queue_flush(&stage->queue, breakpoint_tree_apply, &stage->tree));

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	keep_to_budget(stage, now);
	TRY(breakpoint_tree_update(&stage->tree, now, stage->turn, stage->is_on));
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

	return stage->is_on ? stage->poll_interval
			    : min_u64(stage->reopening - stage->counted_until, 4ULL * MAX_POLL_INTERVAL);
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
	stage->counted_until = tree->start_time = clock_now(CLOCK_MONOTONIC);
	TRY(breakpoint_tree_update(tree, stage->counted_until, stage->turn, stage->is_on));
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
				       : stage->was_limited			    ? WATCH_WINDOWS
										    : WATCH_UNLIMITED,
				       0, max_u64(stage->lost, stage->tree.context.lost) };

	encode_chunk(&stage->base.out, CHUNK_WATCH_END, WATCH_VERSION, &end, sizeof(end));
	TRY(stage_flush(&stage->base));
	TRY(account_for_names(stage, false));
	breakpoint_misses_note(misses, every_call, stage->can_hold, stage->base.context->notes);
	if (every_call && end.lost)
		notes_add(stage->base.context->notes, "calls were lost, so the counts are not exact");
	return breakpoint_names_note_inlining(&stage->names, stage->base.context->notes);
}

static void destroy(void *state)
{
	struct breakpoints *stage = state;

	breakpoint_tree_end(&stage->tree);
	breakpoint_names_free(&stage->names);
	sideband_queue_free(&stage->queue);
}

const struct stage_ops breakpoints_stage = {
	sizeof(struct breakpoints),
	.prepare = prepare,
	.open = open_stage,
	.arm = arm,
	.observe_sample = observe_sample,
	.observe = observe,
	.end_pass = end_pass,
	.timeout = timeout,
	.stop = stop,
	.destroy = destroy,
};
