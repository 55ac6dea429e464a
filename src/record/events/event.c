#include "record/events/event.h"

#include <stdio.h>

#include "base/text.h"
#include "format/event_name.h"
#include "record/events/word.h"

const char *tool_event_name(enum tool_event tool)
{
	static const char *const names[TOOL_END] = { "", "duration_time", "user_time", "system_time" };

	return names[tool];
}

/* Returns the length of one event, up to a comma or brace that does not stand among its terms. */
static size_t word_length(const char *text)
{
	bool in_terms = false, is_breakpoint = text_starts_with(text, "mem:");
	size_t length = 0;

	for (; text[length] && (in_terms || !strchr(",{}", text[length])); length++) {
		bool starts_size =
			is_breakpoint && !in_terms && text[length + 1] >= '0' && text[length + 1] <= '9';

		in_terms ^= text[length] == '/' && !starts_size;
	}
	return length;
}

static struct error *take_word(struct event_reading *reading, const char **text)
{
	char word[EVENT_NAME_SIZE - EVENT_NAME_RESERVE] = "";
	const char *start = *text + strspn(*text, " ");
	size_t length = word_length(start);

	*text = start + length;
	while (length && start[length - 1] == ' ')
		length--;
	if (length >= sizeof(word))
		return error_new(ERROR_USAGE, "unknown event '%.40s...'", start);
	memcpy(word, start, length);

	size_t first = reading->events->count;

	TRY(event_word_parse(reading, word));
	for (size_t i = first + 1; i < reading->events->count; i++)
		reading->events->items[i].is_more_of_word = true;
	return NULL;
}

static struct error *bad_group(const char *text)
{
	return error_with_cure(error_new(ERROR_USAGE, "bad group of events in '%s'", text),
			       "write it like '{cycles,instructions}:u', in quotes for the shell");
}

/* `text` is at the opening brace. */
static struct error *read_members(struct event_reading *reading, const char *text)
{
	event_list *events = reading->events;
	size_t first = events->count;

	for (const char *at = text; *at != '}';) {
		if (at > text && *at != ',')
			return bad_group(text);
		at++;
		TRY(take_word(reading, &at));
	}
	for (size_t i = first; i < events->count; i++) {
		struct event_spec *event = &events->items[i];

		if (event->tool)
			return error_new(ERROR_USAGE, "%s cannot be part of a group", event->name);
		event->leads_group = i == first && i + 1 < events->count;
		event->is_member = i > first;
		if (!event->is_member)
			continue;
		event->reads_values = events->items[first].reads_values;
		event->attr.pinned = event->attr.exclusive = false;
	}
	return NULL;
}

/* A group runs as a whole, so it runs only on the CPUs that have its hardware events. */
static void confine_group(struct event_spec *members, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < count && members[i].cpus[0]; j++) {
			if (members[j].cpus[0])
				continue;
			memcpy(members[j].cpus, members[i].cpus, sizeof(members[j].cpus));
			members[j].is_hybrid = members[i].is_hybrid;
			members[j].is_uncore = members[i].is_uncore;
		}
}

/* A group cannot span PMUs, so there is one for each kind of core. */
static struct error *take_group(struct event_reading *reading, const char **text)
{
	const char *start = *text, *end = strchr(start, '}');
	char modifiers[EVENT_NAME_RESERVE / 2] = "";
	size_t length = end ? strcspn(end + 1, ",") : 0;

	if (!end || length > sizeof(modifiers) || (length && end[1] != ':'))
		return bad_group(start);
	memcpy(modifiers, end + 2, length ? length - 1 : 0);
	*text = end + 1 + length;

	struct event_reading group = { reading->events, reading->pmus, .group_modifiers = modifiers,
				       .is_for_pfm = reading->is_for_pfm };

	do {
		size_t first = group.events->count;

		group.only_core = pmu_next_core(group.pmus, group.only_core);
		TRY(read_members(&group, start));
		confine_group(group.events->items + first, group.events->count - first);
	} while (group.met_cores && pmu_next_core(group.pmus, group.only_core));
	return NULL;
}

static struct error *parse_list(event_list *events, const char *text, bool is_for_pfm)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	struct event_reading reading = { events, &pmus, .group_modifiers = "", .is_for_pfm = is_for_pfm };
	struct perf_event_attr plain = { 0 };

	/* A server has a hundred PMUs, and a plain software event needs none. */
	if (!event_from_name(text, &plain) || plain.type != PERF_TYPE_SOFTWARE)
		TRY(pmus_read(&pmus));
	for (const char *at = text;; at++) {
		at += strspn(at, " ");
		TRY(*at == '{' ? take_group(&reading, &at) : take_word(&reading, &at));
		if (!*at)
			return NULL;
		if (*at != ',')
			return bad_group(text);
	}
}

struct error *event_list_parse(event_list *events, const char *text)
{
	return parse_list(events, text, false);
}

struct error *event_list_parse_pfm(event_list *events, const char *text)
{
	return parse_list(events, text, true);
}

void event_limit_to_user(struct event_spec *event)
{
	size_t length = strlen(event->name);

	snprintf(event->name + length, sizeof(event->name) - length, "%s", event->takes_colon ? ":u" : "u");
	event->attr.exclude_kernel = event->attr.exclude_hv = true;
}
