#include "cli/options/events.h"

/* A filter holds for each event of the list before it that can have one. */
static struct error *set_filter(event_list *events, size_t first, const char *filter)
{
	bool is_used = false;

	for (struct event_spec *event = events->items + first; event <= vector_last(events); event++) {
		if (event->attr.type == PERF_TYPE_TRACEPOINT || event->attr.type > PERF_TYPE_BREAKPOINT) {
			event->filter = filter;
			is_used = true;
		}
	}
	if (is_used)
		return NULL;
	return error_with_cure(
		error_new(ERROR_USAGE, "--filter cannot hold for %s", vector_last(events)->name),
		"put it right after the -e of a tracepoint");
}

struct error *event_options_parse(const text_list *texts, const text_list *filters, event_list *events)
{
	for (size_t i = 0; i < texts->count; i++) {
		size_t first = events->count;

		TRY(event_list_parse(events, texts->items[i]));
		if (i < filters->count && filters->items[i])
			TRY(set_filter(events, first, filters->items[i]));
	}
	return NULL;
}

struct error *event_options_parse_pfm(const text_list *texts, event_list *events)
{
	vector_for_each(text, texts)
		TRY(event_list_parse_pfm(events, *text));
	return NULL;
}

struct error *event_options_set_cgroups(const text_list *lists, event_list *events)
{
	CLEANUP(vector_cleanup) text_list names = { 0 };
	size_t word = 0;

	vector_for_each(list, lists)
		for (const char *name = *list; name; name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL)
			TRY_ALLOC(vector_push(&names, *name && *name != ',' ? name : NULL));
	vector_for_each(event, events) {
		word += !event->is_more_of_word;
		if (names.count == 1 || (word && word <= names.count))
			event->cgroup = names.items[names.count == 1 ? 0 : word - 1];
	}
	if (names.count > max_u64(word, 1))
		return error_with_cure(error_new(ERROR_USAGE, "-G names more cgroups than there are events"),
				       "name an event for each, as in `-e cycles,cycles -G one,two`");
	return NULL;
}
