#include "view/inspect/event_list.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/inspect/attr.h"

static void print_group(struct buffer *out, const struct metadata *metadata, const struct event *leader)
{
	size_t members = 0;

	vector_for_each(event, &metadata->events)
		members += (*event)->leader == leader->index;
	if (members > 1 && leader->group_name && strcmp(leader->group_name, ANONYMOUS_GROUP) != 0)
		text_append(out, leader->group_name);
	buffer_string(out, members > 1 ? "{" : "");
	vector_for_each(event, &metadata->events) {
		if ((*event)->leader != leader->index)
			continue;
		buffer_string(out, *event == leader ? "" : ",");
		text_append(out, (*event)->name);
	}
	buffer_string(out, members > 1 ? "}\n" : "\n");
}

static void print_trace_fields(struct buffer *out, const struct event *event,
			       const struct tracepoint *tracepoint)
{
	size_t count = 0;

	if (!tracepoint) {
		buffer_string(out, event->attr.type == PERF_TYPE_TRACEPOINT ? ", (not described)"
									    : ", (not a tracepoint)");
		return;
	}
	vector_for_each(field, &tracepoint->fields) {
		if (field->is_common)
			continue;
		buffer_string(out, count++ ? "," : ", trace_fields: ");
		text_append(out, field->name);
	}
	buffer_string(out, count ? "" : ", (no trace field)");
}

static void print_event(struct buffer *out, const struct event *event, const struct tracepoints *tracepoints,
			const struct event_list_style *style)
{
	text_append(out, event->name);

	size_t details = out->size;

	if (style->attrs)
		attr_print(out, event, ": ");
	else if (style->rates)
		buffer_printf(out, ", sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
			      (uint64_t)event->attr.sample_period);
	if (style->trace_fields)
		print_trace_fields(out, event, tracepoints_find(tracepoints, event));
	if (out->size > details)
		out->bytes[details] = ':';
	buffer_char(out, '\n');
}

void event_list_print(struct buffer *out, const struct metadata *metadata,
		      const struct tracepoints *tracepoints, const struct event_list_style *style)
{
	vector_for_each(event, &metadata->events) {
		if (!style->groups)
			print_event(out, *event, tracepoints, style);
		else if ((*event)->leader == (*event)->index)
			print_group(out, metadata, *event);
	}
}
