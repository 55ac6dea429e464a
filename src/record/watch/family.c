#include "record/watch/family.h"

#include <errno.h>

#include "record/system/proc.h"

enum {
	SEARCH_NANOSECONDS = 2000000 /* between looks at what no record announces */
};

static struct watch_member *find_member(const struct watch_family *family, uint32_t pid)
{
	vector_for_each(member, &family->members)
		if (member->process.pid == pid)
			return member;
	return NULL;
}

static int by_id(const void *id, const void *group)
{
	return COMPARE(*(const uint32_t *)id, ((const struct watch_group *)group)->id);
}

static struct watch_group *find_group(const struct watch_family *family, uint32_t id)
{
	return family->groups.count ? bsearch(&id, family->groups.items, family->groups.count,
					      sizeof(struct watch_group), by_id)
				    : NULL;
}

static uint32_t misses_of(const struct watch_family *family, const struct watch_member *member)
{
	return member->process.misses | find_group(family, member->group)->slots.misses |
	       (uint32_t)!member->is_on_time << MISS_START;
}

static void remove_member(struct watch_family *family, struct watch_member *member)
{
	if (member->has_function)
		watch_misses_add(&family->misses, misses_of(family, member));
	watch_process_free(&member->process);
	*member = family->members.items[--family->members.count];
}

/* Replaces the process of that pid with one that has a new group. */
static struct error *add_founder(struct watch_family *family, uint32_t pid, uint64_t time, bool is_on_time)
{
	struct watch_member *old = find_member(family, pid);
	struct watch_group group = { ++family->last_group, old ? old->group : 0 };
	struct watch_member founder = {
		{ pid, .has_new_code = true }, group.id, time, .is_on_time = is_on_time, .is_behind = true
	};

	/* The few instructions between a fork and an exec count as part of the new program. */
	if (old && old->is_fork && old->has_function) {
		founder.process.misses = misses_of(family, old);
		founder.has_function = founder.process.misses;
		old->has_function = false;
	}
	if (old)
		remove_member(family, old);
	TRY_ALLOC(vector_push(&family->groups, group) && vector_push(&family->members, founder));
	return NULL;
}

struct error *watch_family_attach(struct watch_family *family, uint32_t pid)
{
	return add_founder(family, pid, 0, true);
}

static struct error *note_fork(struct watch_family *family, const struct task_record *task)
{
	struct watch_member *known = find_member(family, task->pid);

	/* Its exec may have come by another ring first. */
	if (known && known->since >= task->time)
		return NULL;
	if (family->tracer.has_family)
		return add_founder(family, task->pid, task->time, true);
	if (known)
		remove_member(family, known);
	TRY_ALLOC(vector_reserve(&family->members, family->members.count + 1));

	const struct watch_member *parent = find_member(family, task->parent_pid);

	/* It has what it inherited, and breakpoints of its own would count calls twice. */
	if (!parent || parent->since > task->time)
		return NULL;

	struct watch_member *child = &family->members.items[family->members.count++];
	bool lacks_slots = parent->lacks_slots ||
			   watch_slots_opened_after(&find_group(family, parent->group)->slots, task->time);

	*child = (struct watch_member){ .group = parent->group,
					.since = task->time,
					.has_function = parent->has_function,
					.is_on_time = !lacks_slots && !parent->is_behind,
					.is_behind = parent->is_behind,
					.lacks_slots = lacks_slots,
					.is_fork = true };
	return watch_process_copy(&child->process, task->pid, &parent->process);
}

/* The process may be gone before its mappings are read, and a name should not be called unknown for that. */
static struct error *note_binary(struct watch_family *family, const struct mmap_record *mmap, uint64_t time)
{
	struct user_mapping mapping = { .start = mmap->address,
					.size = mmap->length,
					.major = mmap->major,
					.minor = mmap->minor,
					.inode = mmap->inode,
					.path = mmap->path };
	struct watch_member *member = find_member(family, mmap->pid);
	struct watch_binary *binary;

