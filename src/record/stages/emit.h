/* Records that several stages make: warnings, trimmed samples, and lists for a later stage. */
#pragma once

#include "format/jit_chunk.h"
#include "format/sample.h"
#include "record/stages/stage.h"

/* Tells both the user and the recording's readers. `kind` is CHUNK_WARNING or CHUNK_RUNTIME_NOTE. */
PRINTF_LIKE(3, 4) void stage_warn(struct stage *stage, enum chunk_kind kind, const char *format, ...);

/* Appends a sample without the room that its copy of the stack leaves empty. */
void emit_trimmed_sample(struct buffer *out, const struct record *record, const struct sample *sample);

/* Appends a vector's items as chunks, which a later stage must take out of the stream with take_list(). */
#define emit_list(out, kind, vector) \
	emit_list_(out, kind, (vector)->items, (vector)->count, vector_item_size(vector))

/* Sets `*is_list` to whether the record is such a chunk, and appends its items. False without memory. */
#define take_list(record, kind, vector, is_list)                                          \
	take_list_(record, kind, &(vector)->items, &(vector)->count, &(vector)->capacity, \
		   vector_item_size(vector), is_list)

void emit_list_(struct buffer *out, enum chunk_kind kind, const void *items, size_t count, size_t item_size);
MUST_USE bool take_list_(const struct record *record, enum chunk_kind kind, void *items_address,
			 size_t *count, size_t *capacity, size_t item_size, bool *is_list);
