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

struct skew {
	struct weight event;
	double sum;
	bool is_notable;
};

/* Finds out whether samples differ so much in their periods that counting them gives another picture. */
static struct error *add_skew(void *context, const struct flame_node *node)
{
	struct skew *skew = context;

	if (!node->depth)
		*skew = (struct skew){ *node->total, 0, skew->is_notable };
	if (node->self->samples && skew->event.period)
		skew->sum += fabs((double)node->self->samples / (double)skew->event.samples -
				  (double)node->self->period / (double)skew->event.period) /
			     2;
	skew->is_notable |= skew->sum > NOTABLE_SKEW;
	return NULL;
}

/* Entries that become one line can only cancel each other's skew, so most profiles need no walk for it. */
static bool may_be_skewed(const struct export_input *input)
{
	double sum = 0;

	vector_for_each(entry, &input->profile->entries) {
		struct weight all = input->admitted->totals.items[entry->context->event];

		if (all.period && admitted_has(input->admitted, entry - input->profile->entries.items))
			sum += fabs((double)entry->weight.samples / (double)all.samples -
				    (double)entry->weight.period / (double)all.period);
	}
	return sum / 2 > NOTABLE_SKEW * 0.99;
}

/* A runtime's processes are sampled at a rate of their own, and then every count would mislead. */
static bool has_two_rates(const struct export_input *input)
{
	vector_for_each(entry, &input->profile->entries) {
		const struct event *event = profile_event(input->profile, entry->context->event);
		struct weight all = input->admitted->totals.items[event->index];

		if (event->has_managed_frames &&
		    admitted_has(input->admitted, entry - input->profile->entries.items) &&
		    fabs((double)entry->weight.period * (double)all.samples -
			 (double)all.period * (double)entry->weight.samples) >
			    (double)all.period * (double)entry->weight.samples / 100)
			return true;
	}
	return false;
}

static bool has_waits(const struct export_input *input)
{
	vector_for_each(event, &input->profile->dictionary->events)
		if (event_is_off_cpu(*event) && input->admitted->totals.items[(*event)->index].samples)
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

struct writer {
	const struct export_input *input;
	struct stream *stream;
	bool in_nanoseconds, by_period;
	double scale;
	struct buffer line;
	u64_vector ends; /* of the names in `line`, by depth */
};

static struct error *write_node(void *context, const struct flame_node *node)
{
	struct writer *writer = context;
	const struct export_input *input = writer->input;
	struct buffer *line = &writer->line, *out = &writer->stream->buffer;

	if (writer->in_nanoseconds && !node->depth)
		TRY(find_scale(input, profile_event(input->profile, node->event), &writer->scale));
	TRY_ALLOC(vector_reserve(&writer->ends, node->depth + 1));
	line->size = node->depth ? writer->ends.items[node->depth - 1] : 0;
	if (line->size)
		buffer_char(line, ';');
	if (node->depth || input->admitted->sampled_events > 1)
		append_name(line, node);
	TRY_ALLOC(!line->failed);
	writer->ends.items[node->depth] = line->size;
	if (!node->self->samples || writer->scale == 0)
		return NULL;
	buffer_append(out, line->bytes, line->size);
	buffer_char(out, ' ');
	buffer_unsigned(out,
			writer->by_period ? scaled(node->self->period, writer->scale) : node->self->samples);
	buffer_char(out, '\n');
	return stream_spill(writer->stream);
}

struct error *folded_write(const struct export_input *input, struct stream *stream)
{
	CLEANUP(flame_free) struct flame flame = { 0 };
	/* A count of waits says nothing of their length. */
	bool in_nanoseconds = input->weight != WEIGH_SAMPLES && has_waits(input);
	struct skew skew = { .is_notable = input->weight == WEIGH_AS_USUAL && has_two_rates(input) };

	TRY(flame_build(&flame, input->admitted, &(struct flame_options){ input->groups }));
	if (!in_nanoseconds && input->weight == WEIGH_AS_USUAL && !skew.is_notable && may_be_skewed(input))
		TRY(flame_walk(&flame, &(struct flame_visitor){ &skew, add_skew }));

	struct writer writer = { input, stream, in_nanoseconds,
				 in_nanoseconds || input->weight == WEIGH_PERIOD || skew.is_notable, 1 };
	struct error *error = flame_walk(&flame, &(struct flame_visitor){ &writer, write_node });

	buffer_free(&writer.line);
	vector_free(&writer.ends);
	return error;
}
