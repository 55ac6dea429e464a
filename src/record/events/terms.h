/*
 * What stands between an event's slashes: the PMU's own fields and events, and settings for this event alone.
 */
#pragma once

#include "record/events/event.h"
#include "record/system/pmu.h"

/* `pmu` may be NULL. */
MUST_USE struct error *event_terms_apply(struct event_spec *event, const struct pmu *pmu, const char *terms);

/* Reads "r1a8" or "r0x1a8". */
bool event_terms_raw_code(const char *text, uint64_t *code);
