/* Names kernel addresses for the tracepoints that print one as a function. */
#pragma once

#include "engine/engine.h"
#include "format/tracepoints.h"

struct kernel_view {
	const struct engine *engine;
	uint64_t moment;
};

/* `view` must outlive the namer. Without memory an address stays a number. */
struct kernel_namer kernel_namer_of(struct kernel_view *view);
