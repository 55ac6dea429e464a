#include "engine/elapsed.h"

#include <stdio.h>

#include "base/clock.h"
#include "engine/cures.h"
#include "engine/internal.h"
#include "engine/wall_frames.h"

#define WAKE_UPS_NEED "root or CAP_PERFMON, and readable tracepoints"

const struct wakers *engine_wakers(const struct engine *engine)
{
	return engine->elapsed.wakers.states ? &engine->elapsed.wakers : NULL;
}

const struct critical_path *engine_critical_path(const struct engine *engine)
{
	return engine->elapsed.path.life ? &engine->elapsed.path : NULL;
}

const struct parallelism *engine_parallelism(const struct engine *engine)
{
	const struct elapsed *elapsed = &engine->elapsed;

	return elapsed->options.parallelism || elapsed->options.only_running ? &elapsed->parallelism : NULL;
}

struct error *engine_find_wakers(struct engine *engine)
{
	return engine_wakers(engine)
		       ? NULL
		       : wakers_find(&engine->elapsed.wakers, timeline_states(engine->timeline));
}

const char *engine_thread_name(const struct engine *engine, const struct thread_life *life, uint64_t time)
{
	time = max_u64(min_u64(time, thread_life_end(life)), thread_life_start(life));
	return timeline_task(engine->timeline, life->pid, life->tid, time).comm;
}

static bool is_called(const struct engine *engine, const struct thread_life *life, const char *name,
		      uint64_t time)
{
	const char *comm = engine_thread_name(engine, life, time);
	char id[sizeof("-2147483648")];

	snprintf(id, sizeof(id), "%d", life->tid);
	return !strcmp(id, name) || (comm && !strcmp(comm, name));
}

/* Of several, the one that lives longest into the time, and of those a main thread. */
static const struct thread_life *find_thread(const struct engine *engine, const char *name, struct span time)
{
	const struct thread_life *found = NULL;

	vector_for_each(life, &timeline_states(engine->timeline)->lives) {
		if (thread_life_start(life) >= time.last || !is_called(engine, life, name, time.last))
			continue;

		int order = found ? COMPARE(min_u64(thread_life_end(life), time.last),
					    min_u64(thread_life_end(found), time.last))
				  : 1;

		if ((order ?: COMPARE(found->tid, life->tid)) > 0)
			found = life;
	}
	return found;
}

static uint64_t time_in_doubt(const struct critical_path *path)
{
	uint64_t sum = 0;

	vector_for_each(span, &path->spans)
		for (const struct stretch *stretch = thread_life_stretch_at(span->life, span->start);
		     stretch && stretch <= vector_last(&span->life->stretches) && stretch->start < span->end;
		     stretch++)
			if (wall_may_wait_for_thread(stretch->state, stretch->wait_kind))
				sum += min_u64(stretch->end, span->end) -
				       max_u64(stretch->start, span->start);
	return sum;
}

static void note_limits_of_path(struct engine *engine)
{
	const struct thread_states *states = timeline_states(engine->timeline);
	const struct critical_path *path = &engine->elapsed.path;
	double length = (double)(path->end - path->start);

	if (path->unknown)
		notes_add(
			&engine->notes,
			"%.1f%% of the critical path is [lost records], and no chain of wake-ups is followed "
			"across them; record with %s",
			100 * (double)path->unknown / length, cure_for_recorded_rings(engine));
	if (states->has_wakers || states->lives.count == 1)
		return;
	vector_for_each(worker, &engine->workers)
		(*worker)->lacks_wakers = true;
	notes_add(&engine->notes,
		  "wake-ups were not recorded, which needs privilege (" WAKE_UPS_NEED
		  "), so the critical path "
		  "follows only exits, and up to %.0f%% of it is [unknown waker]; --latency needs no "
		  "privilege, and shows the code that ran while few other threads did",
		  100 * (double)time_in_doubt(path) / length);
}

static struct error *find_path(struct engine *engine, const char *name)
{
	const spans *times = &engine->filter->times;
	const char *file = engine->metadata->path;
	struct critical_path *path = &engine->elapsed.path;
	struct span time = times->count ? (struct span){ times->items->first, vector_last(times)->last }
					: (struct span){ 0, UINT64_MAX };
	const struct thread_life *life = *name ? find_thread(engine, name, time)
					       : critical_path_default_thread(&engine->elapsed.wakers);

	if (!life)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE, "%s has no thread '%s'%s", file, name,
				  times->count ? " at that time" : ""),
			"--critical-path= takes a thread's id or name, as `sonde report --sort tid` "
			"lists them");
	TRY(critical_path_find(path, &engine->elapsed.wakers, life, time.first, time.last));
	if (!path->spans.count)
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "the thread %d was recorded only from %.6f to %.6f, and has "
						 "no path at that time",
						 life->tid, (double)thread_life_start(life) / SECOND,
						 (double)thread_life_end(life) / SECOND),
				       "give another --time, or another thread with --critical-path=THREAD");
	vector_for_each(event, &engine->metadata->events)
		if (event_is_wall(*event))
			event_set_name(*event, CRITICAL_PATH_EVENT);
	note_limits_of_path(engine);
	return NULL;
}

struct error *elapsed_prepare(struct engine *engine)
{
	const struct elapsed_options *options = &engine->elapsed.options;
	const struct thread_states *states = timeline_states(engine->timeline);

	if (options->critical_path && !states->lives.count)
		return error_with_cure(
			error_new(ERROR_UNAVAILABLE,
				  "%s has no states of threads, so it has no critical path",
				  engine->metadata->path),
			"record it with --wall, or run `sonde report --critical-path -- COMMAND`");
	if (options->within)
		TRY(within_find(engine, options->within, options->slower, &engine->elapsed.within));
	if (options->critical_path || options->wakers)
		TRY(engine_find_wakers(engine));
	if (engine_parallelism(engine))
		TRY(elapsed_read_switches(engine));
	if (options->critical_path)
		return find_path(engine, options->critical_path);
	if (options->wakers && states->lives.count > 1 && !states->has_wakers)
		notes_add(&engine->notes, "wake-ups were not recorded, which needs privilege (" WAKE_UPS_NEED
					  "), so a waker is known only where an exit ended the wait");
	return NULL;
}

static bool is_on_path(const struct engine *engine, const struct sample *sample)
{
	const struct thread_life *life =
		thread_states_find(timeline_states(engine->timeline), sample->tid, sample->time);
	const struct path_span *span = critical_path_next(&engine->elapsed.path, life, sample->time);

	return span && span->start <= sample->time;
}

bool elapsed_admits(const struct engine *engine, struct sample *sample)
{
	struct wall_cuts cuts = engine_wall_cuts(engine);

	if (engine->elapsed.options.only_running && !sample_is_of_running_thread(sample))
		return false;
	if (event_is_wall(sample->event))
		return wall_clip(sample, &cuts);
	if (cuts.within && !call_spans_hold(cuts.within, sample->tid, sample->time))
		return false;
	if (cuts.path && !is_on_path(engine, sample))
		return false;
	return !event_is_off_cpu(sample->event) || !cuts.times->count || wait_clip(sample, cuts.times);
}

void elapsed_free(struct elapsed *elapsed)
{
	vector_free(&elapsed->within);
	wakers_free(&elapsed->wakers);
	critical_path_free(&elapsed->path);
	parallelism_free(&elapsed->parallelism);
}
