#include "record/watch/watch.h"

#include "base/clock.h"
#include "format/sample.h"
#include "record/binaries/exec_bell.h"
#include "record/system/priority.h"
#include "record/system/proc.h"
#include "record/system/program.h"
#include "record/watch/family.h"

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
	STALE_EXEC = 100000000,
	STALE_DELAY = 1000000000
};

/* A record about a task or its code. */
struct news {
	uint64_t time;
	size_t offset, size;
};

struct watch {
	const struct watch_request *request;
	struct target *target;
	struct notes *notes;
	struct record_sink next;
	struct watch_names names;
	struct watch_family family;
	struct exec_bell bell;
	struct event layout; /* of the records */
	VECTOR(struct news) news; /* of this pass, since each ring is in order only by itself */
	struct buffer news_bytes;

	bool is_on, is_checked, can_hold;
	int64_t credit;
	uint64_t counted_until, look, turn, turn_end, reopening;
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
	if (target->scope->kind == SCOPE_COMMAND && program_changes_privileges(target->command[0]))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s is set-user-id, set-group-id or has capabilities, so the kernel would "
				  "remove its breakpoints",
				  target->command[0]),
			"run sonde itself with those privileges, as in `sudo sonde values ...`");
	*watch = calloc(1, sizeof(**watch));
	TRY_ALLOC(*watch);
	**watch = (struct watch){
		request,	   target, notes, .names = { request }, .is_on = true, .credit = MOST_CREDIT,
		.look = FIRST_LOOK
	};
	(*watch)->family.names = &(*watch)->names;
	slot_maker_start(&(*watch)->family.maker, counters);
	(*watch)->layout.attr = (*watch)->family.maker.attr;
	TRY_ALLOC(vector_resize(&(*watch)->names.states, request->count));
	return NULL;
}

void watch_describe(const struct watch *watch, struct writer_event *event)
{
	event->name = "function-entries";
	event->attr.type = watch->layout.attr.type;
	event->attr.config = watch->layout.attr.config;
	event->attr.bp_type = watch->layout.attr.bp_type;
	event->attr.bp_len = watch->layout.attr.bp_len;
}

static struct error *keep_news(struct watch *watch, const struct record *record)
{
	/* A record ends: time, cpu, [identifier]. */
	size_t from_end = sizeof(uint64_t) * (event_samples(&watch->layout, PERF_SAMPLE_IDENTIFIER) ? 3 : 2);
	struct news news = { load_u64(record->bytes + record->size - from_end, false), watch->news_bytes.size,
			     record->size };
	struct comm_record comm;

	/* Before anything slow is done, since the process runs on meanwhile. */
	if (record->type == PERF_RECORD_COMM && record_read_comm(record, &comm) && comm.exec &&
	    clock_now(CLOCK_MONOTONIC) - news.time < STALE_EXEC)
		tracer_catch(&watch->family.tracer, comm.pid);
	buffer_append(&watch->news_bytes, record->bytes, record->size);
	TRY_ALLOC(!watch->news_bytes.failed && vector_push(&watch->news, news));
	return NULL;
}

static struct error *observe(struct watch *watch, const struct record *record)
{
	struct sample sample;
	struct lost_record lost;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		watch->credit -= HIT_SPACING;
		if (!watch->last_thread && sample_decode(record, &watch->layout, &sample))
			watch->last_thread = sample.tid;
		return NULL;
	case PERF_RECORD_LOST:
		watch->lost += record_read_lost(record, &lost) ? lost.count : 0;
		watch_family_doubt(&watch->family);
		return NULL;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		return keep_news(watch, record);
	default:
		return NULL;
	}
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

static int by_time(const void *left, const void *right)
{
	const struct news *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

static struct error *pass_news(struct watch *watch)
{
	vector_sort(&watch->news, by_time);
	vector_for_each(news, &watch->news) {
		struct record record = { 0 };

		if (records_next(watch->news_bytes.bytes + news->offset, news->size, &record))
			TRY(watch_family_note(&watch->family, &record, news->time));
	}
	watch->news.count = watch->news_bytes.size = 0;
	return NULL;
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
	} else if (watch->is_on ? now >= watch->turn_end && watch_family_takes_turns(&watch->family)
				: now >= watch->reopening) {
		start_turn(watch, now);
	}
}

static struct error *act(struct watch *watch)
{
	TRY(pass_news(watch));

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	keep_to_budget(watch, now);
	TRY(watch_family_update(&watch->family, now, watch->turn, watch->is_on));
	/* Once the libraries are there, an ambiguous name is not worth a whole run. */
	if (watch->family.has_libc && !watch->is_checked) {
		watch->is_checked = true;
		TRY(watch_names_check(&watch->names));
	}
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
	return (struct record_sink){ take, end_round, watch, end_pass, patience, &watch->bell };
}

/* A name that was not found is a note, or the error if none was. */
static struct error *account_for_names(struct watch *watch, bool may_yet_come)
{
	size_t found = 0;

	vector_for_each(state, &watch->names.states)
		found += state->is_found;
	for (size_t i = 0; i < watch->request->count; i++) {
		if (watch->names.states.items[i].is_found)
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

struct error *watch_start(struct watch *watch, const u32_vector *cpus)
{
	const struct scope *scope = watch->target->scope;
	struct watch_family *family = &watch->family;

	exec_bell_open(&watch->bell, scope, watch->target->pid, cpus);
	priority_shorten_slice();
	tracer_start(&family->tracer, watch->target);
	if (scope->kind == SCOPE_COMMAND) {
		struct error *error = tracer_take_command(&family->tracer, watch->request->every_call);

		watch->can_hold = !error;
		notes_add_error(watch->notes, error);
	}
	family->maker.attr.inherit_thread = family->tracer.has_family;
	vector_for_each(pid, &scope->pids)
		TRY(watch_family_attach(family, *pid));
	watch->counted_until = family->start_time = clock_now(CLOCK_MONOTONIC);
	TRY(watch_family_update(family, watch->counted_until, watch->turn, watch->is_on));
	if (!scope->pids.count)
		return NULL;
	TRY(watch_names_check(&watch->names));
	return account_for_names(watch, true);
}

struct error *watch_finish(struct watch *watch)
{
	CLEANUP(buffer_free) struct buffer record = { 0 };
	const struct watch_misses *misses = &watch->family.misses;
	bool every_call = watch->request->every_call;

	watch_family_end(&watch->family);

	struct watch_end_chunk end = { every_call && !watch_misses_any(misses) ? WATCH_EVERY_CALL
				       : watch->was_limited		       ? WATCH_WINDOWS
									       : WATCH_UNLIMITED,
				       0, max_u64(watch->lost, watch->family.maker.lost) };

	encode_chunk(&record, CHUNK_WATCH_END, WATCH_VERSION, &end, sizeof(end));
	TRY(sink_flush(&watch->next, &record));
	TRY(account_for_names(watch, false));
	watch_misses_note(misses, every_call, watch->can_hold, watch->notes);
	if (every_call && end.lost)
		notes_add(watch->notes, "calls were lost, so the counts are not exact");
	return watch_names_note_inlining(&watch->names, watch->notes);
}

void watch_destroy(struct watch *watch)
{
	if (!watch)
		return;
	watch_family_end(&watch->family);
	exec_bell_close(&watch->bell);
	watch_names_free(&watch->names);
	vector_free(&watch->news);
	buffer_free(&watch->news_bytes);
	free(watch);
}
