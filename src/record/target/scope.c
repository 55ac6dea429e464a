#include "record/target/scope.h"

#include <unistd.h>

#include "base/account.h"
#include "base/library.h"
#include "base/privilege.h"
#include "base/text.h"
#include "record/system/machine.h"
#include "record/system/proc.h"
#include "record/target/descendants.h"

/* `missing` gets the names of those that do not run. */
static struct error *add_task(u32_vector *ids, uint32_t id, bool whole_process, struct buffer *missing)
{
	struct proc_status status;

	if (!proc_read_status(id, &status) || (whole_process ? status.process_ended : status.ended)) {
		buffer_printf(missing, "%s%s %u", missing->size ? " or " : "",
			      whole_process ? "process" : "thread", id);
		return NULL;
	}
	if (whole_process)
		id = status.pid;
	TRY_ALLOC(u32_vector_has(ids, id) || vector_push(ids, id));
	return NULL;
}

static struct error *parse_tasks(u32_vector *ids, const char *text, bool whole_process,
				 struct buffer *missing)
{
	static const char separators[] = ", \n"; /* pidof and pgrep print the last two */
	const char *at = text;

	do {
		char *end;
		unsigned long id = strtoul(at, &end, 10);

		if (!id || id > INT32_MAX || !strchr(separators, *end))
			return error_with_cure(error_new(ERROR_USAGE, "'%s' is not a list of %s ids", text,
							 whole_process ? "process" : "thread"),
					       "give numbers with commas between them");
		TRY(add_task(ids, id, whole_process, missing));
		at = end + strspn(end, separators);
	} while (*at);
	return NULL;
}

struct error *scope_parse_tasks(struct scope *scope, const char *pids, const char *tids, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer missing = { 0 };

	scope->kind = SCOPE_TASKS;
	TRY(pids ? parse_tasks(&scope->pids, pids, true, &missing) : NULL);
	TRY(tids ? parse_tasks(&scope->tids, tids, false, &missing) : NULL);
	if (!scope->pids.count && !scope->tids.count)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "there is no running %s", buffer_text(&missing)),
			"look it up with `ps -eL`; a container's own numbers hold only inside it");
	if (missing.size)
		notes_add(notes, "there is no running %s, so going on with the others",
			  buffer_text(&missing));
	return NULL;
}

struct error *scope_add_descendants(struct scope *scope, struct notes *notes)
{
	CLEANUP(vector_cleanup) u32_vector descendants = { 0 };
	uint32_t first = 0;
	size_t denied = 0;

	scope->has_descendants = true;
	scope->own_pid = scope->own_pid ?: getpid();
	TRY(descendants_list(&scope->pids, scope->own_pid, &descendants));
	vector_for_each(pid, &descendants)
		if (!descendant_may_be_monitored(*pid) && !denied++)
			first = *pid;
	if (denied)
		notes_add(notes, "leaving out %zu descendant%s that may not be monitored (%spid %u); %s",
			  denied, plural(denied), denied == 1 ? "" : "such as ", first,
			  privilege_cure(PRIVILEGE_PTRACE));
	return NULL;
}

/* Appends the processes of -p. */
static struct error *list_trees(const struct scope *scope, u32_vector *pids)
{
	CLEANUP(vector_cleanup) u32_vector descendants = { 0 };

	vector_for_each(pid, &scope->pids)
		TRY_ALLOC(vector_push(pids, *pid));
	TRY(scope->has_descendants ? descendants_list(&scope->pids, scope->own_pid, &descendants) : NULL);
	vector_for_each(pid, &descendants)
		TRY_ALLOC(!descendant_may_be_monitored(*pid) || vector_push(pids, *pid));
	return NULL;
}

struct error *scope_parse_user(struct scope *scope, const char *text)
{
	struct account account;
	bool is_known = account_find(text, 0, &account);
	uint64_t uid = is_known ? account.entry.pw_uid : 0;

	if (!is_known && (!text_to_u64(text, &uid) || uid >= UINT32_MAX))
		return error_with_cure(error_new(ERROR_USAGE, "there is no user '%s'", text),
				       "give a login name%s or a numeric user id",
				       SONDE_IS_STATIC ? " from /etc/passwd" : "");
	scope->kind = SCOPE_USER;
	scope->uid = uid;
	return NULL;
}

struct error *scope_parse_cpus(struct scope *scope, const char *text)
{
	CLEANUP(vector_cleanup) u32_vector online = { 0 };
	CLEANUP(vector_cleanup) u32_vector named = { 0 };
	struct error *error = cpu_list_parse(&named, text);

	if (error || !named.count) {
		error_destroy(error);
		return error_with_cure(error_new(ERROR_USAGE, "'%s' is not a list of CPUs", text),
				       "write it like 0,2-3");
	}
	TRY(machine_online_cpus(&online));
	vector_for_each(cpu, &named) {
		if (!u32_vector_has(&online, *cpu))
			return error_with_cure(error_new(ERROR_UNAVAILABLE, "CPU %u is not online", *cpu),
					       "/sys/devices/system/cpu/online lists those that are");
		TRY_ALLOC(u32_vector_has(&scope->cpus, *cpu) || vector_push(&scope->cpus, *cpu));
	}
	scope->kind = SCOPE_CPUS;
	return NULL;
}

static struct error *list_processes_of_user(uid_t uid, u32_vector *pids)
{
	CLEANUP(vector_cleanup) u32_vector all = { 0 };
	struct proc_status status;

	TRY(proc_list_processes(&all));
	vector_for_each(pid, &all)
		if ((pid_t)*pid != getpid() && proc_read_status(*pid, &status) && status.uid == uid)
			TRY_ALLOC(vector_push(pids, *pid));
	return NULL;
}

struct error *scope_list_processes(const struct scope *scope, u32_vector *pids)
{
	struct proc_status status;

	if (scope->kind == SCOPE_CPUS)
		return proc_list_processes(pids);
	if (scope->kind == SCOPE_USER)
		return list_processes_of_user(scope->uid, pids);
	TRY(list_trees(scope, pids));
	vector_for_each(tid, &scope->tids)
		if (proc_read_status(*tid, &status) && !u32_vector_has(pids, status.pid))
			TRY_ALLOC(vector_push(pids, status.pid));
	return NULL;
}

struct error *scope_list_threads(const struct scope *scope, u32_vector *tids)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };

	TRY(scope->kind == SCOPE_USER ? list_processes_of_user(scope->uid, &pids) : list_trees(scope, &pids));
	vector_for_each(pid, &pids)
		TRY(proc_list_threads(*pid, tids));
	vector_for_each(tid, &scope->tids)
		TRY_ALLOC(vector_push(tids, *tid));
	return NULL;
}

bool scope_has_ended(const struct scope *scope)
{
	struct proc_status status;

	vector_for_each(pid, &scope->pids)
		if (proc_is_running(*pid))
			return false;
	vector_for_each(tid, &scope->tids)
		if (proc_read_status(*tid, &status) && !status.ended)
			return false;
	return scope->kind == SCOPE_TASKS;
}

void scope_free(struct scope *scope)
{
	vector_free(&scope->pids);
	vector_free(&scope->tids);
	vector_free(&scope->cpus);
}
