/* The events that this machine has. A generic one is listed only if the kernel opens it. */
#pragma once

#include "base/arena.h"
#include "base/notes.h"
#include "base/vector.h"

enum event_kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_TOOL,
	KIND_CACHE,
	KIND_PMU,
	KIND_VENDOR,
	KIND_FORM, /* no event, but a way to write one */
	KIND_TRACEPOINT,
	KIND_END
};

struct listed_event {
	enum event_kind kind;
	const char *name;
	const char *alias, *terms, *unit; /* or NULL; a vendor's event has its description as `terms` */
};

/* The struct starts out zeroed. */
struct catalogue {
	VECTOR(struct listed_event) events;
	struct arena arena;
};

/* Appends the events of one kind. A note says why some cannot be known. */
MUST_USE struct error *catalogue_add(struct catalogue *catalogue, enum event_kind kind, struct notes *notes);

void catalogue_free(struct catalogue *catalogue);
