/* From the values of -e, --filter and -G to a list of events. */
#pragma once

#include "cli/options/options.h"
#include "record/events/event.h"

/* `filters` is an OPTION_LIST_SUFFIX of `texts`. The events point into the texts of both. */
MUST_USE struct error *event_options_parse(const text_list *texts, const text_list *filters,
					   event_list *events);

#define PFM_EVENTS_OPTION(offset)            \
	{ 0,	  "pfm-events", OPTION_LIST, \
	  offset, "NAME,...",	"More events, in libpfm4's syntax, such as INST_RETIRED:ANY_P:c=1:u." }

MUST_USE struct error *event_options_parse_pfm(const text_list *texts, event_list *events);

/* Hands the cgroups of comma-separated lists to the events in turn, or a single one to all. */
MUST_USE struct error *event_options_set_cgroups(const text_list *lists, event_list *events);
