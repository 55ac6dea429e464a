/* Whether libtraceevent can follow a tracepoint's print format without harm, whatever the payload holds. */
#pragma once

#include "format/tracepoints.h"

enum {
	/* A vetted format reads no further than this from the start of the payload. */
	VETTED_REACH = 1 << 20
};

/* Fills `tracepoint->counts`. The answer holds only while none of those exceeds the size of the payload. */
bool tracepoint_vet(struct tracepoint *tracepoint, const struct tep_event *event);
