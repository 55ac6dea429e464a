#include "query/columns/wall.h"

#include "engine/wall_object.h"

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
	{ 0 },
};
