/*
 * The events of a CPU's manual, by their names in libpfm4. The library is loaded at the first such name, so
 * sonde builds and runs without it. It knows a model for each PMU that it detects, or the one that
 * $LIBPFM_FORCE_PMU names. It ignores case, and takes a dot before a unit mask, which is perf's spelling.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "format/perf_abi.h"

typedef VECTOR(struct perf_event_attr) vendor_attrs;

/*
 * Appends an attr for each of the kernel's PMUs that has the event: several for two kinds of core or a row of
 * uncore boxes, and none for an unknown name. An event with bad unit masks or modifiers is an error.
 * Without the library the error is ERROR_UNAVAILABLE.
 */
MUST_USE struct error *vendor_event_encode(const char *name, vendor_attrs *attrs);

typedef struct error *vendor_event_visitor(void *context, const char *name, const char *description);

/* Visits each event and unit mask of the CPU's cores, named as in perf. */
MUST_USE struct error *vendor_events_visit(vendor_event_visitor *visit, void *context);
