#include "record/waits/first_waits.h"

#include <errno.h>

#include "base/clock.h"
#include "base/privilege.h"
#include "record/system/proc.h"

size_t first_waits_encode(const struct counter *counter, const u32_vector *tids, struct buffer *records)
{
	size_t denied = 0;

	vector_for_each(tid, tids) {
		struct blocked_thread thread = { (int32_t)*tid, (int32_t)*tid,
						 clock_now(counter->attr.clockid) };
		struct proc_status status;
		int failure = blocked_thread_read(&thread);

		denied += failure == -EPERM || failure == -EACCES;
		if (failure || !proc_read_status(*tid, &status) || status.ended)
			continue;
		thread.pid = (int32_t)status.pid;
		blocked_thread_encode(records, &counter->attr, counter->ids.items[0], &thread, NULL);
	}
	return denied;
}

struct error *first_waits_take(const struct counter *counter, const struct scope *scope,
			       struct buffer *records, struct notes *notes)
{
	CLEANUP(vector_cleanup) u32_vector tids = { 0 };

	TRY(scope_list_threads(scope, &tids));

	size_t denied = first_waits_encode(counter, &tids, records);

	if (denied)
		notes_add(notes,
			  "cannot see where %zu of the threads were waiting as the recording began, so each "
			  "shows only from its next wait on; %s",
			  denied, privilege_cure(PRIVILEGE_PTRACE));
	TRY_ALLOC(!records->failed);
	return NULL;
}

bool first_wait_lasts(const struct sample *sample)
{
	struct blocked_thread thread = { sample->pid, sample->tid };

	return !blocked_thread_read(&thread) && thread.ip == sample->ip;
}
