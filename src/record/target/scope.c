#include "record/target/scope.h"

#include <pwd.h>
#include <unistd.h>

#include "base/text.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

static struct error *add_task(u32_vector *ids, uint32_t id, bool whole_process)
{
	struct proc_status status;

	if (!proc_read_status(id, &status) || (whole_process ? status.process_ended : status.ended))
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "there is no running %s %u",
				  whole_process ? "process" : "thread", id),
			"look it up with `ps -eL`; a container's own numbers hold only inside it");
	if (whole_process)
		id = status.pid;
	TRY_ALLOC(u32_vector_has(ids, id) || vector_push(ids, id));
	return NULL;
}

static struct error *parse_tasks(u32_vector *ids, const char *text, bool whole_process)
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
		TRY(add_task(ids, id, whole_process));
		at = end + strspn(end, separators);
	} while (*at);
	return NULL;
}

struct error *scope_parse_pids(struct scope *scope, const char *text)
{
	scope->kind = SCOPE_TASKS;
	return parse_tasks(&scope->pids, text, true);
}

struct error *scope_parse_tids(struct scope *scope, const char *text)
{
	scope->kind = SCOPE_TASKS;
	return parse_tasks(&scope->tids, text, false);
}

struct error *scope_parse_user(struct scope *scope, const char *text)
{
	const struct passwd *user = getpwnam(text);
	uint64_t uid = user ? user->pw_uid : 0;

	if (!user && (!text_to_u64(text, &uid) || uid >= UINT32_MAX))
		return error_with_cure(error_new(ERROR_USAGE, "there is no user '%s'", text),
				       "give a login name or a numeric user id");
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
	vector_for_each(pid, &scope->pids)
		TRY_ALLOC(vector_push(pids, *pid));
	vector_for_each(tid, &scope->tids)
		if (proc_read_status(*tid, &status) && !u32_vector_has(pids, status.pid))
			TRY_ALLOC(vector_push(pids, status.pid));
	return NULL;
}

struct error *scope_list_threads(const struct scope *scope, u32_vector *tids)
{
	CLEANUP(vector_cleanup) u32_vector owned = { 0 };
	const u32_vector *pids = scope->kind == SCOPE_USER ? &owned : &scope->pids;

	if (scope->kind == SCOPE_USER)
		TRY(list_processes_of_user(scope->uid, &owned));
	vector_for_each(pid, pids)
		TRY(proc_list_threads(*pid, tids));
	vector_for_each(tid, &scope->tids)
		TRY_ALLOC(vector_push(tids, *tid));
	return NULL;
}

bool scope_has_ended(const struct scope *scope)
{
	struct proc_status status;

	vector_for_each(pid, &scope->pids)
		if (proc_read_status(*pid, &status) && !status.process_ended)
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
