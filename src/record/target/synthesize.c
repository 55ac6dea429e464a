#include "record/target/synthesize.h"

#include <sys/mman.h>

#include "base/privilege.h"
#include "record/system/moved_text.h"
#include "record/system/proc.h"

struct error *synthesize_prepare(struct synthesizer *synthesizer, const struct scope *scope)
{
	synthesizer->scope = scope;
	TRY(scope->has_descendants ? scope_list_processes(scope, &synthesizer->members) : NULL);
	return scope_attaches(scope) ? proc_list_processes(&synthesizer->earlier) : NULL;
}

static void describe_thread(struct synthesizer *synthesizer, const struct proc_status *process, uint32_t tid)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (!proc_read_name(tid, &name))
		return;
	synthesizer->stamp.tid = (int32_t)tid;
	encode_existing_task(&synthesizer->records, tid == process->pid ? process->parent_pid : process->pid,
			     &synthesizer->stamp);
	encode_comm(&synthesizer->records, buffer_text(&name), &synthesizer->stamp);
}

/* Returns false if the mappings are closed to this user. */
static bool describe_mappings(struct synthesizer *synthesizer, uint32_t pid, const u32_vector *tids)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	CLEANUP(vector_cleanup) mapping_list mappings = { 0 };
	bool is_open = maps_read(pid, tids, &maps);
	struct error *error = moved_text_list_mappings(pid, &maps, &mappings);

	synthesizer->stamp.tid = (int32_t)pid;
	synthesizer->records.failed |= error != NULL;
	error_destroy(error);
	vector_for_each(listed, &mappings)
		if (synthesizer->with_data || listed->mapping.protection & PROT_EXEC)
			encode_user_mmap(&synthesizer->records, &listed->mapping, &synthesizer->stamp);
	return is_open;
}

static struct error *describe_process(struct synthesizer *synthesizer, uint32_t pid, size_t *closed)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	struct proc_status status;

	if (!proc_read_status(pid, &status))
		return NULL;
	TRY(proc_list_threads(pid, &tids));
	synthesizer->stamp.pid = (int32_t)pid;
	vector_for_each(tid, &tids)
		describe_thread(synthesizer, &status, *tid);
	*closed += !describe_mappings(synthesizer, pid, &tids);
	return NULL;
}

static struct error *add_newborn(const struct synthesizer *synthesizer, u32_vector *pids)
{
	CLEANUP(vector_cleanup) u32_vector all = { 0 };
	struct proc_status status;

	TRY(proc_list_processes(&all));
	vector_for_each(pid, &all)
		if (!u32_vector_has(&synthesizer->earlier, *pid) && !u32_vector_has(pids, *pid) &&
		    proc_read_status(*pid, &status) && u32_vector_has(pids, status.parent_pid))
			TRY_ALLOC(vector_push(pids, *pid));
	return NULL;
}

struct error *synthesize_scope(struct synthesizer *synthesizer, struct notes *notes)
{
	CLEANUP(vector_cleanup) u32_vector pids = { 0 };
	size_t closed = 0;

	TRY(scope_list_processes(synthesizer->scope, &pids));
	vector_for_each(pid, &synthesizer->members)
		TRY_ALLOC(u32_vector_has(&pids, *pid) || vector_push(&pids, *pid));
	if (scope_attaches(synthesizer->scope))
		TRY(add_newborn(synthesizer, &pids));
	vector_for_each(pid, &pids)
		TRY(describe_process(synthesizer, *pid, &closed));
	if (closed)
		notes_add(notes,
			  "the mappings of %zu running process%s cannot be read, so their code will have no "
			  "names; %s",
			  closed, closed == 1 ? "" : "es", privilege_cure(PRIVILEGE_PTRACE));
	TRY_ALLOC(!synthesizer->records.failed);
	return NULL;
}

struct error *synthesize_process(struct synthesizer *synthesizer, uint32_t pid)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	synthesizer->stamp.pid = synthesizer->stamp.tid = (int32_t)pid;
	if (!proc_read_name(pid, &name))
		return NULL;
	encode_comm(&synthesizer->records, buffer_text(&name), &synthesizer->stamp);

	size_t without_mappings = synthesizer->records.size;

	/* Listing the threads can take longer than all the rest. */
	if (describe_mappings(synthesizer, pid, &(u32_vector){ &pid, 1 }) &&
	    synthesizer->records.size == without_mappings) {
		TRY(proc_list_threads(pid, &tids));
		describe_mappings(synthesizer, pid, &tids);
	}
	TRY_ALLOC(!synthesizer->records.failed);
	return NULL;
}

void synthesizer_free(struct synthesizer *synthesizer)
{
	vector_free(&synthesizer->earlier);
	vector_free(&synthesizer->members);
	buffer_free(&synthesizer->records);
}
