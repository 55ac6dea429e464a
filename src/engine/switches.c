/* A pass of its own over the blocks, for who ran when. The scan has no time to spare for it. */
#include "base/clock.h"
#include "engine/cures.h"
#include "engine/internal.h"

enum {
	/* Of a thread's samples in a row, one in so many nanoseconds is evidence enough. */
	SEEN_STEP = 4000000
};

static bool mark_of_sample(const struct block_walk *walk, struct run_mark *mark)
{
	struct sample sample;

	if (!walk->event || !sample_decode(&walk->record, walk->event, &sample))
		return false;
	*mark = (struct run_mark){ sample.time, sample.tid, RUN_MARK_SEEN };
	return sample_is_of_running_thread(&sample);
}

static bool mark_of(const struct block_walk *walk, struct run_mark *mark)
{
	const struct record *record = &walk->record;
	struct task_record task;
	struct comm_record comm;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return mark_of_sample(walk, mark);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		*mark = (struct run_mark){ walk->time, record_read_stamp(record, walk->event).tid,
					   record->misc & PERF_RECORD_MISC_SWITCH_OUT ? RUN_MARK_OUT
										      : RUN_MARK_IN };
		return mark->tid > 0;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (!record_read_task(record, &task))
			return false;
		*mark = (struct run_mark){ walk->time, task.tid,
					   record->type == PERF_RECORD_FORK ? RUN_MARK_BIRTH : RUN_MARK_OUT };
		/* A recorder describes the threads that exist already with this flag. */
		return !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
	case PERF_RECORD_COMM:
		if (!record_read_comm(record, &comm))
			return false;
		*mark = (struct run_mark){ walk->time, comm.tid, RUN_MARK_SEEN };
		return comm.exec;
	default:
		*mark = (struct run_mark){ walk->time, 0, RUN_MARK_LOSS };
		return record->type == PERF_RECORD_LOST;
	}
}

static bool repeats(const run_marks *marks, const struct run_mark *mark)
{
	const struct run_mark *last = marks->count > 1 ? vector_last(marks) : NULL;

	return last && mark->kind == RUN_MARK_SEEN && last->kind == RUN_MARK_SEEN && last->tid == mark->tid &&
	       last[-1].tid == mark->tid && last[-1].time <= last->time && last->time <= mark->time &&
	       mark->time - last[-1].time <= SEEN_STEP;
}

static struct error *list_marks(const struct engine *engine, run_marks *marks)
{
	CLEANUP(vector_cleanup) VECTOR(uint8_t) bytes = { 0 };
	struct run_mark mark;

	TRY_ALLOC(vector_resize(&bytes, BLOCK_SIZE));
	vector_for_each(block, &engine->scanner.blocks) {
		TRY((*block)->bytes ? NULL : block_read(*block, bytes.items));
		for (struct block_walk walk = block_walk(*block, (*block)->bytes ?: bytes.items);
		     block_next(&walk, engine->metadata);) {
			if (!walk.has_time || !walk.time || !mark_of(&walk, &mark))
				continue;
			marks->count -= repeats(marks, &mark);
			TRY_ALLOC(vector_push(marks, mark));
		}
	}
	return NULL;
}

/* A thread may never have switched. --off-cpu asks for the records too, but does not keep them. */
static bool has_switches(const struct engine *engine)
{
	bool asked = false, dropped = false;

	vector_for_each(event, &engine->metadata->events) {
		asked |= (*event)->attr.context_switch;
		dropped |= event_is_off_cpu(*event);
	}
	return engine_record_count(engine, PERF_RECORD_SWITCH) ||
	       engine_record_count(engine, PERF_RECORD_SWITCH_CPU_WIDE) || (asked && !dropped);
}

static struct error *count_threads(struct engine *engine)
{
	const struct thread_states *states = timeline_states(engine->timeline);
	const struct metadata *metadata = engine->metadata;
	CLEANUP(vector_cleanup) run_marks marks = { 0 };

	if (states->lives.count)
		return parallelism_from_states(&engine->elapsed.parallelism, states);
	if (!has_switches(engine))
		return error_with_cure(
			error_new(
				ERROR_UNAVAILABLE,
				"%s has no context switches, so it does not say how many threads ran at once",
				metadata->path),
			"record it with --latency, --switch-events or --wall, or run `sonde report --latency "
			"-- COMMAND`");
	if (!metadata_is_timed(metadata) || !metadata_samples(metadata, PERF_SAMPLE_TID))
		return error_with_cure(error_new(ERROR_UNAVAILABLE,
						 "the context switches in %s lack their times or threads",
						 metadata->path),
				       "record it with -T");
	TRY(list_marks(engine, &marks));
	return parallelism_from_marks(&engine->elapsed.parallelism, &marks);
}

struct error *elapsed_read_switches(struct engine *engine)
{
	TRY(count_threads(engine));

	uint64_t unknown = parallelism_unknown_time(&engine->elapsed.parallelism);

	if (unknown)
		notes_add(&engine->notes,
			  "records were lost, so for %.3f s the parallelism is unknown, and the latency an "
			  "estimate; record with %s",
			  (double)unknown / SECOND, cure_for_recorded_rings(engine));
	return NULL;
}
