#include "record/breakpoints/tree.h"

#include <errno.h>

#include "base/clock.h"
#include "base/search.h"
#include "record/breakpoints/stops.h"
#include "record/system/proc.h"

enum {
	SEARCH_NANOSECONDS = 2000000 /* between checks for what no record announces */
};

struct breakpoint_member *breakpoint_tree_member(const struct breakpoint_tree *tree, uint32_t pid)
{
	vector_for_each(member, &tree->members)
		if (member->process.pid == pid)
			return member;
	return NULL;
}

struct breakpoint_group *breakpoint_tree_group(const struct breakpoint_tree *tree, uint32_t id)
{
	size_t at = search_boundary(i, 0, tree->groups.count, tree->groups.items[i].id < id);

	return at < tree->groups.count && tree->groups.items[at].id == id ? &tree->groups.items[at] : NULL;
}

static uint32_t misses_of(const struct breakpoint_tree *tree, const struct breakpoint_member *member)
{
	return member->process.misses | breakpoint_tree_group(tree, member->group)->slots.misses |
	       (uint32_t)!member->is_on_time << MISS_START;
}

static void remove_member(struct breakpoint_tree *tree, struct breakpoint_member *member)
{
	if (member->has_function)
		breakpoint_misses_add(&tree->misses, misses_of(tree, member));
	breakpoint_process_free(&member->process);
	*member = tree->members.items[--tree->members.count];
}

/* Replaces the process of that pid with one that has a new group. */
static struct error *add_group_leader(struct breakpoint_tree *tree, uint32_t pid, uint64_t time,
				      bool is_on_time)
{
	struct breakpoint_member *old = breakpoint_tree_member(tree, pid);
	struct breakpoint_group group = { ++tree->last_group, old ? old->group : 0 };
	struct breakpoint_member leader = {
		{ pid, .has_new_code = true }, group.id, time, .is_on_time = is_on_time, .is_behind = true
	};

	/* The few instructions between a fork and an exec count as part of the new program. */
	if (old && old->is_fork && old->has_function) {
		leader.process.misses = misses_of(tree, old);
		leader.has_function = leader.process.misses;
		old->has_function = false;
	}
	if (old)
		remove_member(tree, old);
	TRY_ALLOC(vector_push(&tree->groups, group) && vector_push(&tree->members, leader));
	return NULL;
}

struct error *breakpoint_tree_attach(struct breakpoint_tree *tree, uint32_t pid)
{
	return add_group_leader(tree, pid, 0, true);
}

static bool has_stops(const struct breakpoint_tree *tree, const struct breakpoint_member *member)
{
	return member && breakpoint_tree_group(tree, member->group)->slots.tracer;
}

static struct error *note_fork(struct breakpoint_tree *tree, const struct sideband *fork)
{
	struct breakpoint_member *known = breakpoint_tree_member(tree, fork->pid);

	/* The child's exec may have come through another ring buffer first. */
	if (known && known->since >= fork->time)
		return NULL;
	if (tree->tracer.has_tree || has_stops(tree, breakpoint_tree_member(tree, fork->parent_pid)))
		return add_group_leader(tree, fork->pid, fork->time, true);
	if (known)
		remove_member(tree, known);
	TRY_ALLOC(vector_reserve(&tree->members, tree->members.count + 1));

	const struct breakpoint_member *parent = breakpoint_tree_member(tree, fork->parent_pid);

	/* The child has inherited breakpoints, and more of its own would count calls twice. */
	if (!parent || parent->since > fork->time)
		return NULL;

	struct breakpoint_member *child = &tree->members.items[tree->members.count++];
	bool lacks_slots =
		parent->lacks_slots ||
		breakpoint_slots_opened_after(&breakpoint_tree_group(tree, parent->group)->slots, fork->time);

	*child = (struct breakpoint_member){ .group = parent->group,
					     .since = fork->time,
					     .has_function = parent->has_function,
					     .is_on_time = !lacks_slots && !parent->is_behind,
					     .is_behind = parent->is_behind,
					     .lacks_slots = lacks_slots,
					     .is_fork = true };
	return breakpoint_process_copy(&child->process, fork->pid, &parent->process);
}