	TRY(watch_names_binary(family->names, mmap->pid, &mapping, &binary));
	if (!member || time < member->since)
		return NULL;
	member->process.has_new_code = true;
	if (!binary->matches.count || time < family->start_time ||
	    watch_process_knows(&member->process, binary, mmap->address))
		return NULL;
	member->has_function = member->is_behind = true;
	if (!tracer_follows_calls(&family->tracer, mmap->pid))
		member->process.misses |= 1U << MISS_LIBRARY;
	return NULL;
}

struct error *watch_family_note(struct watch_family *family, const struct record *record, uint64_t time)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	if (record->type == PERF_RECORD_MMAP2)
		return record_read_mmap(record, &mmap) && mmap.executable && mmap.inode
			       ? note_binary(family, &mmap, time)
			       : NULL;
	if (record->type == PERF_RECORD_COMM)
		return record_read_comm(record, &comm) && comm.exec
			       ? add_founder(family, comm.pid, time, false)
			       : NULL;
	if (!record_read_task(record, &task) || task.pid != task.tid || !task.time)
		return NULL;
	if (record->type == PERF_RECORD_FORK)
		return note_fork(family, &task);

	struct watch_member *member = find_member(family, task.pid);

	if (member)
		member->is_leaving = true;
	return NULL;
}

void watch_family_doubt(struct watch_family *family)
{
	vector_for_each(member, &family->members)
		member->process.has_new_code = true;
}

static struct error *search(struct watch_family *family, struct watch_member *member)
{
	struct watch_process *process = &member->process;
	struct watch_slots *slots = &find_group(family, member->group)->slots;
	bool was_unbound = process->has_unbound, is_fresh = !process->modules.count;
	bool is_held = tracer_follows_calls(&family->tracer, process->pid);
	size_t matching = watch_process_count_matching(process);

	TRY(watch_process_look(process, family->names));
	member->has_function |= process->addresses.count || process->has_unbound;
	member->is_behind = false;
	family->has_libc |= process->has_libc;
	if (was_unbound && !process->has_unbound && process->addresses.count && !is_held)
		process->misses |= 1U << MISS_BINDING;
	if (!is_fresh && !is_held && watch_process_count_matching(process) > matching)
		process->misses |= 1U << MISS_LIBRARY;
	if (!family->tracer.has_family || !is_fresh || !process->modules.count)
		return NULL;
	/* While it has one thread, no other can be born halfway through. */
	slots->pids.count = 0;
	TRY_ALLOC(vector_push(&slots->pids, process->pid));
	for (size_t i = 0; i < family->names->request->count; i++)
		if (!slots->items[i].fds.count)
			TRY(watch_slots_open(&family->maker, slots, i));
	return NULL;
}

static bool has_ended(const struct watch_member *member)
{
	struct proc_status status;

	return member->is_leaving &&
	       (!proc_read_status(member->process.pid, &status) || status.process_ended);
}

/* Sets each group's processes and addresses. */
static struct error *gather(struct watch_family *family)
{
	vector_for_each(group, &family->groups)
		group->slots.pids.count = group->addresses.count = 0;
	vector_for_each(member, &family->members) {
		struct watch_group *group = find_group(family, member->group);

		TRY_ALLOC(vector_push(&group->slots.pids, member->process.pid));
		vector_for_each(address, &member->process.addresses)
			TRY(watch_add_address(&group->addresses, *address));
	}
	return NULL;
}

static void remove_empty_groups(struct watch_family *family)
{
	size_t kept = 0;

	vector_for_each(group, &family->groups) {
		if (group->slots.pids.count) {
			family->groups.items[kept++] = *group;
			continue;
		}
		watch_slots_close(&family->maker, &group->slots);
		vector_free(&group->slots.pids);
		vector_free(&group->addresses);
	}
	family->groups.count = kept;
}

