/* The records that `inject` makes, appended to a buffer in this machine's byte order. */
#pragma once

#include "base/buffer.h"
#include "format/event.h"
#include "transform/inject/plan.h"

/* `event` says how the record must end. */
void inject_encode_mapping(struct buffer *out, const struct inject_plan *plan,
			   const struct inject_place *place, const struct event *event);

/* For the stream, or for the build-id feature. */
void inject_encode_build_ids(struct buffer *out, const struct inject_plan *plan);

/* What a pipe has in place of a file's header and trailer. A feature too large for a record is left out. */
void inject_encode_event(struct buffer *out, const struct event *event);
void inject_encode_feature(struct buffer *out, enum perf_feature feature, const void *bytes, size_t size);