/* An exec maps its program before it stops, and other threads' hits can bring that to light at once. */
static bool is_held_before_new_code(const struct breakpoint_tree *tree,
				    const struct breakpoint_member *member)
{
	return tracer_follows_calls(&tree->tracer, member->process.pid) ||
	       (tree->tracer.has_tree && !member->is_fork && !member->process.has_started);
}

/* The process may be gone before its mappings are read, and a name should not be called unknown for that. */
static struct error *note_binary(struct breakpoint_tree *tree, const struct mmap_record *mmap, uint64_t time)
{
	struct user_mapping mapping = { .start = mmap->address,
					.size = mmap->length,
					.major = mmap->major,
					.minor = mmap->minor,
					.inode = mmap->inode,
					.path = mmap->path };
	struct breakpoint_member *member = breakpoint_tree_member(tree, mmap->pid);
	struct breakpoint_binary *binary;

	TRY(breakpoint_names_binary(tree->names, mmap->pid, &mapping, &binary));
	if (!member || time < member->since)
		return NULL;
	member->process.has_new_code = true;
	if (!binary->matches.count || time < tree->start_time ||
	    breakpoint_process_knows(&member->process, binary, mmap->address))
		return NULL;
	member->has_function = member->is_behind = true;
	if (!is_held_before_new_code(tree, member))
		member->process.misses |= 1U << MISS_LIBRARY;
	return NULL;
}

struct error *breakpoint_tree_apply(void *state, const struct sideband *sideband)
{
	struct breakpoint_tree *tree = state;

	if (sideband->kind == SIDEBAND_MMAP && sideband->mmap.executable && sideband->mmap.inode)
		return note_binary(tree, &sideband->mmap, sideband->time);
	if (sideband->kind == SIDEBAND_EXEC)
		return add_group_leader(tree, sideband->pid, sideband->time, false);
	if (sideband->kind == SIDEBAND_FORK && !sideband->is_synthesized)
		return note_fork(tree, sideband);

	struct breakpoint_member *member =
		sideband->kind == SIDEBAND_EXIT ? breakpoint_tree_member(tree, sideband->pid) : NULL;

	if (member)
		member->is_leaving = true;
	return NULL;
}

void breakpoint_tree_rescan(struct breakpoint_tree *tree)
{
	vector_for_each(member, &tree->members)
		member->process.has_new_code = true;
}

static struct error *search(struct breakpoint_tree *tree, struct breakpoint_member *member)
{
	struct breakpoint_process *process = &member->process;
	struct breakpoint_slots *slots = &breakpoint_tree_group(tree, member->group)->slots;
	bool was_unbound = process->has_unbound, is_fresh = !process->modules.count;
	bool is_held = is_held_before_new_code(tree, member);
	size_t matching = breakpoint_process_count_matching(process);

	TRY(breakpoint_process_scan(process, tree->names));
	TRY(process->has_unbound ? NULL : breakpoint_names_check_expressions(tree->names, false));
	member->has_function |= process->addresses.count || process->has_unbound;
	member->is_behind = false;
	tree->has_libc |= process->has_libc;
	if (was_unbound && !process->has_unbound && process->addresses.count && !is_held)
		process->misses |= 1U << MISS_BINDING;
	if (!is_fresh && !is_held && breakpoint_process_count_matching(process) > matching)
		process->misses |= 1U << MISS_LIBRARY;
	if (!tree->tracer.has_tree || !is_fresh || !process->modules.count)
		return NULL;
	/* While the process has one thread, no other can be born halfway through. */
	slots->pids.count = 0;
	TRY_ALLOC(vector_push(&slots->pids, process->pid));
	for (size_t i = 0;
	     i < (tree->names->request->returns ? BREAKPOINT_SLOTS : tree->names->request->count); i++)
		if (!slots->items[i].fds.count)
			TRY(breakpoint_slots_open(&tree->context, slots, i));
	return NULL;
}

/* Sets each group's processes and addresses. */
static struct error *gather(struct breakpoint_tree *tree)
{
	vector_for_each(group, &tree->groups) {
		group->slots.pids.count = group->addresses.count = group->exits.count = 0;
		group->lacks_exits = false;
	}
	vector_for_each(member, &tree->members) {
		struct breakpoint_group *group = breakpoint_tree_group(tree, member->group);

		TRY_ALLOC(vector_push(&group->slots.pids, member->process.pid));
		vector_for_each(address, &member->process.addresses)
			TRY(breakpoint_add_address(&group->addresses, *address));
		vector_for_each(address, &member->process.exits)
			TRY(breakpoint_add_address(&group->exits, *address));
		group->lacks_exits |= member->process.lacks_exits;
	}
	return NULL;
}