static struct error *set_slots(struct watch_family *family, struct watch_group *group, uint64_t turn,
			       bool is_on)
{
	size_t count = group->addresses.count, shown = min_u64(count, WATCH_SLOTS);
	uint64_t addresses[WATCH_SLOTS];

	if (count > WATCH_SLOTS)
		group->slots.misses |= 1U << MISS_TURNS;
	for (size_t i = 0; i < shown; i++)
		addresses[i] = group->addresses.items[count > shown ? (turn * WATCH_SLOTS + i) % count : i];
	return watch_slots_set(&family->maker, &group->slots, addresses, shown, is_on);
}

/* Its processes are without breakpoints until they are set again. */
static void close_group(struct watch_family *family, struct watch_group *group)
{
	watch_slots_close(&family->maker, &group->slots);
	vector_for_each(member, &family->members)
		if (member->group == group->id)
			member->is_on_time = member->lacks_slots = false;
}

/*
 * The kernel counts a breakpoint against the thread that it was made for until it is closed, even if that
 * thread has called exec and only others still use it.
 */
static struct error *arm(struct watch_family *family, struct watch_group *group, uint64_t turn, bool is_on)
{
	struct error *error = set_slots(family, group, turn, is_on);
	struct watch_group *former =
		error && error->errnum == ENOSPC ? find_group(family, group->former) : NULL;

	if (!former)
		return error;
	error_destroy(error);
	watch_slots_close(&family->maker, &group->slots);
	close_group(family, former);
	TRY(set_slots(family, former, turn, is_on));
	return set_slots(family, group, turn, is_on);
}

static enum tracee_course course_of(void *context, uint32_t pid)
{
	const struct watch_family *family = context;
	const struct watch_member *member = find_member(family, pid);

	if (!member)
		return COURSE_SYSTEM_CALL;

	const struct watch_process *process = &member->process;

	if (family->tracer.has_family)
		return process->has_started && process->is_settled ? COURSE_FORK_OR_EXEC : COURSE_SYSTEM_CALL;
	/* The loader takes some fifty stops, which a build or a script should not pay for each of its tools.
	 */
	return process->has_started || watch_process_has_usual_code(process) ? COURSE_RELEASE
									     : COURSE_SYSTEM_CALL;
}

struct error *watch_family_update(struct watch_family *family, uint64_t now, uint64_t turn, bool is_on)
{
	bool is_due = now >= family->next_search, is_holding = tracer_holds_any(&family->tracer);

	if (is_due)
		family->next_search = now + SEARCH_NANOSECONDS;
	for (size_t i = family->members.count; i--;) {
		struct watch_member *member = &family->members.items[i];
		struct watch_process *process = &member->process;

		if (is_due && has_ended(member)) {
			remove_member(family, member);
			continue;
		}
		/* An exec that changes privileges looks like an exit, and no record follows. */
		if (member->is_leaving && tracer_holds_at_start(&family->tracer, process->pid)) {
			member->has_function = true;
			process->misses |= 1U << MISS_PRIVILEGES;
		}
		if (process->has_new_code || (process->has_unbound && (is_due || is_holding)) ||
		    (process->wants_jit && is_due))
			TRY(search(family, member));
		if (process->has_started)
			continue;
		member->is_on_time =
			member->is_on_time || tracer_holds_at_start(&family->tracer, process->pid);
		watch_process_note_call(process, tracer_calling_address(&family->tracer, process->pid));
	}
	TRY(gather(family));
	remove_empty_groups(family);
	vector_for_each(member, &family->members)
		if (member->lacks_slots && !member->is_leaving)
			close_group(family, find_group(family, member->group));
	vector_for_each(group, &family->groups)
		TRY(arm(family, group, turn, is_on));
	tracer_resume(&family->tracer, course_of, family);
	return NULL;
}

bool watch_family_takes_turns(const struct watch_family *family)
{
	vector_for_each(group, &family->groups)
		if (group->addresses.count > WATCH_SLOTS)
			return true;
	return false;
}

void watch_family_end(struct watch_family *family)
{
	tracer_stop(&family->tracer);
	while (family->members.count)
		remove_member(family, family->members.items);
	vector_for_each(group, &family->groups)
		group->slots.pids.count = 0;
	remove_empty_groups(family);
	vector_free(&family->members);
	vector_free(&family->groups);
}
