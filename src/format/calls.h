/*
 * Calls from entry to return, as the recorder paired them (record/breakpoints/pairing.h). A recording names
 * its functions in a CHUNK_TIMED_FUNCTIONS before its first sample. A CHUNK_CALLS comes no later than the
 * round after the one in which its calls ended.
 */
#pragma once

#include "base/buffer.h"
#include "format/chunk.h"
#include "format/record.h"

enum {
	CALLS_VERSION = 1
};

/* The times are those of the two samples, if the recording keeps them. */
struct call {
	uint64_t start;
	uint64_t end; /* for an unpaired call, when the recorder gave it up */
	uint64_t duration; /* without the cost of the breakpoints; 0 for an unpaired call */
	int32_t pid, tid;
	int32_t end_tid; /* another than `tid` for a goroutine that has moved; 0 for an unpaired call */
	uint32_t function; /* an index into the timed functions */
};

static inline bool call_is_paired(const struct call *call)
{
	return call->end_tid;
}

/* A `than` of 0 admits every paired call. */
static inline bool call_is_slower(const struct call *call, uint64_t than)
{
	return call_is_paired(call) && (!than || call->duration > than);
}

/* The names follow, each with its NUL, as the user gave them. */
struct timed_functions_chunk {
	uint64_t hit_cost; /* what was taken out of a duration for each hit of a breakpoint */
};

/* These return whether the record is such a chunk. */
bool timed_functions_chunk_read(const struct record *record, struct timed_functions_chunk *head,
				struct cursor *names);
bool calls_chunk_read(const struct record *record, struct cursor *calls);

/* Returns false after the last. */
bool calls_chunk_next(struct cursor *calls, struct call *call);

void timed_functions_chunk_encode(struct buffer *out, struct timed_functions_chunk head,
				  const char *const *names, size_t count);
void calls_chunk_encode(struct buffer *out, const struct call *calls, size_t count);