static void remove_empty_groups(struct breakpoint_tree *tree)
{
	size_t kept = 0;

	vector_for_each(group, &tree->groups) {
		if (group->slots.pids.count) {
			tree->groups.items[kept++] = *group;
			continue;
		}
		breakpoint_slots_close(&tree->context, &group->slots);
		vector_free(&group->slots.pids);
		vector_free(&group->addresses);
		vector_free(&group->exits);
		stop_rule_free(&group->slots.rule);
	}
	tree->groups.count = kept;
}

/* With returns, entries that take turns leave half of the slots to them. */
static size_t count_shown(const struct breakpoint_tree *tree, const struct breakpoint_group *group)
{
	size_t count = group->addresses.count;

	if (!tree->names->request->returns)
		return min_u64(count, BREAKPOINT_SLOTS);
	return count < BREAKPOINT_SLOTS ? count : BREAKPOINT_SLOTS / 2;
}

/* Distinct addresses for the slots. */
struct slot_list {
	uint64_t addresses[BREAKPOINT_SLOTS];
	size_t count;
};

static void list_address(struct slot_list *list, uint64_t address, size_t limit)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->addresses[i] == address)
			return;
	if (list->count < limit)
		list->addresses[list->count++] = address;
}

static void list_return_places(const struct breakpoint_tree *tree, const struct breakpoint_group *group,
			       bool only_lingering, struct slot_list *list, size_t limit)
{
	vector_for_each(place, &tree->return_places)
		if (!place->tid && (place->is_lingering || !only_lingering) &&
		    u32_vector_has(&group->slots.pids, place->pid))
			list_address(list, place->address, limit);
}

/* Lists what the slots watch now, apart from entries. */
static struct slot_list list_armed_returns(const struct breakpoint_group *group)
{
	struct slot_list list = { 0 };

	for (const struct breakpoint_slot *slot = group->slots.items;
	     slot < group->slots.items + BREAKPOINT_SLOTS; slot++) {
		bool is_entry = false;

		vector_for_each(address, &group->addresses)
			is_entry |= *address == slot->address;
		if (slot->is_on && !is_entry)
			list_address(&list, slot->address, BREAKPOINT_SLOTS);
	}
	return list;
}

/* As a window opens or closes, the old and the new way of seeing a return overlap, so that none is missed. */
static struct error *bridge(struct breakpoint_tree *tree, struct breakpoint_group *group,
			    struct slot_list list, bool is_on)
{
	bool changes = group->was_on != is_on;

	group->was_on = is_on;
	if (!changes)
		return NULL;

	struct slot_list both = { 0 };

	for (size_t i = 0; i < list.count; i++)
		if (!(list.addresses[i] & SLOT_WATCHES_DATA))
			list_address(&both, list.addresses[i], BREAKPOINT_SLOTS);
	list_return_places(tree, group, true, &both, BREAKPOINT_SLOTS);
	return breakpoint_slots_set(&tree->context, &group->slots, both.addresses, both.count, true);
}

static bool has_own_places(const struct breakpoint_tree *tree, const struct breakpoint_group *group)
{
	return group->wants_own_places && group->slots.tracer &&
	       group->addresses.count == count_shown(tree, group);
}

/* A thread's calls change only at its stops. */
static struct error *set_own_places(struct breakpoint_tree *tree, struct breakpoint_group *group)
{
	struct slot_list list = { 0 };

	vector_for_each(address, &group->addresses)
		list_address(&list, *address, BREAKPOINT_SLOTS);
	for (size_t i = 0; i < BREAKPOINT_SLOTS; i++)
		list_address(&list, breakpoint_slots_spare_address(i), BREAKPOINT_SLOTS);
	TRY(breakpoint_slots_set(&tree->context, &group->slots, list.addresses, list.count, true));
	vector_for_each(tracee, &tree->tracer.tracees) {
		if (!tracee->status || !u32_vector_has(&group->slots.pids, tracee->pid))
			continue;
		list.count = 0;
		vector_for_each(place, &tree->return_places)
			if (place->tid == tracee->tid)
				list_address(&list, place->address, BREAKPOINT_SLOTS);
		breakpoint_slots_set_own(&tree->context, &group->slots, tracee->tid, list.addresses,
					 list.count);
	}
	return NULL;
}

