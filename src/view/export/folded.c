#include "view/export/folded.h"

#include <math.h>

#include "analysis/stacks/flame.h"
#include "base/text.h"

/* The part of the profile that may be misplaced by counting samples before that is worth a warning. */
#define NOTABLE_SKEW 0.05

static void append_name(struct buffer *line, const struct flame_node *node)
{
	const char *name = node->name;
	size_t start = line->size;

	/* Readers take such a line for a comment, or trim it. */
	if (!start && (*name == '#' || *name == ' '))
		buffer_printf(line, "\\x%02x", *name++);
	text_append(line, name);
	for (size_t i = start; i < line->size; i++)
		if (line->bytes[i] == ';')
			line->bytes[i] = ':';

	/* A space and a number at the end would be read as the first of two counts. */
	size_t end = line->size;

	while (end > start && strchr("0123456789.", line->bytes[end - 1]))
		end--;
	if (node->role != FLAME_GROUP && end > start && line->bytes[end - 1] == ' ')
		line->bytes[end - 1] = '_';
}

/* Whether samples differ so much in their periods that counting them gives another picture. */
static void note_skew(const struct flame *flame, struct notes *notes)
{
	const struct flame_node *event = NULL;
	double skew = 0;

	vector_for_each(node, &flame->nodes) {
		if (!node->depth || !event) {
			event = node;
			skew = 0;
		}

		double by_samples = (double)node->self->samples / (double)event->total->samples;

		if (event->total->period)
			skew += fabs(by_samples - (double)node->self->period / (double)event->total->period) /
				2;
		if (skew > NOTABLE_SKEW) {
			notes_add(notes,
				  "folded stacks count samples, but those of %s stand for very different "
				  "amounts; add --weight period for the shares that `report` shows",
				  event->name);
			return;
		}
	}
}

/* A count of waits says nothing of their length. Other events then go by period too, to keep the scale. */
static bool weighs_by_period(const struct export_input *input, const struct stack_list *list)
{
	if (input->weight != WEIGH_AS_USUAL)
		return input->weight == WEIGH_PERIOD;
	vector_for_each(event, &input->engine->metadata->events)
		if (event_is_off_cpu(*event) && list->totals.items[(*event)->index].samples)
			return true;
	return false;
}

struct error *folded_write(const struct export_input *input, struct buffer *out)
{
	CLEANUP(stack_list_free) struct stack_list list = { 0 };
	CLEANUP(flame_free) struct flame flame = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	CLEANUP(vector_cleanup) u64_vector ends = { 0 }; /* of the names in `line`, by depth */

	TRY(stack_list_build(&list, input->engine, input->profile));
	TRY(flame_build(&flame, input->engine, &list, &(struct flame_options){ input->groups }));

	bool by_period = weighs_by_period(input, &list);

	vector_for_each(node, &flame.nodes) {
		TRY_ALLOC(vector_resize(&ends, node->depth + 1));
		line.size = node->depth ? ends.items[node->depth - 1] : 0;
		buffer_string(&line, line.size ? ";" : "");
		if (node->depth || list.sampled_events > 1)
			append_name(&line, node);
		TRY_ALLOC(!line.failed);
		ends.items[node->depth] = line.size;
		if (!node->self->samples)
			continue;
		buffer_append(out, line.bytes, line.size);
		buffer_char(out, ' ');
		buffer_unsigned(out, by_period ? node->self->period : node->self->samples);
		buffer_char(out, '\n');
	}
	if (input->weight == WEIGH_AS_USUAL && !by_period)
		note_skew(&flame, &input->engine->notes);
	return NULL;
}
