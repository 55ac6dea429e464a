#include "record/target/census.h"

#include <sys/mman.h>

#include "base/privilege.h"
#include "record/system/moved_text.h"
#include "record/system/proc.h"

struct error *census_prepare(struct census *census, const struct scope *scope)
{
	census->scope = scope;
	return scope_attaches(scope) ? proc_list_processes(&census->earlier) : NULL;
}

static void describe_thread(struct census *census, const struct proc_status *process, uint32_t tid)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (!proc_read_name(tid, &name))
		return;
	census->stamp.tid = (int32_t)tid;
	encode_existing_task(&census->records, tid == process->pid ? process->parent_pid : process->pid,
			     &census->stamp);
	encode_comm(&census->records, buffer_text(&name), &census->stamp);
}

/* Returns false if the mappings are closed to this user. */
static bool describe_mappings(struct census *census, uint32_t pid, const u32_vector *tids)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	CLEANUP(vector_cleanup) mapping_list mappings = { 0 };
	bool is_open = maps_read(pid, tids, &maps);
	struct error *error = moved_text_list_mappings(pid, &maps, &mappings);

	census->stamp.tid = (int32_t)pid;
	census->records.failed |= error != NULL;
	error_destroy(error);
	vector_for_each(listed, &mappings)
		if (census->with_data || listed->mapping.protection & PROT_EXEC)
			encode_user_mmap(&census->records, &listed->mapping, &census->stamp);
	return is_open;
}

static struct error *describe_process(struct census *census, uint32_t pid, size_t *closed)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	struct proc_status status;

	if (!proc_read_status(pid, &status))
		return NULL;
	TRY(proc_list_threads(pid, &tids));
	census->stamp.pid = (int32_t)pid;
	vector_for_each(tid, &tids)
		describe_thread(census, &status, *tid);
	*closed += !describe_mappings(census, pid, &tids);
	return NULL;
}

static struct error *add_newborn(const struct census *census, u32_vector *pids)
{
	CLEANUP(vector_cleanup) u32_vector all = { 0 };
	struct proc_status status;

	TRY(proc_list_processes(&all));
	vector_for_each(pid, &all)
		if (!u32_vector_has(&census->earlier, *pid) && !u32_vector_has(pids, *pid) &&
		    proc_read_status(*pid, &status) && u32_vector_has(pids, status.parent_pid))
			TRY_ALLOC(vector_push(pids, *pid));
	return NULL;
}

struct error *census_take(struct census *census, struct notes *notes)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };
	size_t closed = 0;

	TRY(scope_list_processes(census->scope, &pids));
	if (scope_attaches(census->scope))
		TRY(add_newborn(census, &pids));
	vector_for_each(pid, &pids)
		TRY(describe_process(census, *pid, &closed));
	if (closed)
		notes_add(notes,
			  "the mappings of %zu running process%s cannot be read, so their code will have no "
			  "names; %s",
			  closed, closed == 1 ? "" : "es", privilege_cure(PRIVILEGE_PTRACE));
	TRY_ALLOC(!census->records.failed);
	return NULL;
}

struct error *census_take_again(struct census *census, uint32_t pid)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	census->stamp.pid = census->stamp.tid = (int32_t)pid;
	if (!proc_read_name(pid, &name))
		return NULL;
	encode_comm(&census->records, buffer_text(&name), &census->stamp);

	size_t without_mappings = census->records.size;

	/* Listing the threads can take longer than all the rest. */
	if (describe_mappings(census, pid, &(u32_vector){ &pid, 1 }) &&
	    census->records.size == without_mappings) {
		TRY(proc_list_threads(pid, &tids));
		describe_mappings(census, pid, &tids);
	}
	TRY_ALLOC(!census->records.failed);
	return NULL;
}

void census_free(struct census *census)
{
	vector_free(&census->earlier);
	buffer_free(&census->records);
}
