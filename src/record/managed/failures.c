/* Looks for the causes of samples without frames, so that a warning can name them. */
#include "record/managed/state.h"
#include "record/system/priority.h"

enum {
	FAILURES_PER_CHECK = 16
};

/* Of the causes that concern only some of a process's samples. Returns NULL if there is none. */
static const char *find_cause(const struct tracker *tracker, const struct sample *sample)
{
	if (tracker->context->counters.events.items[sample->event->index].event.is_heap)
		return NULL;
	if (!event_sets_repeat(&tracker->sets, sample->event->index))
		return "only the first two hardware events have them, and none with :S or -G; record the "
		       "other events by themselves";
	if (priority_is_real_time(sample->tid))
		return "a real-time thread does not stand still for that; run it with an ordinary priority";
	if (readers_miss_cpu(&tracker->readers, sample->cpu))
		return "it runs on CPUs that sonde's cpuset lacks; start sonde in a cgroup or container that "
		       "has those CPUs";
	return NULL;
}

struct error *failures_count(struct tracker *tracker, struct managed_process *process,
			     const struct sample *sample)
{
	struct tracked_runtime *first = process->runtimes;
	struct runtime_attachment closed = { 0 };

	if (++process->failures % FAILURES_PER_CHECK || !process->runtime_count || !first->model)
		return NULL;
	/* A process closes itself by changing its user or by prctl(), and with Yama by losing its parent. */
	if (runtime_process_is_closed(&first->file, &closed)) {
		TRY_ALLOC(first->sighting =
				  sightings_add(&tracker->sightings, first->runtime, "", closed.problem, ""));
		return NULL;
	}

	bool has_set = managed_process_phase(process, sample->time).set;
	const char *cause = has_set ? find_cause(tracker, sample) : NULL;
	struct sighting *sighting;

	if (cause) {
		TRY_ALLOC(sighting = sightings_add(&tracker->sightings, first->runtime, "", cause, ""));
		sighting->samples += FAILURES_PER_CHECK;
	}
	return NULL;
}
