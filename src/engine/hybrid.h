/*
 * A CPU with several kinds of core has a PMU for each, so one event is recorded as several:
 *
 *	cpu_atom/cycles/P, cpu_core/cycles/P    ->    cycles:P
 *
 * Merging lets the first stand for all. It loses the PMU from its name and its config, so that it is the same
 * event as on any other machine, and the others point to it. Samples are still decoded by their own events;
 * a profile counts them under event_merged().
 */
#pragma once

#include "format/metadata.h"

/* Call it once, when the events have their names. The new names are put into `arena`. */
MUST_USE struct error *hybrid_merge_events(const struct metadata *metadata, struct arena *arena);

/* Whether `name`, up to any slash, is that of the PMU of a kind of core, such as cpu_atom. */
bool hybrid_names_core(const char *name);
