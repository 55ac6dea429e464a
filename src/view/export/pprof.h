/*
 * pprof's profile.proto, compressed with gzip. The first sample type is samples/count, and each event adds
 * one for its periods. Samples are labelled by thread, process and host.
 */
#pragma once

#include "view/export/export.h"

MUST_USE struct error *pprof_write(const struct export_input *input, struct buffer *out);
