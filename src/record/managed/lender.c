#include "record/managed/lender.h"

#include "record/managed/state.h"

extern const struct stage_ops managed_stage;

void *managed_lender(const struct stage *from)
{
	return stage_find(from, &managed_stage);
}

struct error *managed_lend_runtimes(void *lender, int32_t pid, struct instances *instances)
{
	struct tracker *tracker = &((struct managed_stage *)lender)->tracker;
	struct event_set *set = managed_process_phase(tracker_find(tracker, pid), UINT64_MAX).set;

	TRY_ALLOC(!set || event_set_instances(&tracker->sets, set, pid, instances));
	return NULL;
}

/* No switch can speak against it. */
struct error *managed_take_reading(void *lender, struct managed_reading *reading)
{
	reading->released = 0;
	if (vector_push(&((struct managed_stage *)lender)->evidence.readings, reading))
		return NULL;
	reading_destroy(reading);
	return error_no_memory();
}
