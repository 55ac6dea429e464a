/* perf's names for the events that every kernel knows by number, in both directions. */
#pragma once

#include "base/buffer.h"
#include "format/perf_abi.h"

/*
 * Every spelling of a hardware or software event, the usual one first, between spaces. NULL after the last.
 */
const char *event_spellings(uint32_t type, uint64_t config);

/* Sets the type and config of a hardware, software or cache event. */
bool event_from_name(const char *name, struct perf_event_attr *attr);

/* Appends the spelling that `name` may be a typo of, if there is one. */
void event_append_nearest_name(struct buffer *out, const char *name);

/* Without modifiers. */
void event_append_name(struct buffer *name, const struct perf_event_attr *attr);
