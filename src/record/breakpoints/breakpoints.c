#include "record/breakpoints/breakpoints.h"

#include "base/clock.h"
#include "format/sample.h"
#include "record/breakpoints/tree.h"
#include "record/counters/exec_notifier.h"
#include "record/system/priority.h"
#include "record/system/proc.h"
#include "record/system/program.h"

/* Times are in nanoseconds. Credit is time too: it grows as time passes, and each hit takes HIT_SPACING. */
enum {
	HIT_SPACING = 400000,
	CREDIT_MAX = 64 * HIT_SPACING,
	WINDOW_CREDIT_MIN = 10 * HIT_SPACING,
	WINDOW_CREDIT_SPREAD = 30 * HIT_SPACING,
	POLL_INTERVAL_MIN =
		150000, /* after the breakpoints are switched on; it doubles while there is credit left */
	POLL_INTERVAL_MAX = 2000000,
	TURN = 5000000,
	STALE_EXEC = 100000000,
	STALE_DELAY = 1000000000
};

/* A record about a task or its code. */
struct queued_record {
	uint64_t time;
	size_t offset, size;
};

struct breakpoints {
	const struct breakpoint_request *request;
	struct target *target;
	struct notes *notes;
	struct record_sink next;
	struct breakpoint_names names;
	struct breakpoint_tree tree;
	struct exec_notifier notifier;
	struct event layout; /* of the records */
	/* Of this pass, since each ring buffer is in order only by itself. */
	VECTOR(struct queued_record) news;
	struct buffer news_bytes;

	bool is_on, is_checked, can_hold;
	int64_t credit;
	uint64_t counted_until, poll_interval, turn, turn_end, reopening;
	uint32_t last_thread, timed_thread; /* that hit a breakpoint */
	uint64_t timed_delay, timed_at;
	bool was_limited;
	uint64_t lost;
};

/* The option of `sonde record` that breakpoints cannot go with, or NULL. */
static const char *find_conflict(const event_list *events, const struct scope *scope,
				 const struct sampling *sampling)
{
	const struct {
		bool is_given;
		const char *option;
	} conflicts[] = {
		{ sampling->off_cpu, "--off-cpu" },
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

struct error *breakpoints_adapt(const event_list *events, const struct scope *scope, bool switches_files,
				struct sampling *sampling)
{
	const char *conflict = switches_files ? "--switch-output" : find_conflict(events, scope, sampling);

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

struct error *breakpoints_create(const struct breakpoint_request *request, const struct counters *counters,
				 struct target *target, struct notes *notes, struct breakpoints **stage)
{
	if (target->scope->kind == SCOPE_COMMAND && program_changes_privileges(target->command[0]))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s is set-user-id, set-group-id or has capabilities, so the kernel would "
				  "remove its breakpoints",
				  target->command[0]),
			"run sonde itself with those privileges, as in `sudo sonde values ...`");
	*stage = calloc(1, sizeof(**stage));
	TRY_ALLOC(*stage);
	**stage = (struct breakpoints){ request,
					target,
					notes,
					.names = { request },
					.is_on = true,
					.credit = CREDIT_MAX,
					.poll_interval = POLL_INTERVAL_MIN };
	(*stage)->tree.names = &(*stage)->names;
	slot_context_init(&(*stage)->tree.context, counters);
	(*stage)->layout.attr = (*stage)->tree.context.attr;
	TRY_ALLOC(vector_resize(&(*stage)->names.states, request->count));
	return NULL;
}

void breakpoints_describe(const struct breakpoints *stage, struct writer_event *event)
{
	event->name = "function-entries";
	event->attr.type = stage->layout.attr.type;
	event->attr.config = stage->layout.attr.config;
	event->attr.bp_type = stage->layout.attr.bp_type;
	event->attr.bp_len = stage->layout.attr.bp_len;
}

static struct error *keep_news(struct breakpoints *stage, const struct record *record)
{
	/* A record ends: time, cpu, [identifier]. */
	size_t from_end = sizeof(uint64_t) * (event_samples(&stage->layout, PERF_SAMPLE_IDENTIFIER) ? 3 : 2);
	struct queued_record news = { load_u64(record->bytes + record->size - from_end, false),
				      stage->news_bytes.size, record->size };
	struct comm_record comm;

	/* Before anything slow is done, since the process runs on meanwhile. */
	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec &&
	    clock_now(CLOCK_MONOTONIC) - news.time < STALE_EXEC)
		tracer_catch(&stage->tree.tracer, comm.pid);
	buffer_append(&stage->news_bytes, record->bytes, record->size);
	TRY_ALLOC(!stage->news_bytes.failed && vector_push(&stage->news, news));
	return NULL;
}

static struct error *observe(struct breakpoints *stage, const struct record *record)
{
	struct sample sample;
	struct lost_record lost;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		stage->credit -= HIT_SPACING;
		if (!stage->last_thread && sample_decode(record, &stage->layout, &sample))
			stage->last_thread = sample.tid;
		return NULL;
	case PERF_RECORD_LOST:
		stage->lost += record_read_lost(record, &lost) ? lost.count : 0;
		breakpoint_tree_rescan(&stage->tree);
		return NULL;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		return keep_news(stage, record);
	default:
		return NULL;
	}
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct breakpoints *stage = context;

	/*
	 * A running process has its breakpoints before the first pass, and a name must precede its samples.
	 */
	TRY(sink_flush(&stage->next, &stage->names.records));
	for (struct record record = { 0 }; records_next(records, size, &record);)
		TRY(observe(stage, &record));
	return sink_take(&stage->next, records, size);
}

