/*
 * pprof's profile.proto, which the stream compresses. The first sample type is samples/count, and each event
 * adds one for its periods. Samples are labelled by thread, process, host and the input's `groups`.
 */
#pragma once

#include "view/export/export.h"

MUST_USE struct error *pprof_write(const struct export_input *input, struct stream *stream);