static struct error *set_slots(struct breakpoint_tree *tree, struct breakpoint_group *group, uint64_t turn,
			       bool is_on)
{
	size_t count = group->addresses.count, shown = count_shown(tree, group);
	struct slot_list list = { 0 };

	if (count > shown)
		group->slots.misses |= 1U << MISS_TURNS;
	if (is_on && has_own_places(tree, group))
		return set_own_places(tree, group);
	if (tree->names->request->returns && !is_on) {
		TRY(bridge(tree, group, list_armed_returns(group), false));
		list_return_places(tree, group, true, &list, BREAKPOINT_SLOTS);
		return breakpoint_slots_set(&tree->context, &group->slots, list.addresses, list.count, true);
	}
	if (tree->names->request->returns) {
		vector_for_each(address, &group->exits)
			list_address(&list, *address, BREAKPOINT_SLOTS - shown);
		list_return_places(tree, group, false, &list, BREAKPOINT_SLOTS - shown);
		vector_for_each(member, &tree->members)
			if (member->group == group->id)
				vector_for_each(address, &member->process.return_sites)
					list_address(&list, *address, BREAKPOINT_SLOTS - shown);
		TRY(bridge(tree, group, list, true));
	}
	for (size_t i = 0; i < shown; i++)
		list_address(&list, group->addresses.items[count > shown ? (turn * shown + i) % count : i],
			     BREAKPOINT_SLOTS);
	return breakpoint_slots_set(&tree->context, &group->slots, list.addresses, list.count, is_on);
}

/* The group's processes have no breakpoints until its slots are set again. */
static void close_group(struct breakpoint_tree *tree, struct breakpoint_group *group)
{
	breakpoint_slots_close(&tree->context, &group->slots);
	vector_for_each(member, &tree->members)
		if (member->group == group->id)
			member->is_on_time = member->lacks_slots = false;
}

/*
 * The kernel counts a breakpoint against the thread that it was made for until it is closed, even if that
 * thread has called exec and only others still use it.
 */
static struct error *arm(struct breakpoint_tree *tree, struct breakpoint_group *group, uint64_t turn,
			 bool is_on)
{
	struct error *error = set_slots(tree, group, turn, is_on);
	struct breakpoint_group *former =
		error && error->errnum == ENOSPC ? breakpoint_tree_group(tree, group->former) : NULL;

	if (!former)
		return error;
	error_destroy(error);
	breakpoint_slots_close(&tree->context, &group->slots);
	close_group(tree, former);
	TRY(set_slots(tree, former, turn, is_on));
	return set_slots(tree, group, turn, is_on);
}

static enum resume_mode mode_of(void *context, const struct tracee *tracee)
{
	const struct breakpoint_tree *tree = context;
	const struct breakpoint_member *member = breakpoint_tree_member(tree, tracee->pid);

	if (!member)
		return RESUME_SYSTEM_CALL;

	const struct breakpoint_process *process = &member->process;

	if (tree->tracer.has_tree)
		return process->has_started && process->is_settled ? RESUME_FORK_OR_EXEC : RESUME_SYSTEM_CALL;
	if (has_stops(tree, member))
		return stops_resume_mode(member, tracee);
	/*
	 * The loader takes some fifty stops, which a build or a script should not pay for each of its tools.
	 */
	return process->has_started || breakpoint_process_has_usual_code(process) ? RESUME_RELEASE
										  : RESUME_SYSTEM_CALL;
}

struct error *breakpoint_tree_update(struct breakpoint_tree *tree, uint64_t now, uint64_t turn, bool is_on)
{
	bool is_due = now >= tree->next_search, is_holding = tracer_holds_any(&tree->tracer);

