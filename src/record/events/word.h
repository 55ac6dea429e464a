/* One event as the user wrote it, outside any list or group: HEAD[/TERMS/][:MODIFIERS]. */
#pragma once

#include "record/events/event.h"
#include "record/system/pmu.h"

enum {
	EVENT_NAME_RESERVE = 48 /* of a name's room, for a PMU's name and a modifier */
};

struct event_reading {
	event_list *events;
	const struct pmus *pmus;
	const char *group_modifiers;
	const struct pmu *only_core; /* or NULL for every kind */
	bool is_for_pfm; /* each word is wholly in libpfm4's syntax */
	bool met_cores; /* some event was one that each kind of core has */
};

/* Appends the events that `word` stands for. */
MUST_USE struct error *event_word_parse(struct event_reading *reading, const char *word);
