/* The contents of perf.data's feature sections, which are the same behind a file and in a pipe's records. */
#pragma once

#include "format/writer.h"

/* Appends one feature. Returns false, with nothing appended, if there is none. `trailer` may be NULL. */
bool writer_feature_encode(struct buffer *out, enum perf_feature feature, const struct writer_header *header,
			   const struct writer_trailer *trailer);

/* Appends the event's attr as the file has it. */
void writer_attr_encode(struct buffer *out, const struct writer_header *header,
			const struct writer_event *event);
