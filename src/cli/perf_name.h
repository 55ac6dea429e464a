/*
 * Through a link named perf, sonde serves scripts that were written for perf. Where its own defaults differ
 * in a way that such a script would notice, it then takes perf's.
 */
#pragma once

#include <errno.h>

#include "base/text.h"

/* The release whose flags and layouts sonde follows, in the form in which scripts parse it. */
#define PERF_VERSION_LINE "perf version 6.1.0-sonde-" SONDE_VERSION "\n"

/* Debian's wrapper runs perf_RELEASE. */
static inline bool is_named_perf(void)
{
	return !strcmp(program_invocation_short_name, "perf") ||
	       text_starts_with(program_invocation_short_name, "perf_");
}
