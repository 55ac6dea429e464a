/* The last stage writes the records, and commits them at the end of each round. */
#include "record/recorder_state.h"

enum {
	LARGE_FILE = 256 << 20
};

static struct error *open_stage(void *state)
{
	struct stage *stage = state;

	stage->is_unneeded = stage->context->window;
	return NULL;
}

static struct error *take(void *state, const void *records, size_t size)
{
	return writer_append(&recorder_of(((struct stage *)state)->context)->writer, records, size);
}

/* The user is told at LARGE_FILE, and each time that the size has doubled. */
static void announce_growth(struct recorder *recorder)
{
	const struct record_plan *plan = recorder->context.plan;
	uint64_t size = recorder->writer.written;

	if (size < max_u64(LARGE_FILE, 2 * recorder->announced_size) || !plan->announce_growth ||
	    recorder->output.is_pipe || plan->max_size || plan->rotation.size)
		return;
	recorder->announced_size = size;
	plan->announce_growth(size, plan->for_analysis);
}

static struct error *end_round(void *state)
{
	static const struct perf_event_header mark = { RECORD_FINISHED_ROUND, 0, sizeof(mark) };
	struct recorder *recorder = recorder_of(((struct stage *)state)->context);

	TRY(writer_append(&recorder->writer, &mark, sizeof(mark)));
	TRY(writer_commit(&recorder->writer));
	recorder->file_size = recorder->writer.written;
	announce_growth(recorder);
	return NULL;
}

const struct stage_ops writer_stage = { .open = open_stage, .take = take, .end_round = end_round };
