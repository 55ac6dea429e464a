#include "view/export/folded.h"

#include <math.h>

#include "analysis/stacks/cycle_time.h"
#include "analysis/stacks/flame.h"
#include "base/text.h"

/* The part of the profile that may be misplaced by counting samples before periods take over. */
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
static bool counts_mislead(const struct flame *flame)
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
		if (skew > NOTABLE_SKEW)
			return true;
	}
	return false;
}

static bool has_waits(const struct export_input *input, const struct stack_list *list)
{
	vector_for_each(event, &input->profile->dictionary->events)
		if (event_is_off_cpu(*event) && list->totals.items[(*event)->index].samples)
			return true;
	return false;
}

/*
 * Readers add up all lines, so beside waits everything must be in nanoseconds. Sets `*scale` to those of one
 * count of the event, or to 0 if it is to be left out.
 */
static struct error *find_scale(const struct export_input *input, const struct event *event, double *scale)
{
	struct notes *notes = recordings_notes(input->recordings);

	*scale = 1;
	if (event_counts_time(event))
		return NULL;
	TRY(cycle_time_estimate(input->profile, event, scale));
	if (*scale > 0)
		notes_add(notes,
			  "%s is written as nanoseconds, at the %.2f GHz that its samples show; with -e "
			  "cpu-clock "
			  "that time is measured",
			  event->name, 1 / *scale);
	else
		notes_add(notes,
			  "%s is left out, since its counts cannot be added to the nanoseconds of waits; "
			  "--weight samples keeps it, and so do the other formats",
			  event->name);
	return NULL;
}

static uint64_t scaled(uint64_t period, double scale)
{
	return scale == 1 ? period : (uint64_t)fmin(round((double)period * scale), 0x1p63);
}

struct error *folded_write(const struct export_input *input, struct buffer *out)
{
	CLEANUP(stack_list_free) struct stack_list list = { 0 };
	CLEANUP(flame_free) struct flame flame = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	CLEANUP(vector_cleanup) u64_vector ends = { 0 }; /* of the names in `line`, by depth */

	TRY(stack_list_build(&list, input->profile, input->where));
	TRY(flame_build(&flame, input->profile, &list, &(struct flame_options){ input->groups }));

	/* A count of waits says nothing of their length. */
	bool in_nanoseconds = input->weight != WEIGH_SAMPLES && has_waits(input, &list);
	bool by_period = in_nanoseconds || input->weight == WEIGH_PERIOD ||
			 (input->weight == WEIGH_AS_USUAL && counts_mislead(&flame));
	double scale = 1;

	vector_for_each(node, &flame.nodes) {
		if (in_nanoseconds && !node->depth)
			TRY(find_scale(input, profile_event(input->profile, node->event), &scale));
		TRY_ALLOC(vector_resize(&ends, node->depth + 1));
		line.size = node->depth ? ends.items[node->depth - 1] : 0;
		buffer_string(&line, line.size ? ";" : "");
		if (node->depth || list.sampled_events > 1)
			append_name(&line, node);
		TRY_ALLOC(!line.failed);
		ends.items[node->depth] = line.size;
		if (!node->self->samples || scale == 0)
			continue;
		buffer_append(out, line.bytes, line.size);
		buffer_char(out, ' ');
		buffer_unsigned(out, by_period ? scaled(node->self->period, scale) : node->self->samples);
		buffer_char(out, '\n');
	}
	return NULL;
}
