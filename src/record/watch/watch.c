#include "record/watch/watch.h"

#include "base/clock.h"
#include "format/sample.h"
#include "record/system/proc.h"
#include "record/watch/process.h"
#include "record/watch/tracer.h"

/* Times are in nanoseconds. Credit is time too: it grows as time passes, and each hit takes HIT_SPACING. */
enum {
	HIT_SPACING = 400000,
	MOST_CREDIT = 64 * HIT_SPACING,
	LEAST_WINDOW_CREDIT = 10 * HIT_SPACING,
	WINDOW_CREDIT_SPREAD = 30 * HIT_SPACING,
	FIRST_LOOK =
		150000, /* after the breakpoints are switched on; it doubles while there is credit left */
	LONGEST_LOOK = 2000000,
	TURN = 5000000,
	STALE_DELAY = 1000000000
};

struct watch {
	const struct watch_request *request;
	struct target *target;
	struct notes *notes;
	struct record_sink next;
	struct watch_names names;
	struct slot_maker maker;
	struct event layout; /* of the samples */
	struct tracer tracer;
	VECTOR(struct watch_process) processes;

	bool is_on, is_checked, is_running;
	int64_t credit;
	uint64_t counted_until, look, turn, turn_end, reopening, next_search;
	uint32_t last_thread, timed_thread; /* that hit a breakpoint */
	uint64_t timed_delay, timed_at;
	bool was_limited, missed_calls, has_loops;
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

struct error *watch_adapt(const event_list *events, const struct scope *scope, bool switches_files,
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

struct error *watch_create(const struct watch_request *request, const struct counters *counters,
			   struct target *target, struct notes *notes, struct watch **watch)
{
	*watch = calloc(1, sizeof(**watch));
	TRY_ALLOC(*watch);
	**watch = (struct watch){
		request,	   target, notes, .names = { request }, .is_on = true, .credit = MOST_CREDIT,
		.look = FIRST_LOOK
	};
	slot_maker_start(&(*watch)->maker, counters);
	(*watch)->layout.attr = (*watch)->maker.attr;
	TRY_ALLOC(vector_resize(&(*watch)->names.states, request->count));
	return NULL;
}

void watch_describe(const struct watch *watch, struct writer_event *event)
{
	event->name = "function-entries";
	event->attr.type = watch->maker.attr.type;
	event->attr.config = watch->maker.attr.config;
	event->attr.bp_type = watch->maker.attr.bp_type;
	event->attr.bp_len = watch->maker.attr.bp_len;
}

static struct watch_process *find_process(const struct watch *watch, uint32_t pid)
{
	vector_for_each(process, &watch->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* `is_fresh` after a fork or an exec. */
static struct error *note_new_code(struct watch *watch, uint32_t pid, bool is_fresh)
{
	struct watch_process *process = find_process(watch, pid);

	if (!process)
		TRY_ALLOC(
			vector_push(&watch->processes, (struct watch_process){ pid, .has_new_code = true }));
	else if (is_fresh)
		watch_process_reset(process, &watch->maker);
	else
		process->has_new_code = true;
	return NULL;
}

/* The process may be gone before its mappings are read, and a name should not be called unknown for that. */
static struct error *note_binary(struct watch *watch, const struct mmap_record *mmap)
{
	struct user_mapping mapping = { .start = mmap->address,
					.size = mmap->length,
					.major = mmap->major,
					.minor = mmap->minor,
					.inode = mmap->inode,
					.path = mmap->path };
	struct watch_binary *binary;

	TRY(watch_names_binary(&watch->names, mmap->pid, &mapping, &binary));
	return note_new_code(watch, mmap->pid, false);
}

static struct error *observe(struct watch *watch, const struct record *record)
{
	struct mmap_record mmap;
	struct task_record task;
	struct lost_record lost;
	struct watch_process *process;

	if (record->type == PERF_RECORD_SAMPLE) {
		struct sample sample;

		watch->credit -= HIT_SPACING;
		if (!watch->last_thread && sample_decode(record, &watch->layout, &sample))
			watch->last_thread = sample.tid;
	} else if (record->type == PERF_RECORD_MMAP2 && record_read_mmap(record, &mmap)) {
		if (mmap.executable && mmap.inode)
			return note_binary(watch, &mmap);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		struct cursor body = record_body(record);

		return note_new_code(watch, cursor_u32(&body), true);
	} else if (record->type == PERF_RECORD_FORK && record_read_task(record, &task)) {
		if (task.pid == task.tid && task.time)
			return note_new_code(watch, task.pid, true);
	} else if (record->type == PERF_RECORD_EXIT && record_read_task(record, &task)) {
		process = find_process(watch, task.pid);
		if (process)
			process->is_leaving |= task.pid == task.tid;
		/* It came and went unseen. */
		watch->missed_calls |=
			process && process->has_new_code && !watch->tracer.target && !process->modules.count;
	} else if (record->type == PERF_RECORD_LOST && record_read_lost(record, &lost)) {
		watch->lost += lost.count;
		vector_for_each(each, &watch->processes)
			each->has_new_code = true;
	}
	return NULL;
}

static struct error *take(void *context, const void *records, size_t size)
{
	struct watch *watch = context;

	/* A running process has its breakpoints before the first pass, and a name must precede its samples.
	 */
	TRY(sink_flush(&watch->next, &watch->names.records));
	for (struct record record = { 0 }; records_next(records, size, &record);)
		TRY(observe(watch, &record));
	return sink_take(&watch->next, records, size);
}

static struct error *arm(struct watch *watch, struct watch_process *process)
{
	size_t count = process->addresses.count, shown = min_u64(count, WATCH_SLOTS);
	uint64_t addresses[WATCH_SLOTS];

	for (size_t i = 0; i < shown; i++)
		addresses[i] = process->addresses.items[(watch->turn * WATCH_SLOTS + i) % count];
	return watch_slots_set(&watch->maker, process->pid, process->slots, addresses, shown, watch->is_on);
}

static struct error *search(struct watch *watch, struct watch_process *process)
{
	size_t known = process->addresses.count;
	bool is_held = watch->request->every_call && watch->tracer.target && !process->is_settled,
	     is_fresh = !process->modules.count;

	TRY(watch_process_look(process, &watch->names));
	watch->has_loops |= process->has_loops;
	watch->missed_calls |=
		process->was_late || (watch->is_running && !is_held && process->addresses.count > known);
	if (watch->request->every_call && process->addresses.count > WATCH_SLOTS) {
		watch->missed_calls = true;
		notes_add(watch->notes,
			  "the functions have more than four entries, so they took turns; name fewer");
	}
	/* While it has one thread, no other can be born halfway through. */
	for (size_t i = 0; is_held && is_fresh && process->modules.count && i < watch->request->count; i++)
		if (!process->slots[i].fds.count)
			TRY(watch_slot_open(&watch->maker, process->pid, &process->slots[i]));

	/* Once the libraries are there, an ambiguous name is not worth a whole run. */
	if (process->has_libc && !watch->is_checked) {
		watch->is_checked = true;
		TRY(watch_names_check(&watch->names));
	}
	return NULL;
}

static bool has_ended(const struct watch_process *process)
{
	struct proc_status status;

	return process->is_leaving && (!proc_read_status(process->pid, &status) || status.process_ended);
}

static struct error *follow_processes(struct watch *watch, uint64_t now)
{
	bool is_due = now >= watch->next_search, is_holding = tracer_holds_any(&watch->tracer);

	if (is_due)
		watch->next_search = now + LONGEST_LOOK;
	for (size_t i = 0; i < watch->processes.count; i++) {
		struct watch_process *process = &watch->processes.items[i];

		if (is_due && has_ended(process)) {
			watch_process_reset(process, &watch->maker);
			*process = watch->processes.items[--watch->processes.count];
			i--;
			continue;
		}
		if (process->has_new_code || (process->has_unbound && (is_due || is_holding)) ||
		    (process->wants_jit && is_due))
			TRY(search(watch, process));
		if (!process->has_started && !process->is_settled)
			watch_process_note_call(process,
						tracer_calling_address(&watch->tracer, process->pid));
		TRY(arm(watch, process));
	}
	return NULL;
}

static bool takes_turns(const struct watch *watch)
{
	vector_for_each(process, &watch->processes)
		if (process->addresses.count > WATCH_SLOTS)
			return true;
	return false;
}

static void start_turn(struct watch *watch, uint64_t now)
{
	watch->is_on = true;
	watch->turn++;
	watch->turn_end = now + TURN / 2 + hash_u64(now) % TURN;
	watch->look = FIRST_LOOK;
}

/* Time that the target has spent waiting for a processor earns no credit. One thread stands for all. */
static int64_t take_delay(struct watch *watch, uint64_t now)
{
	uint64_t delay = proc_run_delay(watch->timed_thread);
	uint64_t gained = delay > watch->timed_delay && now - watch->timed_at < STALE_DELAY
				  ? delay - watch->timed_delay
				  : 0;

	watch->timed_delay =
		watch->timed_thread == watch->last_thread ? delay : proc_run_delay(watch->last_thread);
	watch->timed_thread = watch->last_thread;
	watch->timed_at = now;
	watch->last_thread = 0;
	return (int64_t)min_u64(gained, STALE_DELAY);
}

static void keep_to_budget(struct watch *watch, uint64_t now)
{
	watch->credit += (int64_t)(now - watch->counted_until);
	watch->counted_until = now;
	if (watch->credit > MOST_CREDIT || watch->request->every_call)
		watch->credit = MOST_CREDIT;
	watch->look = min_u64(2 * watch->look, LONGEST_LOOK);
	if (watch->is_on && watch->credit < 0) {
		watch->is_on = false;
		watch->was_limited = true;
		watch->credit -= take_delay(watch, now);
		watch->reopening =
			now - watch->credit + LEAST_WINDOW_CREDIT + hash_u64(now) % WINDOW_CREDIT_SPREAD;
	} else if (watch->is_on ? now >= watch->turn_end && takes_turns(watch) : now >= watch->reopening) {
		start_turn(watch, now);
	}
}

static bool needs_calls(void *context, uint32_t pid)
{
	const struct watch_process *process = find_process(context, pid);

	return !process || !process->is_settled;
}

/* Windows need the command held only until the loader has done its work. */
static bool is_done_holding(const struct watch *watch)
{
	const struct watch_process *process =
		watch->tracer.target ? find_process(watch, watch->target->pid) : NULL;

	return process && !watch->request->every_call && tracer_holds_any(&watch->tracer) &&
	       (process->is_settled || process->has_started);
}

static struct error *act(struct watch *watch)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	keep_to_budget(watch, now);
	TRY(follow_processes(watch, now));
	if (is_done_holding(watch))
		tracer_stop(&watch->tracer);
	tracer_resume(&watch->tracer, needs_calls, watch);
	return sink_flush(&watch->next, &watch->names.records);
}

static struct error *end_pass(void *context)
{
	struct watch *watch = context;

	TRY(act(watch));
	return sink_end_pass(&watch->next);
}

static struct error *end_round(void *context)
{
	struct watch *watch = context;

	TRY(act(watch));
	return sink_end_round(&watch->next);
}

static uint64_t patience(void *context)
{
	const struct watch *watch = context;

	return watch->is_on ? watch->look
			    : min_u64(watch->reopening - watch->counted_until, 4ULL * LONGEST_LOOK);
}

struct record_sink watch_sink(struct watch *watch, struct record_sink next)
{
	watch->next = next;
	return (struct record_sink){ take, end_round, watch, end_pass, patience };
}

/* A name that was not found is a note, or the error if none was. */
static struct error *account_for_names(struct watch *watch, bool may_yet_come)
{
	size_t found = 0;

	vector_for_each(state, &watch->names.states)
		found += state->is_found;
	for (size_t i = 0; i < watch->request->count; i++) {
		const struct watch_name *state = &watch->names.states.items[i];

		if (state->is_found && !state->was_placed)
			notes_add(watch->notes,
				  "%s was gone before its breakpoint was set; --every-call waits for that",
				  watch->request->names[i]);
		if (state->is_found)
			continue;

		struct error *error = watch_names_explain(&watch->names, i);

		if (!found && !may_yet_come && i + 1 == watch->request->count)
			return error;
		notes_add_error(watch->notes, error);
		if (may_yet_come)
			notes_add(watch->notes, "waiting for it to be loaded; Ctrl-C ends the wait");
	}
	return NULL;
}

struct error *watch_start(struct watch *watch)
{
	const struct scope *scope = watch->target->scope;

	watch->counted_until = clock_now(CLOCK_MONOTONIC);
	if (scope->kind == SCOPE_COMMAND && watch->request->every_call)
		notes_add_error(watch->notes, tracer_start(&watch->tracer, watch->target, true));
	else if (scope->kind == SCOPE_COMMAND)
		error_destroy(tracer_start(&watch->tracer, watch->target, false));
	vector_for_each(pid, &scope->pids)
		TRY(note_new_code(watch, *pid, true));
	TRY(follow_processes(watch, watch->counted_until));
	watch->is_running = true;
	return scope->pids.count ? account_for_names(watch, true) : NULL;
}

static void let_go(struct watch *watch)
{
	tracer_stop(&watch->tracer);
	vector_for_each(process, &watch->processes)
		watch_process_reset(process, &watch->maker);
	vector_free(&watch->processes);
}

struct error *watch_finish(struct watch *watch)
{
	CLEANUP(buffer_free) struct buffer record = { 0 };
	bool is_whole = watch->request->every_call && !watch->missed_calls && !watch->maker.missed_threads;

	let_go(watch);

	struct watch_end_chunk end = { is_whole && !watch->has_loops ? WATCH_EVERY_CALL
				       : watch->was_limited	     ? WATCH_WINDOWS
								     : WATCH_UNLIMITED,
				       0, max_u64(watch->lost, watch->maker.lost) };

	encode_chunk(&record, CHUNK_WATCH_END, WATCH_VERSION, &end, sizeof(end));
	TRY_ALLOC(!record.failed);
	TRY(sink_take(&watch->next, record.bytes, record.size));
	TRY(account_for_names(watch, false));
	if (watch->request->every_call && !is_whole)
		notes_add(watch->notes,
			  "some calls may have come before their breakpoint, so the counts are not exact; "
			  "that happens with JIT code, an IFUNC that is bound lazily (set LD_BIND_NOW=1), "
			  "and what a -p target loads or starts");
	if (watch->has_loops)
		notes_add(watch->notes,
			  "a function's first instruction is also the head of a loop, so its samples include "
			  "rounds of that loop; %s tells them from calls",
			  watch->request->every_call ? "with fewer functions, sonde" : "--every-call");
	if (watch->request->every_call && end.lost)
		notes_add(watch->notes,
			  "calls were lost, so the counts are not exact; give --record '-m 64M'");
	return watch_names_note_inlining(&watch->names, watch->notes);
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;
	let_go(watch);
	watch_names_free(&watch->names);
	free(watch);
}
