#include "query/columns/wall.h"

#include "engine/elapsed.h"
#include "engine/wall_object.h"
#include "engine/wall_pieces.h"
#include "timeline/tasks.h"

static struct label_value known_text(const char *text)
{
	return (struct label_value){ true, .text = text };
}

static struct label_value read_state(const struct label *label, const struct label_input *input)
{
	struct wall_sample wall;

	(void)label;
	return wall_sample_read(input->sample, &wall) ? known_text(thread_state_name(wall.state))
						      : (struct label_value){ 0 };
}

static struct label_value read_kind(const struct label *label, const struct label_input *input)
{
	struct wall_sample wall;

	(void)label;
	return wall_sample_read(input->sample, &wall) && wall.state == THREAD_BLOCKED
		       ? known_text(wait_kind_name(wall.wait_kind))
		       : (struct label_value){ 0 };
}

static struct label_value read_object(const struct label *label, const struct label_input *input)
{
	struct wall_sample wall;

	(void)label;
	if (input->engine && wall_sample_read(input->sample, &wall) && wall.state == THREAD_BLOCKED)
		wall_object_append(input->scratch, input->engine, input->sample, &wall);
	return input->scratch->size ? known_text(buffer_text(input->scratch)) : (struct label_value){ 0 };
}

static struct label_value read_origin(const struct label *label, const struct label_input *input)
{
	struct wall_sample wall;

	(void)label;
	return wall_sample_read(input->sample, &wall) ? known_text(stack_origin_name(wall.origin))
						      : (struct label_value){ 0 };
}

static struct label_value read_waker(const struct label *label, const struct label_input *input)
{
	const struct wall_piece *piece = input->piece;
	char stand_in[TASK_NAME_SIZE];

	(void)label;
	if (!piece || !piece->wait)
		return (struct label_value){ 0 };
	if (!piece->waker)
		return engine_wakers(input->engine)->states->has_wakers ? known_text("[external]")
									: (struct label_value){ 0 };
	buffer_string(input->scratch,
		      task_name(engine_thread_name(input->engine, piece->waker, piece->wait->end),
				piece->waker->tid, stand_in));
	return known_text(buffer_text(input->scratch));
}

static struct label_value read_waker_tid(const struct label *label, const struct label_input *input)
{
	(void)label;
	return input->piece && input->piece->waker ? label_number(input->piece->waker->tid)
						   : (struct label_value){ 0 };
}

static struct label_value read_single_wait(const struct label *label, const struct label_input *input)
{
	const struct stretch *wait = input->piece ? input->piece->wait : NULL;

	(void)label;
	return wait ? (struct label_value){ true, wait->start, .detail = wait->end }
		    : (struct label_value){ 0 };
}

/* Where records were lost the number is not known, but still serves as the estimate. */
static struct label_value read_parallelism(const struct label *label, const struct label_input *input)
{
	const struct parallelism *parallelism = input->engine ? engine_parallelism(input->engine) : NULL;

	(void)label;
	if (!parallelism || !sample_is_of_running_thread(input->sample))
		return (struct label_value){ 0 };

	struct parallelism_step step =
		parallelism_before(parallelism, input->piece ? input->piece->end : input->sample->time);

	return (struct label_value){ !step.doubts, step.threads };
}

static struct error *check_wall(const struct label *label, const struct metadata *metadata,
				const struct tracepoints *tracepoints)
{
	(void)label;
	(void)tracepoints;
	vector_for_each(event, &metadata->events)
		if (event_is_wall(*event))
			return NULL;
	return error_with_cure(error_new(ERROR_UNAVAILABLE, "%s has no states of threads", metadata->path),
			       "record it with --wall");
}

const struct column wall_columns[] = {
	{ "state", "State", COLUMN_TEXT, .label = { read_state, check_wall }, .needs_whole_name = true },
	{ "wait_kind", "Wait", COLUMN_TEXT, "wait", .label = { read_kind, check_wall },
	  .needs_whole_name = true },
	{ "wait_object", "Waits For", COLUMN_TEXT, .label = { read_object, check_wall },
	  .needs_whole_name = true },
	{ "stack_origin", "Stack", COLUMN_TEXT, .label = { read_origin, check_wall },
	  .needs_whole_name = true },
	{ "waker", "Waker", COLUMN_TEXT, .needs = NEEDS_WAKERS,
	  .label = { read_waker, check_wall, .cuts_waits = CUT_BY_WAKER }, .needs_whole_name = true },
	{ "waker_tid", "Waker Tid", COLUMN_NUMBER, .needs = NEEDS_WAKERS,
	  .label = { read_waker_tid, check_wall, .cuts_waits = CUT_BY_WAKER }, .needs_whole_name = true },
	{ "parallelism", "Parallelism", COLUMN_NUMBER, .needs = NEEDS_PARALLELISM,
	  .label = { read_parallelism }, .needs_whole_name = true },
	{ 0 },
};

const struct column single_wait_column = { "single_wait", "Wait", COLUMN_NUMBER, .needs = NEEDS_WAKERS,
					   .label = { read_single_wait, check_wall,
						      .cuts_waits = CUT_EACH_WAIT } };