static int by_time(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

static struct error *pass_news(struct breakpoints *stage)
{
	vector_sort(&stage->news, by_time);
	vector_for_each(news, &stage->news) {
		struct record record = { 0 };

		if (records_next(stage->news_bytes.bytes + news->offset, news->size, &record))
			TRY(breakpoint_tree_note(&stage->tree, &record, news->time));
	}
	stage->news.count = stage->news_bytes.size = 0;
	return NULL;
}

static void start_turn(struct breakpoints *stage, uint64_t now)
{
	stage->is_on = true;
	stage->turn++;
	stage->turn_end = now + TURN / 2 + hash_u64(now) % TURN;
	stage->poll_interval = POLL_INTERVAL_MIN;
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
	if (stage->credit > CREDIT_MAX || stage->request->every_call)
		stage->credit = CREDIT_MAX;
	stage->poll_interval = min_u64(2 * stage->poll_interval, POLL_INTERVAL_MAX);
	if (stage->is_on && stage->credit < 0) {
		stage->is_on = false;
		stage->was_limited = true;
		stage->credit -= take_delay(stage, now);
		stage->reopening =
			now - stage->credit + WINDOW_CREDIT_MIN + hash_u64(now) % WINDOW_CREDIT_SPREAD;
	} else if (stage->is_on ? now >= stage->turn_end && breakpoint_tree_takes_turns(&stage->tree)
				: now >= stage->reopening) {
		start_turn(stage, now);
	}
}

static struct error *act(struct breakpoints *stage)
{
	TRY(pass_news(stage));

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	keep_to_budget(stage, now);
	TRY(breakpoint_tree_update(&stage->tree, now, stage->turn, stage->is_on));
	/* Once the libraries are there, an ambiguous name is not worth a whole run. */
	if (stage->tree.has_libc && !stage->is_checked) {
		stage->is_checked = true;
		TRY(breakpoint_names_check(&stage->names));
	}
	return sink_flush(&stage->next, &stage->names.records);
}

static struct error *end_pass(void *context)
{
	struct breakpoints *stage = context;

	TRY(act(stage));
	return sink_end_pass(&stage->next);
}

static struct error *end_round(void *context)
{
	struct breakpoints *stage = context;

	TRY(act(stage));
	return sink_end_round(&stage->next);
}

static uint64_t timeout(void *context)
{
	const struct breakpoints *stage = context;

	return stage->is_on ? stage->poll_interval
			    : min_u64(stage->reopening - stage->counted_until, 4ULL * POLL_INTERVAL_MAX);
}

struct record_sink breakpoints_sink(struct breakpoints *stage, struct record_sink next)
{
	stage->next = next;
	return (struct record_sink){ take, end_round, stage, end_pass, timeout, &stage->notifier };
}

/* A name that was not found is a note, or the error if none was. */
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
		notes_add_error(stage->notes, error);
		if (may_yet_come)
			notes_add(stage->notes, "waiting for it to be loaded; Ctrl-C ends the wait");
	}
	return NULL;
}

struct error *breakpoints_start(struct breakpoints *stage, const u32_vector *cpus)
{
	const struct scope *scope = stage->target->scope;
	struct breakpoint_tree *tree = &stage->tree;

	exec_notifier_open(&stage->notifier, scope, stage->target->pid, cpus);
	priority_shorten_slice();
	tracer_start(&tree->tracer, stage->target);
	if (scope->kind == SCOPE_COMMAND) {
		struct error *error = tracer_take_command(&tree->tracer, stage->request->every_call);

		stage->can_hold = !error;
		notes_add_error(stage->notes, error);
	}
	tree->context.attr.inherit_thread = tree->tracer.has_tree;
	vector_for_each(pid, &scope->pids)
		TRY(breakpoint_tree_attach(tree, *pid));
	stage->counted_until = tree->start_time = clock_now(CLOCK_MONOTONIC);
	TRY(breakpoint_tree_update(tree, stage->counted_until, stage->turn, stage->is_on));
	if (!scope->pids.count)
		return NULL;
	TRY(breakpoint_names_check(&stage->names));
	return account_for_names(stage, true);
}

struct error *breakpoints_finish(struct breakpoints *stage)
{
	CLEANUP(buffer_free) struct buffer record = { 0 };
	const struct breakpoint_misses *misses = &stage->tree.misses;
	bool every_call = stage->request->every_call;

	breakpoint_tree_end(&stage->tree);

	struct watch_end_chunk end = { every_call && !breakpoint_misses_any(misses) ? WATCH_EVERY_CALL
				       : stage->was_limited			    ? WATCH_WINDOWS
										    : WATCH_UNLIMITED,
				       0, max_u64(stage->lost, stage->tree.context.lost) };

	encode_chunk(&record, CHUNK_WATCH_END, WATCH_VERSION, &end, sizeof(end));
	TRY(sink_flush(&stage->next, &record));
	TRY(account_for_names(stage, false));
	breakpoint_misses_note(misses, every_call, stage->can_hold, stage->notes);
	if (every_call && end.lost)
		notes_add(stage->notes, "calls were lost, so the counts are not exact");
	return breakpoint_names_note_inlining(&stage->names, stage->notes);
}

void breakpoints_destroy(struct breakpoints *stage)
{
	if (!stage)
		return;
	breakpoint_tree_end(&stage->tree);
	exec_notifier_close(&stage->notifier);
	breakpoint_names_free(&stage->names);
	vector_free(&stage->news);
	buffer_free(&stage->news_bytes);
	free(stage);
}
