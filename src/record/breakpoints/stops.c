#include "record/breakpoints/stops.h"

#include "base/clock.h"
#include "base/text.h"
#include "image/names.h"
#include "record/counters/open.h"
#include "record/system/proc.h"

enum {
	/* A program that is to be debugged or to gain privileges mostly says so within this many calls. */
	WATCHED_SYSTEM_CALLS = 128,
	/* A window opens each descriptor by a call of its own. */
	MAX_WINDOW_DESCRIPTORS = 4096,
	SPARE_DESCRIPTORS = 256
};

static struct error *note_leak_checker(void *context, const char *name, struct elf_address start)
{
	(void)start;
	*(bool *)context |= text_starts_with(name, "__lsan_do_leak_check");
	return NULL;
}

/* LeakSanitizer traces its own process as that exits, and fails it if it cannot. */
static struct error *find_leak_checker(const struct breakpoint_process *process, bool *has_one)
{
	vector_for_each(module, &process->modules) {
		struct breakpoint_binary *binary = module->binary;

		if (!binary->knows_leak_checker)
			TRY(image_visit_symbols(binary->image, note_leak_checker, &binary->has_leak_checker));
		binary->knows_leak_checker = true;
		*has_one |= binary->has_leak_checker;
	}
	return NULL;
}

static void refuse(struct breakpoint_tree *tree, struct breakpoint_group *group, enum stop_refusal reason)
{
	group->refuses_stops = true;
	tree->stop_refusals |= 1U << reason;
}

/* A goroutine can return in another thread. */
static bool watches_go(const struct breakpoint_tree *tree, const struct breakpoint_process *process)
{
	vector_for_each(address, &process->addresses) {
		const struct breakpoint_place *place = map_get(&tree->names->places, address);

		if (place && place->is_go)
			return true;
	}
	return false;
}

/* Adds the addresses at which the member needs stops to `rule`. */
static struct error *add_needs(struct breakpoint_tree *tree, struct breakpoint_group *group,
			       struct breakpoint_member *member, struct stop_rule *rule)
{
	bool has_leak_checker = false;

	vector_for_each(entry, &member->process.planned) {
		if (entry->plan->at_entry.needs_stop)
			TRY(breakpoint_add_address(&rule->entries, entry->address));
		rule->at_returns |= tree->names->request->returns && entry->plan->at_exit.needs_stop;
	}
	/*
	 * A return address gets its breakpoint while the thread waits at the entry, so no call is too short.
	 */
	vector_for_each(address, &member->process.addresses)
		if (member->process.lacks_exits && tree->names->request->every_call)
			TRY(breakpoint_add_address(&rule->entries, *address));
	/* After a return, the call around it gets the breakpoint. */
	group->wants_own_places |= member->process.lacks_exits && tree->names->request->every_call &&
				   !watches_go(tree, &member->process);
	rule->at_returns |= group->wants_own_places;
	vector_for_each(address, &member->process.addresses)
		TRY(rule->at_returns ? breakpoint_add_address(&rule->no_returns, *address) : NULL);
	if (tree->tracer.has_tree || group->refuses_stops || (!rule->entries.count && !rule->at_returns))
		return NULL;
	/* The target of -p is long past its start. */
	if (!member->since) {
		member->process.has_started = true;
		member->system_calls = WATCHED_SYSTEM_CALLS;
	}
	TRY(find_leak_checker(&member->process, &has_leak_checker));
	if (has_leak_checker || tracer_would_hinder(&tree->tracer, member->process.pid))
		refuse(tree, group, STOPS_WOULD_HINDER);
	member->system_calls +=
		member->process.has_started && tracer_calling_address(&tree->tracer, member->process.pid);
	return NULL;
}

/* A server may have thousands of threads, and each needs a descriptor for each slot and CPU. */
static bool has_room(const struct breakpoint_tree *tree, size_t more_threads)
{
	size_t each = (tree->tracer.tracees.count + more_threads) * tree->context.counters->rings.count;

	return (tree->names->request->every_call || each <= MAX_WINDOW_DESCRIPTORS) &&
	       descriptor_limit_allows((BREAKPOINT_SLOTS + 2) * each + SPARE_DESCRIPTORS);
}

static struct error *take_hold(struct breakpoint_tree *tree, struct breakpoint_group *group)
{
	vector_for_each(pid, &group->slots.pids) {
		CLEANUP(vector_cleanup) u32_vector tids = { 0 };
		int errnum = 0;

		TRY(proc_list_threads(*pid, &tids));
		if (!has_room(tree, tids.count))
			refuse(tree, group, STOPS_TOO_MANY);
		else
			TRY(tracer_take_process(&tree->tracer, *pid, &errnum));
		if (errnum)
			refuse(tree, group, STOPS_DENIED);
	}
	return NULL;
}

