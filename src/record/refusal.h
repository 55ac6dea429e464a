/* perf_event_open answers with a bare errno. This turns it into a cause and a cure. */
#pragma once

#include "base/error.h"
#include "format/perf_abi.h"

/* `attr` is the last one tried, and `paranoid` the value of kernel.perf_event_paranoid. */
ERROR_RESULT struct error *refusal_explain(int errnum, const char *event, const struct perf_event_attr *attr,
					   long paranoid);
