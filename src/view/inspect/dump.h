/*
 * One record as `perf report -D` shows it: where it lies, its bytes, and its fields. Nothing is looked up,
 * so a record's text depends only on the record and its event.
 */
#pragma once

#include "base/buffer.h"
#include "format/reader.h"

/* `file` names the part that the record came from. */
void dump_record(struct buffer *out, const struct metadata *metadata, const struct record *record,
		 const struct record_origin *origin, const char *file);