static bool rules_are_equal(const struct stop_rule *a, const struct stop_rule *b)
{
	return a->at_returns == b->at_returns && a->entries.count == b->entries.count &&
	       (!a->entries.count ||
		!memcmp(a->entries.items, b->entries.items, a->entries.count * sizeof(uint64_t)));
}

static struct error *follow_rule(struct breakpoint_tree *tree, struct breakpoint_group *group,
				 struct stop_rule *rule)
{
	struct breakpoint_slots *slots = &group->slots;
	bool is_wanted = rule->entries.count || rule->at_returns;

	if (is_wanted && !group->refuses_stops && slots->tracer && tree->tracer.born.count &&
	    !has_room(tree, 0))
		refuse(tree, group, STOPS_TOO_MANY);
	if (is_wanted && !group->refuses_stops && !slots->tracer)
		TRY(take_hold(tree, group));
	if (!is_wanted || group->refuses_stops)
		rule->entries.count = rule->at_returns = 0;

	bool stops = rule->entries.count || rule->at_returns, has_changed = stops != (slots->tracer != NULL);

	if (has_changed) {
		/* Other threads run on while the breakpoints are made anew. */
		slots->misses |=
			(uint32_t)(slots->items->is_on && tracer_runs_any(&tree->tracer, &slots->pids))
			<< MISS_THREADS;
		breakpoint_slots_close(&tree->context, slots);
		slots->tracer = stops ? &tree->tracer : NULL;
	}
	if (!stops && (has_changed || group->refuses_stops) && !tree->tracer.has_tree)
		vector_for_each(pid, &slots->pids)
			tracer_give_back(&tree->tracer, *pid);
	if (!rules_are_equal(rule, &slots->rule))
		group->stops_since = UINT64_MAX;
	stop_rule_free(&slots->rule);
	slots->rule = *rule;
	*rule = (struct stop_rule){ 0 };
	tree->has_stops |= stops;
	return stops ? breakpoint_slots_follow_threads(&tree->context, slots) : NULL;
}

static struct error *update_group(struct breakpoint_tree *tree, struct breakpoint_group *group)
{
	struct stop_rule rule = { 0 };
	struct error *error = NULL;

	group->wants_own_places = false;
	vector_for_each(member, &tree->members)
		if (!error && member->group == group->id)
			error = add_needs(tree, group, member, &rule);
	error = error ?: follow_rule(tree, group, &rule);
	stop_rule_free(&rule);
	return error;
}

struct error *stops_update(struct breakpoint_tree *tree)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	vector_for_each(group, &tree->groups) {
		TRY(tree->names->plans.functions.values.count ? update_group(tree, group) : NULL);
		group->stops_since = min_u64(group->stops_since, now);
	}
	tracer_forget_changes(&tree->tracer);
	return NULL;
}

enum resume_mode stops_resume_mode(const struct breakpoint_member *member, const struct tracee *tracee)
{
	return tracee->tid != tracee->pid || member->system_calls >= WATCHED_SYSTEM_CALLS
		       ? RESUME_FORK_OR_EXEC
		       : RESUME_SYSTEM_CALL;
}

const struct breakpoint_process *stops_await(struct breakpoint_tree *tree, const struct sample *hit)
{
	struct breakpoint_member *member = breakpoint_tree_member(tree, hit->pid);
	const struct breakpoint_group *group = member ? breakpoint_tree_group(tree, member->group) : NULL;
	bool is_watchpoint = hit->addr && hit->addr != hit->ip;

	/* Stops at system calls would lengthen the calls that are timed. */
	if (member && member->process.has_started && tree->names->request->returns)
		member->system_calls = WATCHED_SYSTEM_CALLS;
	if (!group || hit->time < group->stops_since ||
	    !stop_rule_applies(&group->slots.rule, is_watchpoint ? hit->addr | SLOT_WATCHES_DATA : hit->ip))
		return NULL;
	return tracer_await(&tree->tracer, hit->tid, member->process.lacks_exits) ? &member->process : NULL;
}

void stops_note(const struct breakpoint_tree *tree, struct notes *notes)
{
	static const char hindered[] =
		"would fail if it were traced, since it checks for leaks, is debugged or gains "
		"privileges; --every-call traces it all the same";
	static const char *const reasons[] = {
		[STOPS_DENIED] = "could not be traced; end its debugger, let sonde start it, or allow ptrace",
		[STOPS_WOULD_HINDER] = hindered,
		[STOPS_TOO_MANY] = "has too many threads; try --every-call, with a high `ulimit -Hn`",
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (tree->stop_refusals >> i & 1)
			notes_add(notes, "strings and floats were not read in a process that %s", reasons[i]);
}