	if (is_due)
		tree->next_search = now + SEARCH_NANOSECONDS;
	/* The slots that a process had before its exec count against it until they are closed. */
	if (tree->has_stops) {
		TRY(gather(tree));
		remove_empty_groups(tree);
	}
	for (size_t i = tree->members.count; i--;) {
		struct breakpoint_member *member = &tree->members.items[i];
		struct breakpoint_process *process = &member->process;

		if (is_due && member->is_leaving && !proc_is_running(process->pid)) {
			remove_member(tree, member);
			continue;
		}
		/* An exec that changes privileges looks like an exit, and no record follows. */
		if (member->is_leaving && tracer_holds_at_start(&tree->tracer, process->pid)) {
			member->has_function = true;
			process->misses |= 1U << MISS_PRIVILEGES;
		}
		if (process->has_new_code || (process->has_unbound && (is_due || is_holding)) ||
		    (process->wants_jit && is_due))
			TRY(search(tree, member));
		if (process->has_started)
			continue;
		member->is_on_time = member->is_on_time || tracer_holds_at_start(&tree->tracer, process->pid);
		breakpoint_process_note_call(process, tracer_calling_address(&tree->tracer, process->pid));
	}
	TRY(gather(tree));
	remove_empty_groups(tree);
	TRY(stops_update(tree));
	vector_for_each(member, &tree->members)
		if (member->lacks_slots && !member->is_leaving)
			close_group(tree, breakpoint_tree_group(tree, member->group));
	vector_for_each(group, &tree->groups)
		TRY(arm(tree, group, turn, is_on));
	if (is_on && tree->is_off)
		tree->opened_at = clock_now(CLOCK_MONOTONIC);
	tree->is_off = !is_on;
	tracer_resume(&tree->tracer, mode_of, tree);
	return NULL;
}

bool breakpoint_tree_takes_turns(const struct breakpoint_tree *tree)
{
	vector_for_each(group, &tree->groups)
		if (group->addresses.count > count_shown(tree, group))
			return true;
	return false;
}

const struct breakpoint_module *breakpoint_tree_module(const struct breakpoint_tree *tree, int32_t pid,
						       uint64_t address)
{
	const struct breakpoint_member *member = breakpoint_tree_member(tree, pid);

	if (member)
		vector_for_each(module, &member->process.modules)
			if (module->start <= address && address < module->end)
				return module;
	return NULL;
}

static const struct breakpoint_group *group_of(const struct breakpoint_tree *tree, int32_t pid)
{
	const struct breakpoint_member *member = breakpoint_tree_member(tree, pid);

	return member ? breakpoint_tree_group(tree, member->group) : NULL;
}

uint64_t breakpoint_tree_armed_at(const struct breakpoint_tree *tree, int32_t pid, uint64_t address)
{
	const struct breakpoint_group *group = group_of(tree, pid);

	for (size_t i = 0; group && i < BREAKPOINT_SLOTS; i++)
		if (group->slots.items[i].address == address && group->slots.items[i].is_on)
			return group->slots.items[i].armed_at;
	return UINT64_MAX;
}

bool breakpoint_tree_has_own_places(const struct breakpoint_tree *tree, int32_t pid)
{
	const struct breakpoint_group *group = group_of(tree, pid);

	return group && has_own_places(tree, group);
}

size_t breakpoint_tree_free_slots(const struct breakpoint_tree *tree, int32_t pid)
{
	const struct breakpoint_group *group = group_of(tree, pid);

	return group ? BREAKPOINT_SLOTS - count_shown(tree, group) : 0;
}

/* Where return places are needed, lingering calls leave one slot to those of the next window. */
size_t breakpoint_tree_room_to_linger(const struct breakpoint_tree *tree)
{
	size_t room = BREAKPOINT_SLOTS;

	vector_for_each(group, &tree->groups) {
		struct slot_list armed = list_armed_returns(group);
		size_t taken = 0;

		for (size_t i = 0; i < armed.count; i++)
			taken += group->lacks_exits || !(armed.addresses[i] & SLOT_WATCHES_DATA);
		room = min_u64(room, BREAKPOINT_SLOTS - taken);
		if (group->lacks_exits)
			room = min_u64(room, BREAKPOINT_SLOTS - count_shown(tree, group) - 1);
	}
	return room;
}

void breakpoint_tree_end(struct breakpoint_tree *tree)
{
	/* No breakpoint may stop a thread that is no longer traced. */
	vector_for_each(group, &tree->groups)
		if (group->slots.tracer)
			breakpoint_slots_close(&tree->context, &group->slots);
	tracer_stop(&tree->tracer);
	while (tree->members.count)
		remove_member(tree, tree->members.items);
	vector_for_each(group, &tree->groups)
		group->slots.pids.count = 0;
	remove_empty_groups(tree);
	vector_free(&tree->members);
	vector_free(&tree->groups);
	vector_free(&tree->return_places);
}
